// Plots as SVG that can stand in an HTML page or alone.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dpsinter::html {

// For the text of an element or of an attribute.
std::string escaped(std::string_view text);

struct Series {
  enum class Style { line, dashes, dots, rings, star };

  std::string name;  // Empty for none in the legend.
  Style style;
  std::string colour;
  std::vector<double> x, y;
  std::vector<std::string> notes;  // For each point, or empty.
};

struct Axis {
  // A signed scale is linear near zero and logarithmic from 0.1 outwards.
  enum class Scale { linear, logarithmic, signed_log };

  std::string label;
  Scale scale = Scale::linear;
};

struct Plot {
  std::string title;
  Axis x, y;
  std::vector<Series> series;
  double width = 440;
};

std::string to_svg(const Plot& plot);

}  // namespace dpsinter::html
