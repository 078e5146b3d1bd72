#include "compress/inputs.h"

#include <algorithm>

#include "compress/algorithms/keep_elements.h"
#include "compress/halves.h"
#include "core/error.h"
#include "core/log.h"
#include "core/threads.h"
#include "formats/json.h"
#include "formats/model_paths.h"
#include "formats/outputs.h"
#include "measure/matching.h"
#include "model/select_types.h"
#include "model/validate.h"
#include "systems/read_system.h"
#include "train/same_job.h"

namespace dpsinter {
namespace {

// Returns the original, with the compressed model's elements in their order.
Model matched(Model original, const Model& compressed) {
  if (original.type_map.empty() && original.ntypes == compressed.ntypes)
    return with_names(std::move(original), compressed.type_map);
  if (compressed.type_map.empty() && original.ntypes == compressed.ntypes) return original;
  if (original.type_map.empty() || compressed.type_map.empty())
    fail("it has {} types, and the other model {}; add --name-types", original.ntypes,
         compressed.ntypes);
  return apply_recipe({make_keep_elements(compressed.type_map)}, std::move(original), {});
}

// Plain `compress` and `verify` keep a guard, and a search starts again from the original.
Model part_to_use(const CompressOptions& options, const Model& model) {
  if (model.long_range && options.budget.max_error) return model;
  if (options.searches() && model.guard && options.part.empty()) return original_of(model);
  if (!options.plan && options.part.empty()) return model;
  return take_part(model, options.part, "a recipe");
}

// A reduction works on the types that it can learn about, and its guard takes the others.
void keep_present_types(Inputs& inputs) {
  std::set<int> present;
  for (const Frame* frame : shuffled_frames(inputs.systems)) present.merge(types_in(*frame));
  if (present.empty() || present.size() == inputs.model->ntypes) return;
  inputs.present.assign(present.begin(), present.end());
  inputs.whole = inputs.model;
  Model part = select_types(*inputs.whole, inputs.present);
  // Messages then call a type with no name by its number in the whole model.
  if (part.type_map.empty()) {
    for (const int type : present) part.type_map.push_back(fmt::format("type-{}", type));
  }
  inputs.model = std::make_shared<const Model>(std::move(part));
  const auto renumber = [&](int& type) {
    if (type != virtual_type)
      type = static_cast<int>(std::distance(present.begin(), present.find(type)));
  };
  for (System& system : inputs.systems) {
    system.type_map = inputs.model->type_map;
    for (Frame& frame : system.frames) std::ranges::for_each(frame.types, renumber);
  }
}

void require_fitting_output(const CompressOptions& options, const Model& model) {
  const std::string output = describe_output(model.head());
  if (model.head().is_energy()) {
    if (options.budget.max_error)
      fail("it gives an energy, so its budget is --max-force-error, and not --max-error");
    return;
  }
  if (options.budget.max_force_error)
    fail("it gives {}, so its budget is --max-error, and not --max-force-error", output);
  if (options.properties) fail("it gives {}, and --properties needs an energy", output);
  if (options.recipe_trains() || options.teacher)
    fail("it gives {}, and a recipe can train only an energy", output);
}

void read_original(const CompressOptions& options, Inputs& inputs) {
  Recipe cut;
  if (!options.type_map.empty()) cut.push_back(make_keep_elements(options.type_map));
  inputs.file = open_model(inputs.input, options.head);
  inputs.model = std::make_shared<const Model>(with_context(inputs.input, [&] {
    Model named = part_to_use(options, with_names(inputs.file.model, options.names));
    return inputs.compressed ? matched(std::move(named), *inputs.compressed)
                             : apply_recipe(cut, std::move(named), {inputs.threads});
  }));
  inputs.systems = read_systems_for(*inputs.model, options.data);
  if (inputs.model->long_range) take_half(options, inputs);
  with_context(inputs.input, [&] { require_fitting_output(options, *inputs.model); });
  if (options.makes_guard()) keep_present_types(inputs);
}

// With no original, the elements are those of the data, in the order that it first names them.
void read_data_alone(const CompressOptions& options, Inputs& inputs) {
  std::vector<std::string> elements;
  for (const std::string& data : options.data) {
    for (const std::string& name : find_systems(data)) {
      const System& system = inputs.systems.emplace_back(read_system(name));
      if (system.type_map.empty()) fail("{}: it names no elements", name);
      for (const std::string& element : system.type_map) {
        if (std::ranges::count(elements, element) == 0) elements.push_back(element);
      }
    }
  }
  if (inputs.systems.empty()) fail("there are no frames to distil on");
  if (!options.type_map.empty()) elements = options.type_map;
  for (System& system : inputs.systems) {
    match_to(elements, elements.size(), system);
    system.type_map = elements;
  }
  inputs.model =
      std::make_shared<const Model>(Model{.type_map = elements, .ntypes = elements.size()});
}

// It has the keys of a TrainingRecipe too, so that `freeze` can read the checkpoint.
std::string job_text(const CompressOptions& options, const Inputs& inputs) {
  return formats::to_text(
      {{"text", options.plan.value().text},
       {"first_model", ""},
       {"first_model_checksum", inputs.input.empty() ? "" : train::model_checksum(inputs.input)},
       {"type_map", inputs.model->type_map},
       {"frames", fingerprint(inputs.systems)}});
}

}  // namespace

Inputs read_inputs(const CompressOptions& options) {
  Inputs inputs{.threads = options.threads > 0 ? options.threads : default_thread_count(),
                .control = options.control};
  if (options.task != Task::distil) inputs.input = find_model(options.input);
  if (options.task == Task::verify) {
    inputs.output = find_model(options.output);
    inputs.compressed = std::make_shared<const Model>(load_model(inputs.output));
  } else {
    inputs.output = dps_output(options.output);
  }
  if (options.task == Task::distil) {
    read_data_alone(options, inputs);
  } else {
    read_original(options, inputs);
  }
  if (options.recipe_trains()) inputs.control.job = job_text(options, inputs);
  return inputs;
}

Sampling sampling_of(const CompressOptions& options, const Inputs& inputs) {
  if (options.task == Task::distil)
    return train::sampling_with(*options.teacher, *inputs.model, inputs.systems,
                                options.temperatures);
  if (!inputs.model->head().is_energy())
    return {.temperatures = {300}, .rcut = inputs.model->rcut()};
  Sampling sampling =
      sampling_with(inputs.model, inputs.systems, options.temperatures, inputs.threads);
  if (!inputs.both_halves) return sampling;
  sampling.field = with_long_range(sampling.field, inputs);
  sampling.temperatures =
      sampling_temperatures(options.temperatures, sampling.field, inputs.systems);
  return sampling;
}

std::int64_t fingerprint(const Systems& systems) {
  std::int64_t sum = 0;
  for (const System& system : systems) {
    for (const Frame& frame : system.frames) {
      for (const Vec3& position : frame.positions)
        sum = (31 * sum + std::llround(1e4 * position[0])) % 1'000'000'007;
    }
  }
  return sum;
}

}  // namespace dpsinter
