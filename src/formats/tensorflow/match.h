// Recognising the parts of a model in the formulas of terms.h. Each function accounts for every
// term below the one it is given, or fails, naming the node of the first that does not fit.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/tensorflow/terms.h"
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

// The layers that end in `output`, and the term that the first of them takes.
struct MatchedNetwork {
  Network network;
  const Term* input;
};
MatchedNetwork match_network(const Term* output, Terms& terms);

// The embedding of an Op::tabulate.
Spline match_table(const Term& tabulate, Terms& terms);

// `descriptors` has one term per centre type.
SeABlock match_se_a(std::span<const Term* const> descriptors, Terms& terms,
                    std::vector<std::string>& caveats);

// All of a model but its names and hints. `energies` has one term per type.
Model match_energy(std::span<const Term* const> energies, Terms& terms);

}  // namespace dpsinter::tensorflow
