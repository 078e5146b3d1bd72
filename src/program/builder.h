// Writing a program as arithmetic on handles.
#pragma once

#include <map>

#include "core/array.h"
#include "program/program.h"

namespace dpsinter::program {

class Builder;

struct Value {
  Builder* builder = nullptr;
  std::size_t id = 0;

  Shape shape() const;
  std::int64_t width() const { return shape().back(); }
};

class Builder {
 public:
  Value input(std::string name, Element element, Shape shape);
  Value constant(Shape shape, std::vector<double> values, Element element = Element::float32);
  Value constant(const Array& array);
  Value scalar(double value);
  Value add(Node node);
  const Node& node(Value value) const { return nodes_[value.id]; }

  // Leaves out what the outputs do not need.
  Program finish(const std::vector<Output>& outputs) &&;

 private:
  std::vector<Node> nodes_;
  std::map<double, std::size_t> scalars_;
};

// A number takes the builder of the other operand, so one of two must be a Value.
struct Operand {
  Operand(Value given) : value(given) {}    // NOLINT(google-explicit-constructor)
  Operand(double given) : number(given) {}  // NOLINT(google-explicit-constructor)

  Value value;
  double number = 0;
};

Value binary(Op op, const Operand& left, const Operand& right);
inline Value operator+(const Operand& a, const Operand& b) { return binary(Op::add, a, b); }
inline Value operator-(const Operand& a, const Operand& b) { return binary(Op::subtract, a, b); }
inline Value operator*(const Operand& a, const Operand& b) { return binary(Op::multiply, a, b); }
inline Value operator/(const Operand& a, const Operand& b) { return binary(Op::divide, a, b); }
inline Value larger(const Operand& a, const Operand& b) { return binary(Op::max, a, b); }
inline Value smaller(const Operand& a, const Operand& b) { return binary(Op::min, a, b); }
inline Value below(const Operand& a, const Operand& b) { return binary(Op::less, a, b); }
// Starts the sum if it is still empty.
void accumulate(Value& sum, Value term);

Value unary(Op op, Value x);
Value cast(Value x, Element element);
Value reshape(Value x, Shape shape);
Value slice(Value x, std::size_t axis, std::int64_t begin, std::int64_t count);
Value sum(Value x, std::size_t axis);
Value concat(const std::vector<Value>& parts, std::size_t axis);

enum class Transpose { neither, left, right };
// A product with no name always stays float32.
Value matmul(Value left, Value right, Transpose transpose, std::string name = "");

// From a column of whole numbers to indices. Arithmetic on them is done before, in float32.
Value as_indices(Value column);
Value gather(Value table, Value indices);
Value scatter_add(Value matrix, Value indices, Value rows);

// A function's value, and its derivative.
struct Curve {
  Value value;
  Value slope;
};

}  // namespace dpsinter::program
