#include "program/narrow.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "program/builder.h"

namespace dpsinter::program {
namespace {

// float16 is normal from 2^-14 to just under 2^16.
constexpr int ceiling = 11;  // Leaves room for values 32 times as large as any that were seen.
constexpr int comfort = -9;  // Typical values above this power of two need no scale,
constexpr int bottom = -14;  // and below this one they have lost digits.

constexpr double most_half = 65000;

bool is_named_product(const Node& node) { return node.op == Op::matmul && !node.name.empty(); }

// The most that the values can be scaled by.
int headroom(const Range& range) {
  return range.largest > 0 ? ceiling - 1 - std::ilogb(range.largest) : 0;
}

std::optional<Scaling> scaling_for(const Range& left, const Range& right, const Range& result,
                                   bool weights) {
  if (!std::isfinite(left.largest + right.largest + result.largest)) return std::nullopt;
  const auto fits = [&](const Scaling& scaling, int least) {
    const auto holds = [&](const Range& range, int power) {
      return power <= headroom(range) &&
             (range.count == 0 || std::ldexp(range.typical(), power) >= std::ldexp(1, least));
    };
    // Weights are the same in every frame, and their small ones matter little.
    const bool right_holds = weights
                                 ? right.largest < most_half && right.largest >= std::ldexp(1, -12)
                                 : holds(right, scaling.right);
    return right_holds && holds(left, scaling.left) && holds(result, scaling.left + scaling.right);
  };
  if (fits({}, comfort)) return Scaling();
  Scaling scaling{headroom(left), weights ? 0 : headroom(right)};
  while (scaling.left + scaling.right > headroom(result)) {
    const bool left_has_more =
        std::ldexp(left.typical(), scaling.left) >= std::ldexp(right.typical(), scaling.right);
    --(weights || left_has_more ? scaling.left : scaling.right);
  }
  const bool modest = std::abs(scaling.left) + std::abs(scaling.right) < 100;
  return modest && fits(scaling, bottom) ? std::optional(scaling) : std::nullopt;
}

class Narrower {
 public:
  Value copy(Node node) {
    for (std::size_t& operand : node.operands) operand = moved[operand].id;
    return builder.add(std::move(node));
  }

  Value narrow(Node node, const Scaling& scaling) {
    node.operands = {halved(node.operands[0], scaling.left).id,
                     halved(node.operands[1], scaling.right).id};
    node.element = Element::float16;
    const Value result = cast(builder.add(std::move(node)), Element::float32);
    watch(result);
    return scaled_by(result, -scaling.left - scaling.right);
  }

  Builder builder;
  std::vector<Value> moved;
  Value overflows;  // How many values have been at the end of float16's range, or past it.

 private:
  static Value scaled_by(Value x, int power) { return power == 0 ? x : x * std::ldexp(1, power); }

  Value halved(std::size_t id, int power) {
    Value& half = halves_[{id, power}];
    if (half.builder != nullptr) return half;
    const Node& node = builder.node(moved[id]);
    if (node.op == Op::constant && power == 0)
      return half = builder.constant(node.shape, node.values, Element::float16);
    const Value wide = scaled_by(moved[id], power);
    watch(wide);
    return half = cast(wide, Element::float16);
  }

  // By size, since hardware may saturate and never give an infinity.
  void watch(Value x) {
    Value count = below(most_half * most_half, x * x);
    for (std::size_t axis = x.shape().size(); axis-- > 0;) count = sum(count, axis);
    accumulate(overflows, reshape(count, {1}));
  }

  std::map<std::pair<std::size_t, int>, Value> halves_;
};

}  // namespace

void Range::add(std::span<const double> values, bool ordinary) {
  for (const double value : values)
    largest = std::isnan(value) ? INFINITY : std::max(largest, std::abs(value));
  std::size_t stride = values.size() / 2048 + 1;
  while (std::gcd(stride, values.size()) > 1) ++stride;  // So that it meets every column.
  for (std::size_t i = 0; ordinary && i < values.size(); i += stride) {
    if (values[i] == 0) continue;
    logarithms += std::log(std::abs(values[i]));
    ++count;
  }
}

double Range::typical() const { return count > 0 ? std::exp(logarithms / count) : 0; }

std::vector<Product> scale_products(const Program& program, const std::vector<Range>& ranges) {
  std::vector<Product> products;
  for (std::size_t id = 0; id < program.nodes.size(); ++id) {
    const Node& node = program.nodes[id];
    if (!is_named_product(node)) continue;
    const bool weights = program.nodes[node.operands[1]].op == Op::constant;
    products.push_back({node.name, scaling_for(ranges[node.operands[0]], ranges[node.operands[1]],
                                               ranges[id], weights)});
  }
  return products;
}

Program narrowed(const Program& program, const std::vector<Product>& products,
                 const std::set<std::string>& names) {
  Narrower narrower;
  std::size_t next = 0;
  for (const Node& node : program.nodes) {
    const Product* product = is_named_product(node) ? &products.at(next++) : nullptr;
    const bool narrows = product != nullptr && names.contains(node.name);
    narrower.moved.push_back(narrows ? narrower.narrow(node, product->scaling.value())
                                     : narrower.copy(node));
  }
  // tanh would turn an infinite sum into a plausible number, and so into a wrong force.
  std::vector<Output> outputs = program.outputs;
  for (Output& output : outputs) {
    Value value = narrower.moved[output.node];
    if (narrower.overflows.builder != nullptr) {
      const Value huge = narrower.overflows * 1e30;
      value = value + cast(huge * huge, narrower.builder.node(value).element);
    }
    output.node = value.id;
  }
  return std::move(narrower.builder).finish(outputs);
}

}  // namespace dpsinter::program
