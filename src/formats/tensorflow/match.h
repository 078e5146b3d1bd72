// Recognising the parts of a model in the formulas of terms.h. Each function accounts for every
// term below the one it is given, or fails, naming the node of the first that does not fit.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/tensorflow/trace.h"
#include "model/model.h"

namespace dpsinter::tensorflow {

// The two sides of a sum or product in which one is a constant.
struct WithConstant {
  const Term* other;
  const Term* constant;
};
std::optional<WithConstant> split_constant(const Term* term, Op op);

// Whether `term` is x · W + b.
bool is_affine(const Term* term);

// Whether `term` is `value`, as its own type or float32 holds it.
bool is_number(const Term* term, double value);

// A layer, with its constants not yet copied.
struct MatchedLayer {
  const Term* weight;
  const Term* bias;
  const Term* timestep;  // Null for none.
  std::size_t inputs;
  std::size_t outputs;
  Activation activation;
  bool residual;

  Layer copy(Terms& terms) const;
  bool operator==(const MatchedLayer&) const = default;
};
// x · W + b. Sets `input` to x.
MatchedLayer match_affine(const Term* term, const Term*& input);

// The layers that end in `output`, and the term that the first of them takes.
struct MatchedNetwork {
  std::vector<MatchedLayer> layers;
  const Term* input;

  Network copy(Terms& terms) const;
};
MatchedNetwork match_network(const Term* output, Terms& terms);

// `descriptors` has one term per centre type.
struct MatchedBlock {
  Block block;
  const Term* environment;
};
MatchedBlock match_block(std::span<const Term* const> descriptors, Terms& terms,
                         std::vector<std::string>& caveats);

// Empty for the energy of a model with no short-range table.
struct MatchedShortRange {
  const Term* network;  // The energy without it.
  const Term* table;
  double bias;
};
std::optional<MatchedShortRange> match_short_range(const Term* energy);
// All but its block and its biases.
ShortRange copy_short_range(const Term& table, std::size_t ntypes, Terms& terms);

// A dipole or a polarisability, without its scale and its shift.
struct MatchedTensor {
  const Term* net_output;
  std::vector<const Term*> features;  // These are the T of each block whose vectors it takes.
  bool full_matrix = false;           // If so, the graph has twice the matrix's symmetric part.
};
MatchedTensor match_tensor(const Term* term, Head::Kind kind);

// All of a model but its names and hints.
struct MatchedModel {
  Model model;
  std::vector<const Node*> environments;  // By block.
};
MatchedModel match_model(const Traced& traced, Head::Kind kind, Terms& terms);

}  // namespace dpsinter::tensorflow
