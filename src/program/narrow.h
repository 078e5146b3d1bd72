// Doing a program's matrix products in float16.
#pragma once

#include <optional>
#include <set>
#include <span>

#include "program/program.h"

namespace dpsinter::program {

// The magnitudes that a node's results have had.
struct Range {
  double largest = 0;
  double logarithms = 0;  // Summed over the ordinary values that are not zero.
  double count = 0;

  // Those of unusual frames count only towards the largest.
  void add(std::span<const double> values, bool ordinary);
  double typical() const;
};

// The powers of two by which a product's operands are multiplied before they are rounded.
struct Scaling {
  int left = 0;
  int right = 0;

  bool operator==(const Scaling&) const = default;
};

struct Product {
  std::string name;
  std::optional<Scaling> scaling;  // Empty where none keeps it from overflow and underflow.
};

// The named products in their order, given the range of every node that is or enters one.
std::vector<Product> scale_products(const Program& program, const std::vector<Range>& ranges);

// The program with the products of these names in float16. `products` may be those of the same
// model with other weights. If one overflows, every output is infinite or NaN.
Program narrowed(const Program& program, const std::vector<Product>& products,
                 const std::set<std::string>& names);

}  // namespace dpsinter::program
