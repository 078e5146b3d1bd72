// The rules for ops on the rows of a matrix: products and reductions.
#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "core/text.h"
#include "formats/refusal.h"
#include "formats/tensorflow/tracer.h"
#include "model/validate.h"

namespace dpsinter::tensorflow {
namespace {

// With its letters renamed in the order that they come.
std::string canonical(std::string equation) {
  std::string letters;
  for (char& c : equation) {
    if (c < 'a' || c > 'z') continue;
    if (letters.find(c) == std::string::npos) letters += c;
    c = static_cast<char>('a' + letters.find(c));
  }
  return equation;
}

}  // namespace

void Tracer::require_matrices(const Tensor& tensor) const {
  if (tensor.rows != Rows::per_atom || tensor.shape.size() != 3 ||
      tensor.shape[0] != layout_.row_count(tensor)) {
    fail("the input is not one matrix per atom");
  }
}

Tensor Tracer::reduce(Op op) {
  Tensor tensor = data(0);
  const std::size_t along = axis(1, tensor.shape.size());
  const std::size_t outer = product(std::span(tensor.shape).first(along));
  const std::size_t rows = layout_.row_count(tensor);
  const bool keep = node_->number_or("keep_dims", 0) != 0;
  if (tensor.rows == Rows::per_atom && outer % rows == 0 && outer > 0) {
    Shape shape = tensor.shape;
    shape[along] = 1;
    if (!keep) shape.erase(shape.begin() + along);
    return layout_.map(tensor, shape, [&](std::size_t index) {
      return terms_.make({.op = op,
                          .width = product(shape) / rows,
                          .inputs = {tensor.terms[index]},
                          .groups = outer / rows});
    });
  }
  if (op == Op::mean) formats::refuse_feature(fmt::format("tot_ener_zero ({})", describe(*node_)));
  require_attribute("keep_dims", 0);
  if (tensor.rows == Rows::one && tensor.shape.size() == 1) {
    const Integers counts = integers(0, model_limits::types);
    return {Rows::one, {}, {terms_.uniform(std::reduce(counts.begin(), counts.end()), 1)}};
  }
  if (tensor.rows != Rows::per_atom || along != 1 || outer != Layout::frames ||
      Layout::frames * tensor.shape[1] != rows) {
    fail("it is not a sum over all atoms");
  }
  tensor.rows = Rows::summed;
  tensor.shape.erase(tensor.shape.begin() + 1);
  return tensor;
}

Tensor Tracer::softmax() {
  const Tensor& tensor = data(0);
  require_matrices(tensor);
  return layout_.map(tensor, tensor.shape, [&](std::size_t index) {
    return terms_.make({.op = Op::softmax,
                        .width = tensor.width(),
                        .inputs = {tensor.terms[index]},
                        .groups = tensor.shape[1]});
  });
}

// Keras normalises a float32 layer as a batch of one, in which each row is a channel.
Tensor Tracer::standardize() {
  require_attribute("is_training", 1);
  const Tensor& tensor = data(0);
  const std::size_t rows = layout_.row_count(tensor);
  const Shape& shape = tensor.shape;
  const auto all = [&](std::size_t index, double value) {
    return std::ranges::all_of(input(index).terms,
                               [&](const Term* term) { return term->uniform() == value; });
  };
  if (node_->attribute("data_format").text != "NCHW" || shape.size() != 4 || shape[0] != 1 ||
      shape[1] % rows != 0 || !all(1, 1) || !all(2, 0)) {
    fail("it is not a layer normalisation");
  }
  const Term* epsilon = terms_.uniform(node_->attribute("epsilon").number, 1);
  return layout_.map(tensor, shape, [&](std::size_t index) {
    return terms_.make({.op = Op::standardize,
                        .width = tensor.width(),
                        .inputs = {tensor.terms[index], epsilon},
                        .groups = shape[1] / rows});
  });
}

Tensor Tracer::transpose() {
  const Tensor& tensor = data(0);
  const Integers order = integers(1);
  Integers unchanged(tensor.shape.size());
  std::iota(unchanged.begin(), unchanged.end(), 0);
  if (order == unchanged) return tensor;
  require_matrices(tensor);
  if (order != Integers{0, 2, 1}) fail("it does not transpose each atom's matrix");
  return layout_.map(tensor, {tensor.shape[0], tensor.shape[2], tensor.shape[1]},
                     [&](std::size_t index) {
                       return terms_.make({.op = Op::transpose,
                                           .width = tensor.width(),
                                           .inputs = {tensor.terms[index]},
                                           .groups = tensor.shape[2]});
                     });
}

Tensor Tracer::matmul() {
  require_attribute("transpose_a", 0);
  require_attribute("transpose_b", 0);
  const Tensor& x = data(0);
  const Tensor& matrix = data(1);
  const Term* weight = &constant_of(matrix);
  const std::size_t rows = layout_.row_count(x);
  if (x.shape.size() != 2 || matrix.shape.size() != 2 || x.shape[1] != matrix.shape[0] ||
      x.shape[0] % rows != 0) {
    fail("the shapes of the inputs do not agree");
  }
  const std::size_t groups = x.shape[0] / rows;
  return layout_.map(x, {x.shape[0], matrix.shape[1]}, [&](std::size_t index) {
    return terms_.make({.op = Op::matmul,
                        .width = product(groups, matrix.shape[1]),
                        .inputs = {x.terms[index], weight},
                        .groups = groups});
  });
}

// Aᵀ · B for each atom, where B has `columns` columns and `term_for` gives the product's term.
Tensor Tracer::transposed_product(const Tensor& a, std::size_t columns,
                                  const std::function<Term(std::size_t)>& term_for) {
  require_matrices(a);
  const std::size_t width = product(a.shape[2], columns);
  return layout_.map(a, {a.shape[0], a.shape[2], columns}, [&](std::size_t index) {
    if (a.width() == 0 || a.terms[index]->is_zero()) return terms_.uniform(0, width);
    Term term = term_for(index);
    term.width = width;
    term.groups = a.shape[1];
    return terms_.make(std::move(term));
  });
}

Tensor Tracer::contract(const Tensor& a, const Tensor& b) {
  if (!a.same_rows(b) || a.shape.size() != 3 || b.shape.size() != 3 || a.shape[1] != b.shape[1] ||
      (a.shape[1] > 0 && a.shape[0] != b.shape[0])) {
    fail("the shapes of the inputs do not agree");
  }
  return transposed_product(a, b.shape[2], [&](std::size_t index) {
    return Term{.op = Op::contract, .inputs = {a.terms[index], b.terms[index]}};
  });
}

// A · B or A · Bᵀ for each atom.
Tensor Tracer::row_product(Op op, const Tensor& a, const Tensor& b) {
  require_matrices(a);
  require_matrices(b);
  const std::size_t columns = b.shape[op == Op::gram ? 1 : 2];
  if (!a.same_rows(b) || a.shape[2] != b.shape[op == Op::gram ? 2 : 1])
    fail("the shapes of the inputs do not agree");
  return layout_.map(a, {a.shape[0], a.shape[1], columns}, [&](std::size_t index) {
    Term term{.op = op,
              .width = product(a.shape[1], columns),
              .inputs = {a.terms[index], b.terms[index]},
              .groups = a.shape[1]};
    if (const Term& right = *b.terms[index];
        op == Op::apply && right.op == Op::transpose && right.groups == b.shape[1]) {
      term.op = Op::gram;
      term.inputs[1] = right.inputs[0];
    }
    return terms_.make(std::move(term));
  });
}

Tensor Tracer::batch_matmul() {
  Tensor a = data(0);
  if (node_->number_or("adj_y", 0) != 0) {
    require_attribute("adj_x", 0);
    return row_product(Op::gram, a, data(1));
  }
  if (node_->number_or("adj_x", 0) != 0) return contract(a, data(1));
  require_matrices(a);
  // TensorFlow 1 spells out the einsums of se_e3. A single row is its own transpose.
  const Term& left = *a.terms[0];
  if (a.shape[1] != 1 || left.op != Op::gram) return row_product(Op::apply, a, data(1));
  std::swap(a.shape[1], a.shape[2]);
  return contract(a, data(1));
}

Tensor Tracer::einsum() {
  const std::string equation = canonical(node_->attribute("equation").text);
  if (equation == "abc,adc->abd") return row_product(Op::gram, data(0), data(1));
  Tensor a = data(0);
  Tensor b = data(1);
  if (equation != "abc,abcd->ad" || b.shape.size() != 4)
    fail("the equation is {}", quote(equation));
  require_matrices(a);
  a.shape = {a.shape[0], a.width(), 1};
  b.shape = {b.shape[0], product(b.shape[1], b.shape[2]), b.shape[3]};
  Tensor result = contract(a, b);
  result.shape = {a.shape[0], b.shape[2]};
  return result;
}

}  // namespace dpsinter::tensorflow
