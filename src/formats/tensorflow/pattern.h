// Matching a term against a formula such as "multiply(x, stretch(rsqrt(sum(square(x)))))".
//
// A call is an Op with its inputs, and those of a sum or a product may come in either order. A name
// stands for any term, and for the same one wherever it recurs. `$name` is a constant that is the
// same throughout, and so is a number.
#pragma once

#include <map>
#include <string_view>

#include "formats/tensorflow/terms.h"

namespace dpsinter::tensorflow {

class Pattern {
 public:
  // Every op that works on runs of values must have `rows` of them, and sum each run whole.
  explicit Pattern(std::size_t rows) : rows_(rows) {}

  // On success the formula's names are bound, and stay so for later calls. It refers to `formula`.
  bool match(const Term* term, std::string_view formula);
  // The same, but a term that does not fit is refused.
  void require(const Term* term, std::string_view formula, std::string_view expected);

  const Term* operator[](std::string_view name) const { return bound_.at(name); }
  double number(std::string_view name) const { return bound_.at(name)->value(0); }

 private:
  bool bind(const Term* term, std::string_view name);

  std::size_t rows_;
  std::map<std::string_view, const Term*> bound_;
};

}  // namespace dpsinter::tensorflow
