#include "program/interpreter.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace dpsinter::program {
namespace {

using Values = std::vector<double>;

struct View {
  Shape shape;
  std::span<const double> values;
};

std::int64_t extent_of(const Shape& shape, std::size_t first, std::size_t end) {
  std::int64_t product = 1;
  for (std::size_t axis = first; axis < end; ++axis) product *= shape[axis];
  return product;
}

// The steps along three axes, which are 0 where the operand is repeated.
std::array<std::int64_t, 3> strides_of(Shape shape) {
  shape.insert(shape.begin(), 3 - shape.size(), 1);
  return {shape[0] == 1 ? 0 : shape[1] * shape[2], shape[1] == 1 ? 0 : shape[2],
          shape[2] == 1 ? 0 : 1};
}

template <typename Function>
void combine(const View& a, const View& b, Shape shape, Function function, Values& result) {
  shape.insert(shape.begin(), 3 - shape.size(), 1);
  const auto left = strides_of(a.shape);
  const auto right = strides_of(b.shape);
  double* out = result.data();
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    for (std::int64_t j = 0; j < shape[1]; ++j) {
      const double* x = &a.values[i * left[0] + j * left[1]];
      const double* y = &b.values[i * right[0] + j * right[1]];
      for (std::int64_t k = 0; k < shape[2]; ++k)
        *out++ = function(x[k * left[2]], y[k * right[2]]);
    }
  }
}

void multiply_matrices(const Node& node, const View& a, const View& b, const Shape& shape,
                       Values& result) {
  using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const std::size_t last = shape.size() - 1;
  const auto load = [&](const View& view, std::int64_t index, bool transposed) {
    const std::int64_t rows = view.shape[last - 1];
    const std::int64_t columns = view.shape[last];
    const Eigen::Map<const Matrix> matrix(&view.values[index * rows * columns], rows, columns);
    return transposed ? Matrix(matrix.transpose()) : Matrix(matrix);
  };
  for (std::int64_t index = 0; index < extent_of(shape, 0, last - 1); ++index) {
    Eigen::Map<Matrix>(&result[index * shape[last - 1] * shape[last]], shape[last - 1], shape[last])
        .noalias() = load(a, index, node.transpose_left) * load(b, index, node.transpose_right);
  }
}

void along_axis(const Node& node, const std::vector<View>& operands, const Shape& shape,
                Values& result) {
  const std::int64_t inner = extent_of(shape, node.axis + 1, shape.size());
  double* out = result.data();
  for (std::int64_t outer = 0; outer < extent_of(shape, 0, node.axis); ++outer) {
    for (const View& operand : operands) {
      const std::int64_t size = operand.shape[node.axis] * inner;
      const double* in = &operand.values[outer * size];
      if (node.op == Op::sum) {
        for (std::int64_t i = 0; i < size; ++i) out[i % inner] += in[i];
        out += inner;
      } else {
        out = std::copy_n(in + node.begin * inner,
                          node.op == Op::slice ? shape[node.axis] * inner : size, out);
      }
    }
  }
}

void move_rows(const Node& node, const std::vector<View>& operands, Values& result) {
  const View& table = operands[0];
  const std::int64_t width = extent_of(table.shape, 1, table.shape.size());
  if (node.op == Op::scatter_add) std::ranges::copy(table.values, result.begin());
  for (std::int64_t row = 0; row < std::ssize(operands[1].values); ++row) {
    const double index = operands[1].values[row];
    if (!(index >= 0 && index < static_cast<double>(table.shape[0])))
      fail("an index of the program is out of range");
    const std::int64_t first = static_cast<std::int64_t>(index) * width;
    if (node.op == Op::gather) {
      std::copy_n(&table.values[first], width, &result[row * width]);
    } else {
      for (std::int64_t i = 0; i < width; ++i)
        result[first + i] += operands[2].values[row * width + i];
    }
  }
}

// `result` comes sized and zeroed.
void execute(const Node& node, const std::vector<View>& in, const Shape& shape, Values& result) {
  const auto both = [&](auto function) { combine(in[0], in[1], shape, function, result); };
  const auto each = [&](auto function) {
    std::ranges::transform(in[0].values, result.begin(), function);
  };
  switch (node.op) {
    case Op::input:
    case Op::constant:
      return;
    case Op::add:
      return both(std::plus());
    case Op::subtract:
      return both(std::minus());
    case Op::multiply:
      return both(std::multiplies());
    case Op::divide:
      return both(std::divides());
    case Op::max:
      return both([](double a, double b) { return std::max(a, b); });
    case Op::min:
      return both([](double a, double b) { return std::min(a, b); });
    case Op::less:
      return both([](double a, double b) { return a < b ? 1.0 : 0.0; });
    case Op::sqrt:
      return each([](double x) { return std::sqrt(x); });
    case Op::tanh:  // Three times as fast as std::tanh, and as good once it is float32.
      return each([](double x) { return 1 - 2 / (std::exp(2 * x) + 1); });
    case Op::exp:
      return each([](double x) { return std::exp(x); });
    case Op::log:
      return each([](double x) { return std::log(x); });
    case Op::cast:
    case Op::reshape:
      return each(std::identity());
    case Op::slice:
    case Op::sum:
    case Op::concat:
      return along_axis(node, in, shape, result);
    case Op::matmul:
      return multiply_matrices(node, in[0], in[1], shape, result);
    case Op::gather:
    case Op::scatter_add:
      return move_rows(node, in, result);
  }
}

void round_all(Element element, Values& values) {
  if (element == Element::float32) {
    for (double& value : values) value = static_cast<float>(value);
  } else {
    for (double& value : values) value = round_to(element, value);
  }
}

// Leaves only the outputs in `values`, which comes with the inputs.
void run_nodes(const Program& program, std::size_t atoms, const Observer& observer,
               std::vector<Values>& values) {
  const std::vector<Node>& nodes = program.nodes;
  std::vector<std::size_t> uses(nodes.size());
  for (const Node& node : nodes) {
    for (const std::size_t operand : node.operands) ++uses[operand];
  }
  for (const Output& output : program.outputs) ++uses[output.node];
  const auto view = [&](std::size_t id) {
    return View{with_atoms(nodes[id].shape, atoms),
                nodes[id].op == Op::constant ? nodes[id].values : values[id]};
  };
  std::vector<Values> spare;  // Fresh memory costs more than the arithmetic.
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    const Node& node = nodes[id];
    if (!node.operands.empty()) {
      std::vector<View> operands;
      std::ranges::transform(node.operands, std::back_inserter(operands), view);
      const Shape shape = with_atoms(node.shape, atoms);
      const auto size = static_cast<std::size_t>(extent_of(shape, 0, shape.size()));
      const auto fits = [&](const Values& one) { return one.size() == size; };
      if (const auto found = std::ranges::find_if(spare, fits); found != spare.end()) {
        values[id] = std::move(*found);
        spare.erase(found);
      }
      values[id].assign(size, 0);
      execute(node, operands, shape, values[id]);
    }
    round_all(node.element, values[id]);
    if (observer) observer(id, view(id).values);
    for (const std::size_t operand : node.operands) {
      if (--uses[operand] == 0) spare.push_back(std::move(values[operand]));
    }
    if (spare.size() > 8) spare.erase(spare.begin(), spare.end() - 8);
  }
}

}  // namespace

Result interpret(const Program& program, const SlotLayout& layout, const Frame& frame,
                 const Observer& observer) {
  if (frame.size() == 0) return {};
  Slots slots = fill_slots(layout, frame);
  std::vector<Values> values(program.nodes.size());
  for (std::size_t id = 0; id < values.size(); ++id) {
    const std::string& name = program.nodes[id].name;
    if (name == "offsets") values[id].swap(slots.offsets);
    if (name == "neighbors") values[id].swap(slots.neighbors);
    if (name == "types") values[id].assign(frame.types.begin(), frame.types.end());
    if (name == "fparam") values[id] = frame.fparam;
    if (name == "aparam") values[id] = frame.aparam;
  }
  run_nodes(program, frame.size(), observer, values);
  const auto output = [&](std::string_view name) -> Values& {
    return values[std::ranges::find(program.outputs, name, &Output::name)->node];
  };
  Result result{.energy = output("energy")[0],
                .forces = output("forces"),
                .atomic_energy = output("atomic_energy"),
                .atomic_virial = output("atomic_virial"),
                .overflowed_atoms = slots.overflowed_atoms};
  std::ranges::copy(output("virial"), result.virial.begin());
  return result;
}

}  // namespace dpsinter::program
