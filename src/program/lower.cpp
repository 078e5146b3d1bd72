#include "program/lower.h"

#include "core/error.h"
#include "program/lower_fitting.h"
#include "program/slots.h"

namespace dpsinter::program {
namespace {

std::optional<std::string> uncovered_feature(const Model& model) {
  const Block& block = model.blocks.at(0);
  const auto* atten = std::get_if<SeAtten>(&block.family);
  if (model.blocks.size() > 1) return "a hybrid descriptor";
  if (atten == nullptr && !std::holds_alternative<SeA>(block.family))
    return fmt::format("the descriptor {}", block.name());
  if (atten != nullptr && !atten->layers.empty()) return "se_atten with attention layers";
  if (model.short_range) return "a short-range table (use_srtab)";
  if (slots_of(model).count() == 0) return "a sel of zero";
  for (const Network& net : model.head().nets) {
    for (const Layer& layer : net.layers) {
      if (layer.rounding) return "a model with quantised activations";
    }
  }
  return std::nullopt;
}

// The fitting nets' inputs after the descriptor.
void add_parameters(const Model& model, const Centres& centres, std::vector<Value>& inputs) {
  Builder& builder = *centres.column.builder;
  if (!model.type_input.empty()) {
    inputs.push_back(centres.look_up({static_cast<std::int64_t>(model.type_input_size())},
                                     [&](std::size_t type) {
                                       return take(model.type_input, {&type, 1}).values;
                                     }));
  }
  const auto add = [&](const std::string& name, const InputScaling& scaling, Shape shape) {
    if (scaling.size() == 0) return;
    shape.push_back(std::ssize(scaling.mean.values));
    const Value given = builder.input(name, Element::float32, std::move(shape));
    inputs.push_back((given - builder.constant(scaling.mean)) *
                     builder.constant(scaling.inverse_std) * below(-0.5, centres.column));
  };
  add("fparam", model.fparam, {});
  add("aparam", model.aparam, {each_atom});
}

// The whole of a pair's virial goes to the neighbour, as in the engines.
std::vector<Output> assemble(Value atomic_energy, Value offsets, Value neighbors, Value gradient) {
  const std::int64_t slots = neighbors.width();
  const Value targets = as_indices(reshape(larger(neighbors, 0.0), {-slots, 1}));
  const Value pull = -1.0 * reshape(gradient, {-slots, 3});
  const Value forces = scatter_add(reshape(sum(gradient, 1), {each_atom, 3}), targets, pull);
  const Value pair_virial =
      reshape(reshape(pull, {-slots, 3, 1}) * reshape(offsets, {-slots, 1, 3}), {-slots, 9});
  const Value zeros =
      slice(neighbors, 1, 0, 1) * offsets.builder->constant({9}, std::vector(9, 0.0));
  const Value atomic_virial = scatter_add(zeros, targets, pair_virial);
  // Rounding in a sum over many atoms would outgrow that in each.
  const Value virial = sum(cast(atomic_virial, Element::float64), 0);
  return {{"energy", reshape(sum(atomic_energy, 0), {1}).id},
          {"atomic_energy", reshape(atomic_energy, {each_atom}).id},
          {"forces", forces.id},
          {"virial", reshape(virial, {3, 3}).id},
          {"atomic_virial", reshape(atomic_virial, {each_atom, 3, 3}).id}};
}

}  // namespace

void require_covered(const Model& model) {
  require_energy(model);
  if (model.long_range) throw Unsupported("a long-range model cannot be exported");
  if (const auto feature = uncovered_feature(model)) {
    throw Unsupported(fmt::format(
        "{} cannot be exported or transferred (covered: se_e2_a, and se_atten and se_atten_v2 "
        "with no attention layers). It can be distilled into a model that can: see "
        "docs/compression.md",
        *feature));
  }
}

Program lower(const Model& model) {
  require_covered(model);
  const Block& block = model.blocks[0];
  const auto slots = static_cast<std::int64_t>(slots_of(model).count());
  Builder builder;
  const Value offsets = builder.input("offsets", Element::float32, {each_atom, slots, 3});
  const Value neighbors =
      cast(builder.input("neighbors", Element::int32, {each_atom, slots}), Element::float32);
  const Centres centres(builder.input("types", Element::int32, {each_atom}), model.ntypes);

  const LoweredDescriptor descriptor(block, centres, offsets, neighbors);
  std::vector<Value> inputs = {descriptor.values};
  const auto appended = static_cast<std::int64_t>(block.outputs()) - descriptor.values.width();
  if (appended > 0) {
    inputs.push_back(centres.look_up({appended}, [&](std::size_t type) {
      return take(block.types.values, {&type, 1}).values;
    }));
  }
  add_parameters(model, centres, inputs);
  const LoweredFitting fitting = lower_fitting(model, centres, inputs, appended);
  const std::vector<Output> outputs = assemble(fitting.atomic_energy, offsets, neighbors,
                                               descriptor.backward(fitting.by_descriptor));
  return std::move(builder).finish(outputs);
}

}  // namespace dpsinter::program
