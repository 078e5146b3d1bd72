#include "model/model.h"

#include <fmt/format.h>

#include <algorithm>

namespace dpsinter {
namespace {

using Visitor = std::function<void(const std::string&, Role, Array&)>;

void visit_network(const std::string& name, Network& network, Role last_bias,
                   const Visitor& visit) {
  for (std::size_t index = 0; index < network.layers.size(); ++index) {
    Layer& layer = network.layers[index];
    const std::string prefix = fmt::format("{}.layer.{}", name, index);
    const bool last = index + 1 == network.layers.size();
    visit(prefix + ".weight", Role::weight, layer.weight);
    visit(prefix + ".bias", last ? last_bias : Role::vector, layer.bias);
    visit(prefix + ".timestep", Role::vector, layer.timestep);
  }
}

void visit_spline(const std::string& name, Spline& spline, Role role, const Visitor& visit) {
  visit(name + ".knots", Role::exact, spline.knots);
  visit(name + ".coefficients", role, spline.coefficients);
}

void visit_block(const std::string& name, SeABlock& block, const Visitor& visit) {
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
      const std::size_t ntypes = block.ntypes();
      visit_spline(fmt::format("{}.table.{}.{}", name, index / ntypes, index % ntypes), *table,
                   Role::table, visit);
    }
  }
}

}  // namespace

double Model::rcut() const {
  double largest = 0;
  for (const Block& block : blocks) {
    largest = std::max(largest, std::visit([](const auto& b) { return b.rcut; }, block));
  }
  return largest;
}

std::size_t Model::descriptor_size() const {
  std::size_t size = 0;
  for (const Block& block : blocks)
    size += std::visit([](const auto& b) { return b.outputs(); }, block);
  return size;
}

DType Model::precision() const {
  DType widest = DType::float16;
  for_each_array(*this, [&](const std::string&, Role role, const Array& array) {
    if (role == Role::weight || role == Role::embedding) widest = std::max(widest, array.dtype);
  });
  return widest;
}

void for_each_array(Model& model, const Visitor& visit, bool with_empty) {
  const Visitor filtered = [&](const std::string& name, Role role, Array& array) {
    if (with_empty || !array.empty()) visit(name, role, array);
  };
  for (std::size_t index = 0; index < model.blocks.size(); ++index) {
    const std::string name = fmt::format("descriptor.{}", index);
    std::visit([&](auto& block) { visit_block(name, block, filtered); }, model.blocks[index]);
  }
  for (std::size_t type = 0; type < model.fittings.size(); ++type) {
    visit_network(fmt::format("fitting.{}", type), model.fittings[type].network, Role::exact,
                  filtered);
  }
  filtered("fparam.mean", Role::exact, model.fparam.mean);
  filtered("fparam.inverse_std", Role::exact, model.fparam.inverse_std);
  filtered("aparam.mean", Role::exact, model.aparam.mean);
  filtered("aparam.inverse_std", Role::exact, model.aparam.inverse_std);
  filtered("energy.atom_bias", Role::exact, model.atom_bias);
  filtered("energy.out_scale", Role::exact, model.out_scale);
  filtered("energy.out_bias", Role::exact, model.out_bias);
}

void for_each_array(const Model& model,
                    const std::function<void(const std::string&, Role, const Array&)>& visit) {
  // The walk itself changes nothing, and `visit` sees only const arrays.
  for_each_array(const_cast<Model&>(model), Visitor(visit));
}

}  // namespace dpsinter
