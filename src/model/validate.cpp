#include "model/validate.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "core/error.h"
#include "core/text.h"
#include "model/radial.h"

namespace dpsinter {
namespace {

void require_shape(std::string_view what, const Array& array,
                   const std::vector<std::size_t>& shape) {
  if (array.shape != shape) {
    fail("{} has shape {}, expected {}", what, describe_shape(array.shape), describe_shape(shape));
  }
}

void require_count(std::string_view what, std::size_t count, std::size_t limit) {
  if (count < 1 || count > limit) fail("{} is {}, expected 1 to {}", what, count, limit);
}

void require_positive(std::string_view what, double value) {
  if (!std::isfinite(value) || value <= 0)
    fail("{} is {}, expected a positive number", what, value);
}

void validate_layer(const Layer& layer, std::size_t inputs) {
  if (layer.weight.shape.size() != 2) fail("the weight is not a matrix");
  const std::size_t outputs = layer.outputs();
  require_count("the number of inputs", inputs, model_limits::width);
  require_count("the number of outputs", outputs, model_limits::width);
  require_shape("the weight", layer.weight, {inputs, outputs});
  require_shape("the bias", layer.bias, {outputs});
  if (!layer.timestep.empty()) require_shape("the timestep", layer.timestep, {outputs});
  if (layer.residual && outputs != inputs && outputs != 2 * inputs) {
    fail("a residual layer cannot take {} inputs to {} outputs", inputs, outputs);
  }
  const Activation& activation = layer.activation;
  if (!std::isfinite(activation.threshold + activation.slope + activation.offset)) {
    fail("the activation has a constant that is not finite");
  }
}

void validate_function(const Network& network, std::size_t inputs, std::size_t outputs) {
  require_count("the number of layers", network.layers.size(), model_limits::layers);
  for (std::size_t index = 0; index < network.layers.size(); ++index) {
    with_context(fmt::format("layer {}", index),
                 [&] { validate_layer(network.layers[index], inputs); });
    inputs = network.layers[index].outputs();
  }
  if (inputs != outputs) fail("it has {} outputs, expected {}", inputs, outputs);
}

void validate_function(const Spline& spline, std::size_t /*inputs*/, std::size_t outputs) {
  if (spline.coefficients.shape.size() != 3) fail("the coefficients do not have three axes");
  require_count("the number of intervals", spline.intervals(), model_limits::values);
  require_count("the order", spline.order(), model_limits::spline_order);
  require_shape("the array of coefficients", spline.coefficients,
                {spline.intervals(), spline.order(), outputs});
  require_shape("the array of knots", spline.knots, {spline.intervals() + 1});
  const std::vector<double>& knots = spline.knots.values;
  if (std::adjacent_find(knots.begin(), knots.end(), std::greater_equal()) != knots.end()) {
    fail("the knots do not rise");
  }
}

void validate_pair(const SeABlock& block, const TypePair& pair) {
  if (pair.embedding && *pair.embedding >= block.embeddings.size()) {
    fail("there is no embedding {}", *pair.embedding);
  }
  if (!std::isfinite(pair.mean)) fail("the mean is not finite");
  require_positive("the standard deviation", pair.scalar_std);
  require_positive("the standard deviation", pair.vector_std);
  if (!pair.table) return;
  if (!pair.interacts()) fail("an excluded pair cannot have a table");
  validate_function(*pair.table, 1, 2 * block.channels);
  require_count("the table's size", pair.table->intervals(), model_limits::table_intervals);
  if (pair.table->knots[0] != 0) fail("the table does not start at the cutoff");
}

void validate_block(const SeABlock& block, std::size_t ntypes) {
  require_positive("rcut", block.rcut);
  if (block.rcut > model_limits::rcut) {
    fail("rcut is {} Å, past the limit of {}", block.rcut, model_limits::rcut);
  }
  if (!std::isfinite(block.rcut_smth) || block.rcut_smth > block.rcut ||
      !(std::abs(block.rcut_smth + block.switch_width - block.rcut) < 1e-5 * block.rcut) ||
      block.switch_width < 0) {
    fail("rcut_smth is {} and the switch is {} wide, which does not fit an rcut of {}",
         block.rcut_smth, block.switch_width, block.rcut);
  }
  if (block.protection != 0) require_positive("env_protection", block.protection);
  require_positive("the normalisation", block.normalization);
  if (block.sel.size() != ntypes || block.pairs.size() != ntypes * ntypes) {
    fail("sel or the pairs of types do not match the model's {} types", ntypes);
  }
  std::size_t slots = 0;
  for (const std::size_t count : block.sel) slots += std::min(count, model_limits::sel + 1);
  require_count("the sum of sel", slots, model_limits::sel);
  require_count("the number of channels", block.channels, model_limits::width);
  require_count("axis_neuron", block.axis_neuron, block.channels);
  for (std::size_t index = 0; index < block.embeddings.size(); ++index) {
    with_context(fmt::format("embedding {}", index), [&] {
      std::visit([&](const auto& function) { validate_function(function, 1, block.channels); },
                 block.embeddings[index]);
    });
  }
  for (std::size_t index = 0; index < block.pairs.size(); ++index) {
    with_context(fmt::format("types {} and {}", index / ntypes, index % ntypes),
                 [&] { validate_pair(block, block.pairs[index]); });
  }
}

// A table is exact at its knots, however coarse it is. One that is not, by more than rounding the
// weights explains, was made for another embedding or other statistics.
void require_current_tables(const SeABlock& block) {
  for (std::size_t index = 0; index < block.pairs.size(); ++index) {
    const TypePair& pair = block.pairs[index];
    if (!pair.table) continue;
    const Spline& table = *pair.table;
    const std::array<double, 2> s = {table.knots[(table.intervals() + 1) / 2], table.upper()};
    const Samples stored = sample(table, s);
    const Samples exact = RadialFunction(block, pair).exact(s);
    double size = 0;
    double error = 0;
    for (std::size_t i = 0; i < exact.value.size(); ++i) {
      size += std::abs(exact.value[i]);
      error += std::abs(exact.value[i] - stored.value[i]);
    }
    if (!(error <= 1e-4 * size)) {
      fail("the table of types {} and {} does not match their embedding", index / block.ntypes(),
           index % block.ntypes());
    }
  }
}

void validate_scaling(std::string_view what, const InputScaling& scaling) {
  if (scaling.mean.size() != scaling.inverse_std.size()) {
    fail("{} has {} means and {} deviations", what, scaling.size(), scaling.inverse_std.size());
  }
}

void validate_type_map(const std::vector<std::string>& names, std::size_t ntypes) {
  if (!names.empty() && names.size() != ntypes) {
    fail("the type map has {} names for {} types", names.size(), ntypes);
  }
  for (const std::string& name : names) {
    const auto is_control = [](unsigned char c) { return c <= ' ' || c == 0x7f; };
    if (name.empty() || std::any_of(name.begin(), name.end(), is_control)) {
      fail("the type map has the name {}", quote(name));
    }
  }
}

}  // namespace

void validate(const Model& model) {
  const std::size_t ntypes = model.ntypes();
  require_count("the number of types", ntypes, model_limits::types);
  require_count("the number of descriptors", model.blocks.size(), model_limits::blocks);
  validate_type_map(model.type_map, ntypes);
  for (const Block& block : model.blocks) {
    with_context("descriptor",
                 [&] { std::visit([&](const auto& b) { validate_block(b, ntypes); }, block); });
  }
  if (model.max_neighbors)
    require_count("the number of neighbours", *model.max_neighbors,
                  model_limits::blocks * model_limits::sel);
  validate_scaling("fparam", model.fparam);
  validate_scaling("aparam", model.aparam);
  const std::size_t inputs = model.descriptor_size() + model.fparam.size() + model.aparam.size();
  for (std::size_t type = 0; type < ntypes; ++type) {
    with_context(fmt::format("fitting net of type {}", type), [&] {
      const Network& network = model.fittings[type].network;
      validate_function(network, inputs, 1);
      const Layer& last = network.layers.back();
      if (last.activation.kind != Activation::Kind::linear || last.residual ||
          !last.timestep.empty()) {
        fail("its last layer is not plainly linear");
      }
    });
  }
  require_shape("the energy bias", model.atom_bias, {ntypes});
  require_shape("the output scale", model.out_scale, {ntypes});
  require_shape("the output bias", model.out_bias, {ntypes});
  if (model.min_neighbor_distance) {
    require_positive("the least neighbour distance", *model.min_neighbor_distance);
  }

  std::size_t total = 0;
  for_each_array(model, [&](const std::string& name, Role, const Array& array) {
    total += array.size();
    if (element_count(array.shape, model_limits::values) != array.size()) {
      fail("{} has {} values for shape {}", name, array.size(), describe_shape(array.shape));
    }
    const auto is_finite = [](double value) { return std::isfinite(value); };
    if (!std::all_of(array.values.begin(), array.values.end(), is_finite)) {
      fail("{} holds a value that is not finite", name);
    }
  });
  if (total > model_limits::values) {
    fail("the model's {} values are past the limit of {}", total, model_limits::values);
  }
  for (const Block& block : model.blocks)
    std::visit([](const auto& b) { require_current_tables(b); }, block);
}

Model with_names(Model model, const std::vector<std::string>& names) {
  if (names.empty()) return model;
  if (!model.type_map.empty() && model.type_map != names) {
    fail("its types already have the names {}", fmt::join(model.type_map, " "));
  }
  model.type_map = names;
  validate(model);
  return model;
}

}  // namespace dpsinter
