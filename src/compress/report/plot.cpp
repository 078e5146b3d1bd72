#include "compress/report/plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace dpsinter::html {
namespace {

constexpr double plot_height = 330;
constexpr double plot_left = 84;
constexpr double plot_top = 50;
constexpr double plot_bottom = plot_height - 46;

// Takes values to pixels.
class Ruler {
 public:
  Ruler(const Plot& plot, const Axis& axis, std::vector<double> Series::*values, double from,
        double to)
      : scale_(axis.scale), from_(from), to_(to) {
    for (const Series& series : plot.series) {
      for (const double value : series.*values) {
        if (!shows(value)) continue;
        low_ = std::min(low_, warp(value));
        high_ = std::max(high_, warp(value));
      }
    }
    if (low_ > high_) low_ = high_ = 0;
    const double margin = high_ > low_ ? 0.05 * (high_ - low_) : 1;
    low_ -= margin;
    high_ += margin;
  }

  bool shows(double value) const { return std::isfinite(warp(value)); }
  double at(double value) const {
    return from_ + (to_ - from_) * (warp(value) - low_) / (high_ - low_);
  }

  // Round values that lie well apart.
  std::vector<double> ticks() const {
    std::vector<double> wanted;
    if (scale_ == Axis::Scale::linear) {
      const double rough = (high_ - low_) / 7;
      double step = std::pow(10, std::floor(std::log10(rough)));
      step *= rough > 5 * step ? 10 : rough > 2 * step ? 5 : 2;
      for (int i = 0; i < 8; ++i) wanted.push_back((std::ceil(low_ / step) + i) * step + 0.0);
    } else {
      const bool has_sign = scale_ == Axis::Scale::signed_log;
      if (has_sign) wanted.push_back(0);
      for (const double digit : {1.0, 5.0, 2.0, 3.0}) {
        for (int power = has_sign ? -1 : -20; power < 20; ++power) {
          wanted.push_back(digit * std::pow(10, power));
          if (has_sign) wanted.push_back(-wanted.back());
        }
        if (has_sign || high_ - low_ > 2.5) break;
      }
    }
    std::vector<double> kept;
    const double room = to_ > from_ ? 50 : 20;
    for (const double value : wanted) {
      const auto crowds = [&](double other) { return std::abs(at(other) - at(value)) < room; };
      if (warp(value) >= low_ && warp(value) <= high_ && std::ranges::none_of(kept, crowds))
        kept.push_back(value);
    }
    return kept;
  }

 private:
  double warp(double value) const {
    if (scale_ == Axis::Scale::linear) return value;
    return scale_ == Axis::Scale::logarithmic ? std::log10(value) : std::asinh(value / 0.1);
  }

  Axis::Scale scale_;
  double from_, to_;
  double low_ = HUGE_VAL;
  double high_ = -HUGE_VAL;
};

bool is_line(const Series& series) {
  return series.style == Series::Style::line || series.style == Series::Style::dashes;
}

std::string polyline(const Series& series, const std::string& points) {
  return fmt::format(
      R"(<polyline fill="none" stroke="{}" stroke-width="1.6"{} points="{}"/>)", series.colour,
      series.style == Series::Style::dashes ? R"( stroke-dasharray="5 4")" : "", points);
}

std::string marker(const Series& series, double x, double y, const std::string& note) {
  const double radius = series.style == Series::Style::star ? 7 : series.x.size() > 300 ? 1.5 : 3.2;
  return fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}" {}="{}"{}>{}</circle>)", x, y,
                     radius,
                     series.style == Series::Style::rings ? R"(fill="transparent" stroke)" : "fill",
                     series.colour, series.style == Series::Style::dots ? R"( opacity=".7")" : "",
                     note.empty() ? "" : "<title>" + escaped(note) + "</title>");
}

std::string text_at(double x, double y, std::string_view anchor, std::string_view text,
                    std::string_view more = "") {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}"{}>{}</text>)", x, y, anchor,
                     more, escaped(text));
}

std::string draw(const Series& series, const Ruler& across, const Ruler& up) {
  std::string out;
  for (std::size_t i = 0; i < std::min(series.x.size(), series.y.size()); ++i) {
    if (!across.shows(series.x[i]) || !up.shows(series.y[i])) continue;
    const double x = across.at(series.x[i]);
    const double y = up.at(series.y[i]);
    out += is_line(series) ? fmt::format("{:.1f},{:.1f} ", x, y)
                           : marker(series, x, y, series.notes.empty() ? "" : series.notes[i]);
  }
  return is_line(series) ? polyline(series, out) : out;
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string out;
  for (const char c : text) {
    const bool special = std::string_view("<>&\"'").find(c) != std::string_view::npos;
    out += special ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return out;
}

std::string to_svg(const Plot& plot) {
  const double right = plot.width - 16;
  const Ruler across(plot, plot.x, &Series::x, plot_left, right);
  const Ruler up(plot, plot.y, &Series::y, plot_bottom, plot_top);
  std::string svg = fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0} {1}" width="{0}" role="img" )"
      R"(font-family="sans-serif" font-size="12"><rect width="{0}" height="{1}" fill="white"/>)",
      plot.width, plot_height);
  const auto rule = [&](double x1, double y1, double x2, double y2) {
    svg +=
        fmt::format(R"(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" stroke="#e4e4e4"/>)", x1, y1, x2, y2);
  };
  for (const double tick : across.ticks()) {
    rule(across.at(tick), plot_top, across.at(tick), plot_bottom);
    svg += text_at(across.at(tick), plot_bottom + 16, "middle", fmt::format("{:.8g}", tick));
  }
  for (const double tick : up.ticks()) {
    rule(plot_left, up.at(tick), right, up.at(tick));
    svg += text_at(plot_left - 5, up.at(tick) + 4, "end", fmt::format("{:.8g}", tick));
  }
  svg += fmt::format(R"(<rect x="{}" y="{}" width="{}" height="{}" fill="none" stroke="#888"/>)",
                     plot_left, plot_top, right - plot_left, plot_bottom - plot_top);
  svg += text_at(plot_left, 18, "start", plot.title, R"( font-weight="bold" font-size="14")");
  svg += text_at((plot_left + right) / 2, plot_height - 10, "middle", plot.x.label);
  svg += text_at(-(plot_top + plot_bottom) / 2, 13, "middle", plot.y.label,
                 R"svg( transform="rotate(-90)")svg");
  double x = plot_left;
  for (const Series& series : plot.series) {
    svg += draw(series, across, up);
    if (series.name.empty()) continue;
    svg += is_line(series) ? polyline(series, fmt::format("{},36 {},36", x, x + 14))
                           : marker(series, x + 7, 36, "");
    svg += text_at(x + 19, 40, "start", series.name);
    x += 32 + 6.6 * static_cast<double>(series.name.size());
  }
  return svg + "</svg>\n";
}

}  // namespace dpsinter::html
