#include "program/program.h"

#include <Eigen/Core>
#include <cmath>

#include "core/array.h"
#include "core/error.h"

namespace dpsinter::program {

double round_to(Element element, double value) {
  switch (element) {
    case Element::int32:
      return std::trunc(value);
    case Element::float16:
      return static_cast<float>(Eigen::half(static_cast<float>(value)));
    case Element::float32:
      return static_cast<float>(value);
    case Element::float64:
      break;
  }
  return value;
}

std::string packed(const Node& constant) {
  if (constant.element == Element::float16) return encode(DType::float16, constant.values);
  if (constant.element == Element::float32) return encode(DType::float32, constant.values);
  if (constant.element == Element::float64) return encode(DType::float64, constant.values);
  fail("a program has no integer constants");
}

}  // namespace dpsinter::program
