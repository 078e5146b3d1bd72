// With V as the vector part of T, a dipole is u · Vᵀ and a polarisability is V · U · Vᵀ, where u
// and U come from the fitting net.
#include "formats/tensorflow/match.h"

namespace dpsinter::tensorflow {
namespace {

const Term* features_of(const Term& vectors) {
  if (vectors.op != Op::slice || vectors.groups != 1 || 3 * vectors.offset != vectors.width ||
      vectors.inputs[0]->width != 4 * vectors.offset)
    refuse(vectors, "the vector part of a descriptor");
  return vectors.inputs[0];
}

// `columns` is Vᵀ, which in a hybrid has the rows of each block in turn.
std::vector<const Term*> features_of_transposed(const Term* columns) {
  const bool joined = columns->op == Op::concat && columns->groups == 1;
  std::vector<const Term*> features;
  for (const Term* part : joined ? columns->inputs : std::vector{columns}) {
    if (part->op != Op::transpose || 3 * part->groups != part->width)
      refuse(*part, "the vectors of a descriptor");
    features.push_back(features_of(*part->inputs[0]));
  }
  return features;
}

// Matches A · Vᵀ, and gives A as the net's output.
MatchedTensor match_times_vectors(const Term& product) {
  if (product.op == Op::gram) return {product.inputs[0], {features_of(*product.inputs[1])}};
  if (product.op != Op::apply) refuse(product, "a product with the vectors of a descriptor");
  return {product.inputs[0], features_of_transposed(product.inputs[1])};
}

}  // namespace

MatchedTensor match_tensor(const Term* term, Head::Kind kind) {
  if (kind == Head::Kind::dipole) return match_times_vectors(*term);
  if (term->op != Op::contract) refuse(*term, "a polarisability");
  MatchedTensor tensor = match_times_vectors(*term->inputs[1]);
  if (features_of_transposed(term->inputs[0]) != tensor.features)
    refuse(*term, "the same vectors on both sides");
  const Term& matrix = *tensor.net_output;
  tensor.full_matrix = matrix.op == Op::add && matrix.inputs[1]->op == Op::transpose &&
                       matrix.inputs[1]->inputs[0] == matrix.inputs[0];
  if (!tensor.full_matrix && matrix.op != Op::diagonal)
    refuse(matrix, "a diagonal or a symmetric matrix");
  tensor.net_output = matrix.inputs[0];
  return tensor;
}

}  // namespace dpsinter::tensorflow
