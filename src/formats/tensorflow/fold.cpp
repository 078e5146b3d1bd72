// Working out the terms that depend on no atom, such as a type embedding.
#include <algorithm>

#include "formats/tensorflow/terms.h"

namespace dpsinter::tensorflow {
namespace {

using Inputs = std::vector<const Term*>;

std::vector<double> joined(const Term& term, const Inputs& parts) {
  std::vector<double> values;
  for (std::size_t group = 0; group < term.groups; ++group) {
    for (const Term* part : parts) {
      const std::size_t length = part->width / term.groups;
      for (std::size_t at = 0; at < length; ++at)
        values.push_back(part->value(group * length + at));
    }
  }
  return values;
}

std::vector<double> multiplied(const Term& term, const Term& x, const Term& weight) {
  const std::size_t inputs = x.width / term.groups;
  const std::size_t outputs = term.width / term.groups;
  std::vector<double> matrix(inputs * outputs);
  for (std::size_t i = 0; i < matrix.size(); ++i) matrix[i] = weight.value(i);
  std::vector<double> values(term.width);
  for (std::size_t row = 0; row < term.groups; ++row) {
    for (std::size_t in = 0; in < inputs; ++in) {
      const double factor = x.value(row * inputs + in);
      for (std::size_t out = 0; out < outputs; ++out)
        values[row * outputs + out] += factor * matrix[in * outputs + out];
    }
  }
  return values;
}

}  // namespace

const Term* Terms::fold_one(const Term& term, const Inputs& in) {
  if (term.width == 0) return uniform(0, 0);
  if (term.op >= Op::add && term.op <= Op::maximum)
    return combine(term.op, in[0], in[1], term.width);
  if (term.op == Op::slice) return slice(in[0], term.groups, term.offset, term.width / term.groups);
  count_values(term.width);
  std::vector<double> values(term.width);
  if (term.op == Op::concat) {
    values = joined(term, in);
  } else if (term.op == Op::matmul) {
    count_values(in[1]->width);
    count_steps(in[1]->width * term.groups / 256);
    values = multiplied(term, *in[0], *in[1]);
  } else if (term.op == Op::function) {
    for (std::size_t i = 0; i < term.width; ++i)
      values[i] = activate({term.function}, in[0]->value(i)).value;
  } else if (term.op == Op::select) {
    for (std::size_t i = 0; i < term.width; ++i)
      values[i] = in[in[0]->value(i) != 0 ? 1 : 2]->value(i);
  } else {
    refuse(term, "a constant");
  }
  return constant(Array::of(std::move(values)), term.width);
}

const Term* Terms::fold(const Term* term) {
  const auto known = [&](const Term* one) {
    const auto found = folded_.find(one);
    return one->is_constant() ? one : found != folded_.end() ? found->second : nullptr;
  };
  for (Inputs pending = {term}; !pending.empty();) {
    const Term* next = pending.back();
    count_steps(next->inputs.size());
    Inputs inputs(next->inputs.size());
    std::ranges::transform(next->inputs, inputs.begin(), known);
    if (const auto missing = std::ranges::find(inputs, nullptr); missing != inputs.end()) {
      pending.push_back(next->inputs[missing - inputs.begin()]);
      continue;
    }
    if (known(next) == nullptr) folded_[next] = fold_one(*next, inputs);
    pending.pop_back();
  }
  return known(term);
}

}  // namespace dpsinter::tensorflow
