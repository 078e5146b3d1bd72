#include <algorithm>

#include "compress/compress_file.h"
#include "compress/ruin.h"
#include "compress/search/frames.h"
#include "core/error.h"
#include "core/file.h"
#include "formats/dps/dps.h"
#include "formats/model_paths.h"
#include "formats/outputs.h"
#include "measure/errors_json.h"
#include "measure/matching.h"
#include "systems/read_system.h"

namespace dpsinter {

std::string distil_file(const CompressOptions& options) {
  const std::filesystem::path path = dps_output(options.output);
  std::vector<System> systems;
  std::vector<std::string> elements;
  for (const std::string& data : options.data) {
    for (const std::string& name : find_systems(data)) {
      protect(name, path);
      systems.push_back(read_system(name));
      if (systems.back().type_map.empty()) fail("{}: it names no elements", name);
      for (const std::string& element : systems.back().type_map) {
        if (std::ranges::count(elements, element) == 0) elements.push_back(element);
      }
    }
  }
  if (systems.empty()) fail("there are no frames to distil on");
  if (!options.type_map.empty()) elements = options.type_map;
  for (System& system : systems) {
    match_to(elements, elements.size(), system);
    system.type_map = elements;
  }
  AtomicFile output(path);

  const Sampling sampling =
      train::sampling_with(*options.teacher, {.type_map = elements, .ntypes = elements.size()},
                           systems, options.temperature);
  search::FrameSets frames = search::divide(systems, options.structures, sampling);
  PlanInputs inputs = inputs_of(options);
  inputs.systems = frames.learning;
  inputs.systems.insert(inputs.systems.end(), frames.tuning.begin(), frames.tuning.end());
  inputs.squeezed = sampling.squeeze(inputs.systems, 1000);
  // The teacher is not a model, so the plan starts from the elements alone and builds the student.
  const Model empty{.type_map = elements, .ntypes = elements.size()};
  const auto student = std::make_shared<const Model>(run_plan(options.plan.value(), empty, inputs));

  const auto evaluator = make_evaluator(student, {.threads = inputs.threads});
  Errors errors;
  for (System& system : frames.held_out) {
    options.teacher->label(system);
    for (const Frame& frame : system.frames)
      errors.add(frame, frame.labels, evaluator->compute(frame));
  }
  if (!options.allow_large_error)
    require_unruined(*student, {.systems = frames.held_out, .threads = inputs.threads});
  output.write(write_dps(*student));
  output.commit();
  const nlohmann::ordered_json json = {{"output", path.string()},
                                       {"frames", count_frames(frames.held_out)},
                                       {"errors", to_json(errors)}};
  return json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

}  // namespace dpsinter
