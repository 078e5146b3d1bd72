// Formulas for what a graph computes for one atom.
//
// A graph works on all atoms at once, and most of its nodes only rearrange them. trace.h turns it
// into one formula per atom type, in which those nodes are gone, and match.h recognises the parts
// of a model in the formulas. A term stands for a flat run of values.
#pragma once

#include <cstddef>
#include <deque>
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
  environment,  // [slot][4], normalised by the constants (mean, std).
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
  // Products of matrices with `groups` rows.
  matmul,    // (x, constant W): x · W
  contract,  // (A, B): Aᵀ · B
  tabulate,  // (x, A, constant table, constant ranges): Aᵀ · table(x)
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
  // These two give a constant where their inputs are constants.
  const Term* slice(const Term* input, std::size_t groups, std::size_t offset, std::size_t length);
  const Term* combine(Op op, const Term* left, const Term* right, std::size_t width);

  // Every value of a constant, which must have as many as `shape`.
  Array expand(const Term& constant, Shape shape);

  // Each fails once the total is past its limit. Call them before the work.
  void count_steps(std::size_t count);
  void count_values(std::size_t count);

 private:
  const Term* slice_constant(const Term& input, std::size_t groups, std::size_t offset,
                             std::size_t length);

  struct Order {
    bool operator()(const Term* a, const Term* b) const;
  };

  std::deque<Term> terms_;
  const Node* node_ = nullptr;
  std::set<const Term*, Order> of_node_;
  std::size_t steps_ = 0;
  std::size_t values_ = 0;
  std::size_t value_limit_;
};

}  // namespace dpsinter::tensorflow
