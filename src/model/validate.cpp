#include "model/validate.h"

#include <fmt/ranges.h>

#include <algorithm>

#include <cmath>

#include "core/error.h"
#include "core/text.h"
#include "model/checks.h"

namespace dpsinter {
namespace {

void validate_short_range(const ShortRange& table, const Model& model) {
  if (table.block >= model.blocks.size()) fail("there is no descriptor {}", table.block);
  require_positive("smin_alpha", table.alpha);
  require_positive("sw_rmax - sw_rmin", table.outer - table.inner);
  require_positive("the step", table.step);
  if (!std::isfinite(table.start)) fail("the first distance is not finite");
  if (table.coefficients.shape.size() != 4) fail("the coefficients do not have four axes");
  require_count("the number of intervals", table.intervals(), model_limits::values);
  require_shape("the array of coefficients", table.coefficients,
                {model.ntypes, model.ntypes, table.intervals(), 4});
  require_shape("the bias", table.bias, {model.ntypes});
}

void validate_nets(const Head& head, const Model& model) {
  if (head.nets.size() != 1 && head.nets.size() != model.ntypes)
    fail("there are {} fitting nets for {} types", head.nets.size(), model.ntypes);
  for (std::size_t type = 0; type < model.ntypes; ++type) {
    const std::size_t expected = head.shares_net() ? 0 : type;
    if (head.net_index[type] != expected)
      fail("type {} uses fitting net {}, expected {}", type, head.net_index[type], expected);
  }
  for (std::size_t net = 0; net < head.nets.size(); ++net) {
    with_context(fmt::format("fitting net of type {}", net), [&] {
      validate_function(head.nets[net], model.input_size(), model.net_outputs(), /*fitting=*/true);
      const Layer& last = head.nets[net].layers.back();
      if (last.activation.kind != Activation::Kind::linear || last.residual ||
          !last.timestep.empty()) {
        fail("its last layer is not plainly linear");
      }
    });
  }
}

void validate_values(const Head& head, const Model& model) {
  const std::string output = describe_output(head);
  require_count("the width of the output", head.width, model_limits::width);
  if (head.takes_vectors() && model.vector_channels() == 0)
    fail("{} needs a descriptor with directions, which is se_e2_a or se_atten", output);
  if (model.short_range || std::ranges::count(head.subtracts_vacuum, true) > 0)
    fail("{} cannot have a short-range table or atom_ener", output);
  if (std::ranges::count(head.excluded, false) == 0) fail("no type has {}", output);
  // The name becomes that of a file in a data set.
  const auto is_plain = [](unsigned char c) { return c > ' ' && c != '/' && c != 0x7f; };
  if (head.name.empty() || !std::ranges::all_of(head.name, is_plain))
    fail("the property has the name {}", quote(head.name));
}

void validate_head(const Head& head, const Model& model) {
  const std::size_t ntypes = model.ntypes;
  if (head.net_index.size() != ntypes || head.subtracts_vacuum.size() != ntypes ||
      head.excluded.size() != ntypes)
    fail("the head {} does not match the model's {} types", quote(head.name), ntypes);
  const bool has_own_width = head.kind == Head::Kind::dos || head.kind == Head::Kind::property;
  if (const Head usual = make_head(head.kind, 1);
      (!has_own_width && head.width != usual.width) ||
      (head.kind != Head::Kind::property && (head.name != usual.name || head.intensive)) ||
      (head.kind != Head::Kind::polar && head.full_matrix)) {
    fail("the head {} of width {} is not that of {}", quote(head.name), head.width,
         describe_output(usual));
  }
  if (!head.is_energy()) validate_values(head, model);
  validate_nets(head, model);
  std::vector<std::size_t> shape = {ntypes};
  if (head.width > 1) shape.push_back(head.width);
  require_shape(fmt::format("the {} bias", head.name), head.inner_bias, shape);
  require_shape("the output scale", head.scale, shape);
  require_shape("the output bias", head.bias, shape);
}

void validate_heads(const Model& model) {
  if (model.heads.size() != 1) fail("there are {} heads, expected 1", model.heads.size());
  if (!model.type_input.empty()) {
    require_shape("the fitting net's type embedding", model.type_input,
                  {model.ntypes, model.type_input_size()});
  }
  for (const Head& head : model.heads) validate_head(head, model);
}

void validate_scaling(std::string_view what, const InputScaling& scaling) {
  if (scaling.mean.size() != scaling.inverse_std.size()) {
    fail("{} has {} means and {} deviations", what, scaling.size(), scaling.inverse_std.size());
  }
  if (!scaling.defaults.empty() && scaling.defaults.size() != scaling.size()) {
    fail("default_{0} has {1} values, but numb_{0} is {2}", what, scaling.defaults.size(),
         scaling.size());
  }
  if (!std::ranges::all_of(scaling.defaults, [](double value) { return std::isfinite(value); }))
    fail("default_{} holds a value that is not finite", what);
}

void validate_grid(const Array& array, Role role) {
  if (role != Role::weight) fail("only a weight can be int8");
  const Grid& grid = array.grid;
  if (grid.scale.size() != array.shape.back() || grid.zero_point.size() != array.shape.back())
    fail("it needs a scale and a zero point for each column");
  for (const double scale : grid.scale) require_positive("a scale", scale);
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
  const std::size_t ntypes = model.ntypes;
  require_count("the number of types", ntypes, model_limits::types);
  require_count("the number of descriptors", model.blocks.size(), model_limits::blocks);
  validate_type_map(model.type_map, ntypes);
  for (const Block& block : model.blocks) {
    if (block.ntypes != ntypes) fail("a descriptor does not match the model's {} types", ntypes);
    with_context("descriptor", [&] { validate_block(block); });
    if (block.is_dpa4c() && model.blocks.size() > 1) fail("dpa4c cannot be part of a hybrid");
  }
  if (model.max_neighbors)
    require_count("the number of neighbours", *model.max_neighbors,
                  model_limits::blocks * model_limits::sel);
  validate_scaling("fparam", model.fparam);
  validate_scaling("aparam", model.aparam);
  validate_heads(model);
  if (model.short_range)
    with_context("short-range table", [&] { validate_short_range(*model.short_range, model); });
  if (model.min_neighbor_distance) {
    require_positive("the least neighbour distance", *model.min_neighbor_distance);
  }

  std::size_t total = 0;
  for_each_array(model, [&](const std::string& name, Role role, const Array& array) {
    total += array.size();
    if (array.dtype == DType::int8) with_context(name, [&] { validate_grid(array, role); });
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
  for (const Block& block : model.blocks) validate_tables(block);
  if (model.long_range) with_context("its long-range part", [&] { validate_long_range(model); });
  if (model.guard) with_context("its guard", [&] { validate_guard(model); });
}

Model with_names(Model model, const std::vector<std::string>& names) {
  if (names.empty()) return model;
  if (!model.type_map.empty() && model.type_map != names) {
    fail("its types already have the names {}", fmt::join(model.type_map, " "));
  }
  model = with_original_changed(std::move(model), [&](Model part) {
    part.type_map = names;
    return part;
  });
  validate(model);
  return model;
}

}  // namespace dpsinter
