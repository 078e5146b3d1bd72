// Formulas for what a graph computes for one atom.
//
// A graph works on all atoms at once, and most of its nodes only rearrange them. trace.h turns it
// into one formula per atom type, in which those nodes are gone, and match.h recognises the parts
// of a model in the formulas. A term stands for a flat run of values.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "formats/tensorflow/graph.h"
#include "model/activation.h"

namespace dpsinter::tensorflow {

enum class Op {
  constant,
  // What the caller feeds in.
  coordinates,
  box,
  mesh,
  fparam,
  aparam,
  environment,  // [slot][4], or [slot] for se_e2_r, normalised by the constants (mean, std).
  // More of an (environment), for each slot.
  offsets,
  neighbors,
  neighbor_types,
  occupied,
  // (table, neighbor_types): for each slot, row `offset` + type of a table that depends on no atom.
  lookup,
  // (environment): λ of a short-range table.
  soft_min,
  // (environment, constant info, constant data, λ)
  pair_table,
  // With the input cut into `groups` equal runs: a stretch of each run, from `offset` on.
  slice,
  concat,  // With each input cut into `groups` runs: the first runs of all, then the second, ...
  // Value by value. An input that is narrower than the result repeats.
  add,
  subtract,
  multiply,
  divide,
  power,
  less,
  greater_equal,
  minimum,
  maximum,
  select,    // (condition, then, otherwise)
  function,  // An activation that is a single op.
  negate,
  square,
  sqrt,
  rsqrt,
  table_values,  // (x, constant table, constant ranges): table(x)
  // Products of matrices whose first has `groups` rows.
  matmul,    // (x, constant W): x · W
  contract,  // (A, B): Aᵀ · B
  tabulate,  // (x, constant table, constant ranges, A, perhaps gate): Aᵀ · (table(x) · (1 + gate))
  // The rest give `groups` rows.
  stretch,  // Row i is value i of the input, over and over.
  apply,    // (A, B): A · B
  gram,     // (A, B): A · Bᵀ
  transpose,
  diagonal,  // The matrix with the input along its diagonal.
  sum,       // Of the input's runs, each taken as a matrix with as many columns as a row has.
  mean,
  softmax,
  standardize,  // (x, constant ε): each row less its mean, over √(variance + ε).
};

struct Term {
  Op op = Op::constant;
  std::size_t width = 0;  // The number of values.
  std::vector<const Term*> inputs;
  std::size_t groups = 1;
  std::size_t offset = 0;
  Activation::Kind function = Activation::Kind::linear;
  Array values;  // Of a constant. They repeat up to `width`, and if all are equal there is one.
  const Node* node = nullptr;  // Where it came from.

  bool is_constant() const { return op == Op::constant; }
  double value(std::size_t index) const { return values[index % values.size()]; }
  // The value of a constant that is the same throughout.
  std::optional<double> uniform() const;
  bool is_zero() const { return uniform() == 0.0; }
};

// Fails, naming the node of a term that fits no part of a model.
[[noreturn]] void refuse(const Term& term, std::string_view expected);

// Makes and owns terms. Terms that one node makes of the same inputs are one object, so atom types
// that share a network share its terms. It also keeps the time and memory of reading within limits.
class Terms {
 public:
  explicit Terms(std::size_t file_bytes);

  void start_node(const Node& node);

  const Term* make(Term term);
  const Term* constant(Array values, std::size_t width);
  const Term* uniform(double value, std::size_t width);
  // These three give a constant where their inputs are constants.
  const Term* slice(const Term* input, std::size_t groups, std::size_t offset, std::size_t length);
  const Term* combine(Op op, const Term* left, const Term* right, std::size_t width);
  const Term* stretch(const Term* input, std::size_t times);
  // The constant that a term stands for. Fails if it depends on the atoms.
  const Term* fold(const Term* term);

  // Every value of a constant.
  Array values_of(const Term& constant);
  // The same for a parameter of the model, which must have as many as `shape`.
  Array expand(const Term& constant, Shape shape);
  // From now on, expand() gives label(node) in place of each value, which tells where it is stored.
  void set_labels(std::function<double(const Node&)> label) { label_ = std::move(label); }

  // Each fails once the total is past its limit. Call them before the work.
  void count_steps(std::size_t count);
  void count_values(std::size_t count);

 private:
  const Term* slice_constant(const Term& input, std::size_t groups, std::size_t offset,
                             std::size_t length);

  const Term* fold_one(const Term& term, const std::vector<const Term*>& in);

  struct Order {
    bool operator()(const Term* a, const Term* b) const;
  };

  std::deque<Term> terms_;
  const Node* node_ = nullptr;
  std::set<const Term*, Order> of_node_;
  std::map<const Term*, const Term*> folded_;
  std::function<double(const Node&)> label_;
  std::size_t steps_ = 0;
  std::size_t values_ = 0;
  std::size_t value_limit_;
};

}  // namespace dpsinter::tensorflow
