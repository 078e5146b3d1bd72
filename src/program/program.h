// A model's forward and backward pass as a list of plain tensor operations, from which the ONNX and
// MindIR files are written. docs/developers/graphs.md describes its inputs and outputs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace dpsinter::program {

enum class Element { int32, float16, float32, float64 };

// A negative extent -k stands for k times the number of atoms. Only the first can be negative.
using Shape = std::vector<std::int64_t>;
inline constexpr std::int64_t each_atom = -1;

enum class Op {
  input,
  constant,
  // Of two operands, which broadcast as NumPy's do. `less` gives 1 or 0.
  add,
  subtract,
  multiply,
  divide,
  max,
  min,
  less,
  // Of one.
  sqrt,
  tanh,
  exp,
  log,
  cast,
  reshape,
  slice,  // Along `axis`, from `begin`.
  sum,    // Along `axis`, which stays with an extent of 1.
  // Others.
  concat,      // Along `axis`.
  matmul,      // Of two matrices, or of two stacks with one for each atom.
  gather,      // (table, indices): the table's rows.
  scatter_add  // (matrix, indices, rows): the matrix, with each row added at its index.
};

struct Node {
  Op op;
  std::vector<std::size_t> operands;  // Earlier nodes.
  Element element;
  Shape shape;

  // An input's name. On a product that may be float16, that of its weights or of what it makes.
  std::string name;
  std::vector<double> values;  // A constant's, each exact in `element`.
  std::size_t axis = 0;
  std::int64_t begin = 0;
  bool transpose_left = false;
  bool transpose_right = false;
};

struct Output {
  std::string name;
  std::size_t node;
};

struct Program {
  std::vector<Node> nodes;  // The inputs come in the order in which callers give them.
  std::vector<Output> outputs;
};

inline Shape with_atoms(Shape shape, std::size_t atoms) {
  if (shape[0] < 0) shape[0] *= -static_cast<std::int64_t>(atoms);
  return shape;
}

// The nearest value that the type holds.
double round_to(Element element, double value);
// A constant's values, packed in little-endian order.
std::string packed(const Node& constant);

}  // namespace dpsinter::program
