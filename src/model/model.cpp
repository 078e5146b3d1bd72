#include "model/model.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "model/dpa4c.h"

namespace dpsinter {
namespace {

using Visitor = std::function<void(const std::string&, Role, Array&)>;

void visit_layer(const std::string& name, Layer& layer, Role bias, const Visitor& visit) {
  visit(name + ".factor", Role::weight, layer.factor);
  visit(name + ".weight", Role::weight, layer.weight);
  visit(name + ".bias", bias, layer.bias);
  visit(name + ".timestep", Role::vector, layer.timestep);
}

void visit_network(const std::string& name, Network& network, Role last_bias,
                   const Visitor& visit) {
  for (std::size_t index = 0; index < network.layers.size(); ++index) {
    const bool last = index + 1 == network.layers.size();
    visit_layer(fmt::format("{}.layer.{}", name, index), network.layers[index],
                last ? last_bias : Role::vector, visit);
  }
}

void visit_spline(const std::string& name, Spline& spline, Role role, const Visitor& visit) {
  visit(name + ".knots", Role::exact, spline.knots);
  visit(name + ".coefficients", role, spline.coefficients);
}

void visit_attention(const std::string& name, AttentionLayer& layer, const Visitor& visit) {
  visit_layer(name + ".query", layer.query, Role::vector, visit);
  visit_layer(name + ".key", layer.key, Role::vector, visit);
  visit_layer(name + ".value", layer.value, Role::vector, visit);
  visit_layer(name + ".out", layer.out, Role::vector, visit);
  visit(name + ".scale", Role::vector, layer.scale);
  visit(name + ".shift", Role::vector, layer.shift);
}

void visit_dpa4c(const std::string& name, Dpa4c& family, const Visitor& visit) {
  dpa4c::for_each_weight(family, [&](std::string_view part, Array& array, const auto& /*shape*/) {
    visit(fmt::format("{}.{}", name, part),
          &array == &family.frequencies ? Role::vector : Role::weight, array);
  });
  visit(name + ".pair_bias", Role::exact, family.pair_bias);
  visit(name + ".knots", Role::exact, family.knots);
  visit(name + ".series", Role::table, family.series);
  visit(name + ".mean", Role::exact, family.mean);
  visit(name + ".deviation", Role::exact, family.deviation);
}

void visit_block(const std::string& name, Block& block, const Visitor& visit) {
  visit(name + ".types", Role::vector, block.types.values);
  visit_network(name + ".gate", block.types.gate_network, Role::vector, visit);
  visit(name + ".gate.table", Role::vector, block.types.gate_table);
  visit(name + ".background", Role::exact, block.background);
  visit(name + ".projection", Role::exact, block.projection);
  if (auto* atten = std::get_if<SeAtten>(&block.family)) {
    for (std::size_t index = 0; index < atten->layers.size(); ++index)
      visit_attention(fmt::format("{}.attention.{}", name, index), atten->layers[index], visit);
  }
  if (auto* family = std::get_if<Dpa4c>(&block.family)) visit_dpa4c(name, *family, visit);
  for (std::size_t index = 0; index < block.embeddings.size(); ++index) {
    const std::string prefix = fmt::format("{}.embedding.{}", name, index);
    if (auto* network = std::get_if<Network>(&block.embeddings[index])) {
      visit_network(prefix, *network, Role::vector, visit);
    } else {
      visit_spline(prefix, std::get<Spline>(block.embeddings[index]), Role::embedding, visit);
    }
  }
  for (std::size_t index = 0; index < block.pairs.size(); ++index) {
    if (std::optional<Spline>& table = block.pairs[index].table) {
      const std::size_t ntypes = block.ntypes;
      visit_spline(fmt::format("{}.table.{}.{}", name, index / ntypes, index % ntypes), *table,
                   Role::table, visit);
    }
  }
}

}  // namespace

void InputScaling::append_normalized(std::span<const double> values,
                                     std::vector<double>& out) const {
  if (values.empty()) values = defaults;
  for (std::size_t i = 0; i < values.size() && size() > 0; ++i)
    out.push_back((values[i] - mean[i % size()]) * inverse_std[i % size()]);
}

double Model::rcut() const {
  double largest = 0;
  for (const Block& block : blocks) largest = std::max(largest, block.range());
  return largest;
}

std::size_t Model::descriptor_size() const {
  std::size_t size = 0;
  for (const Block& block : blocks) size += block.outputs();
  return size;
}

std::size_t Model::vector_channels() const {
  std::size_t channels = 0;
  for (const Block& block : blocks) channels += block.vector_channels();
  return channels;
}

void require_energy(const Model& model) {
  if (!model.head().is_energy())
    fail("the model gives {}, and no energy or forces", describe_output(model.head()));
}

void require_values(const Model& model) {
  if (model.head().is_energy())
    fail("the model gives an energy, and no dipole, polarisability, density of states or property");
}

DType Model::precision() const {
  DType widest = DType::int8;
  for_each_array(*this, [&](const std::string&, Role role, const Array& array) {
    if (role == Role::weight || role == Role::embedding) widest = std::max(widest, array.dtype);
  });
  return widest;
}

bool has_tables(const Block& block) {
  if (const auto* family = std::get_if<Dpa4c>(&block.family)) return !family->series.empty();
  return std::ranges::any_of(block.pairs,
                             [](const TypePair& pair) { return pair.table.has_value(); });
}

void drop_tables(Block& block) {
  for (TypePair& pair : block.pairs) pair.table.reset();
  if (auto* family = std::get_if<Dpa4c>(&block.family)) family->knots = family->series = {};
}

bool has_tables(const Model& model) {
  return std::ranges::any_of(model.blocks, [](const Block& block) { return has_tables(block); });
}

void for_each_array(Model& model, const Visitor& visit, bool with_empty) {
  const Visitor filtered = [&](const std::string& name, Role role, Array& array) {
    if (with_empty || !array.empty()) visit(name, role, array);
  };
  for (std::size_t index = 0; index < model.blocks.size(); ++index) {
    visit_block(fmt::format("descriptor.{}", index), model.blocks[index], filtered);
  }
  for (Head& head : model.heads) {
    for (std::size_t net = 0; net < head.nets.size(); ++net)
      visit_network(fmt::format("fitting.{}", net), head.nets[net], Role::exact, filtered);
  }
  filtered("fitting.types", Role::vector, model.type_input);
  if (model.short_range) {
    filtered("short_range.coefficients", Role::exact, model.short_range->coefficients);
    filtered("short_range.bias", Role::exact, model.short_range->bias);
  }
  filtered("fparam.mean", Role::exact, model.fparam.mean);
  filtered("fparam.inverse_std", Role::exact, model.fparam.inverse_std);
  filtered("aparam.mean", Role::exact, model.aparam.mean);
  filtered("aparam.inverse_std", Role::exact, model.aparam.inverse_std);
  for (Head& head : model.heads) {
    const std::string prefix = head.is_energy() ? "energy" : "values";
    filtered(prefix + ".atom_bias", Role::exact, head.inner_bias);
    filtered(prefix + ".out_scale", Role::exact, head.scale);
    filtered(prefix + ".out_bias", Role::exact, head.bias);
  }
}

void for_each_array(const Model& model,
                    const std::function<void(const std::string&, Role, const Array&)>& visit) {
  // The walk itself changes nothing, and `visit` sees only const arrays.
  for_each_array(const_cast<Model&>(model), Visitor(visit));
}

}  // namespace dpsinter
