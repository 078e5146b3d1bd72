// The rules for DeePMD-kit's own ops, which work on an atom's neighbours.
#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "formats/tensorflow/trace.h"
#include "formats/tensorflow/tracer.h"
#include "model/validate.h"

namespace dpsinter::tensorflow {

bool is_environment(const Node& node) {
  return node.op == "ProdEnvMatA" || node.op == "DescrptSeA" || node.op == "DescrptNorot" ||
         is_radial(node) || is_pooled(node);
}

bool is_radial(const Node& node) { return node.op == "ProdEnvMatR" || node.op == "DescrptSeR"; }

bool is_pooled(const Node& node) { return node.op == "ProdEnvMatAMix"; }

std::vector<std::size_t> read_sel(const Node& environment) {
  const std::vector<std::int64_t>& given =
      environment.attribute(is_radial(environment) ? "sel" : "sel_a").integers;
  if (given.empty() || given.size() > model_limits::types) {
    fail("the number of types is {}, expected 1 to {}", given.size(), model_limits::types);
  }
  std::size_t slots = 0;
  for (const std::size_t count : given) slots += std::min(count, model_limits::sel + 1);
  if (slots < 1 || slots > model_limits::sel) {
    fail("the sum of sel is not within 1 to the limit of {}", model_limits::sel);
  }
  return {given.begin(), given.end()};
}

void Tracer::require_as_fed(std::size_t types_index, std::size_t counts_index) {
  const Tensor& types = data(types_index);
  bool as_fed = types.terms.size() == layout_.ntypes() &&
                std::ranges::equal(integers(counts_index, model_limits::types + 2), atom_counts());
  for (std::size_t type = 0; as_fed && type < layout_.ntypes(); ++type)
    as_fed = types.terms[type]->uniform() == static_cast<double>(type);
  if (!as_fed) fail("it does not take the atoms as they are given");
}

Tensor Tracer::for_every_atom(Term term) {
  const Shape shape = {Layout::frames, product(layout_.atoms(), term.width)};
  return {Rows::per_atom, shape, std::vector(layout_.ntypes(), terms_.make(std::move(term)))};
}

Tensor Tracer::environment() {
  const Shape sel = read_sel(*node_);
  require_as_fed(1, 2);
  const std::vector<const Term*>& coordinates = data(0).terms;
  const auto given = [](const Term* term) { return term->op == Op::coordinates; };
  if (sel.size() != (is_pooled(*node_) ? 1 : layout_.ntypes()) ||
      coordinates.size() != layout_.ntypes() || !std::ranges::all_of(coordinates, given) ||
      data(3).terms[0]->op != Op::box || data(4).terms[0]->op != Op::mesh) {
    fail("it does not take the atoms as they are given");
  }

  const std::size_t slots = std::reduce(sel.begin(), sel.end());
  const std::size_t width = (is_radial(*node_) ? 1 : 4) * slots;
  const Term* mean = &constant_of(data(5));
  const Term* deviation = &constant_of(data(6));
  if (mean->width != layout_.ntypes() * width || deviation->width != mean->width) {
    fail("the statistics do not fit sel");
  }
  Tensor result =
      for_every_atom({.op = Op::environment, .width = width, .inputs = {mean, deviation}});
  const auto add_output = [&](int output, Op op, std::size_t count) {
    tensors_[{node_, output}] =
        for_every_atom({.op = op, .width = count, .inputs = {result.terms[0]}});
  };
  add_output(2, Op::offsets, 3 * slots);
  add_output(3, Op::neighbors, slots);
  if (is_pooled(*node_)) {
    add_output(4, Op::neighbor_types, slots);
    add_output(5, Op::occupied, slots);
  }
  return result;
}

// Inputs from `first` on are the types, the offsets, the neighbour list and the atom counts.
const Term* Tracer::listed_environment(std::size_t first) {
  require_as_fed(first, first + 3);
  const Term& offsets = *data(first + 1).terms[0];
  const Term& list = *data(first + 2).terms[0];
  if (offsets.op != Op::offsets || list.op != Op::neighbors || offsets.inputs != list.inputs)
    fail("it does not take a descriptor's neighbours");
  return list.inputs[0];
}

Tensor Tracer::soft_min() {
  return for_every_atom({.op = Op::soft_min, .width = 1, .inputs = {listed_environment(0)}});
}

Tensor Tracer::pair_table() {
  return for_every_atom({.op = Op::pair_table,
                         .width = 1,
                         .inputs = {listed_environment(2), &constant_of(data(0)),
                                    &constant_of(data(1)), data(6).terms[0]}});
}

std::size_t Tracer::table_channels() const {
  const std::int64_t channels = to_whole(node_->attribute("last_layer_size").number);
  if (channels < 1) fail("the table has {} channels", channels);
  return channels;
}

Tensor Tracer::tabulate() {
  const Term* table = &constant_of(data(0));
  const Term* ranges = &constant_of(data(1));
  const Tensor& x = data(2);
  Tensor a = data(3);
  const Tensor* gate = node_->op == "TabulateFusionSeAtten" ? &data(4) : nullptr;
  if (!x.same_rows(a) || (gate != nullptr && !gate->same_rows(a)) || a.shape.size() != 3)
    fail("the shapes of the inputs do not agree");
  const bool triplets = node_->op == "TabulateFusionSeT";
  if (triplets) a.shape = {a.shape[0], a.width(), 1};
  Tensor result = transposed_product(a, table_channels(), [&](std::size_t index) {
    Term term{.op = Op::tabulate, .inputs = {x.terms[index], table, ranges, a.terms[index]}};
    if (gate != nullptr) term.inputs.push_back(gate->terms[index]);
    return term;
  });
  if (triplets) result.shape = {a.shape[0], table_channels()};
  return result;
}

Tensor Tracer::table_values() {
  const Term* table = &constant_of(data(0));
  const Term* ranges = &constant_of(data(1));
  const Tensor& x = data(2);
  Shape shape = x.shape;
  shape.push_back(table_channels());
  return layout_.map(x, shape, [&](std::size_t index) {
    return terms_.make({.op = Op::table_values,
                        .width = product(x.width(), shape.back()),
                        .inputs = {x.terms[index], table, ranges}});
  });
}

}  // namespace dpsinter::tensorflow
