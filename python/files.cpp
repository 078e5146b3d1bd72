// The files that active distillation reads and writes, under the same rules as the commands'.
#include <nanobind/stl/tuple.h>

#include "binding.h"
#include "core/file.h"
#include "formats/outputs.h"
#include "model/validate.h"
#include "systems/read_system.h"

namespace dpsinter {
namespace {

nb::list read_frames(const Path& path) {
  std::vector<System> systems;
  run_released([&] {
    for (const std::string& name : find_systems(path.string()))
      systems.push_back(read_system(name));
  });
  nb::list frames;
  for (const System& system : systems) {
    for (const Frame& frame : system.frames) {
      std::vector<double> positions;
      for (const Vec3& at : frame.positions)
        positions.insert(positions.end(), at.begin(), at.end());
      frames.append(nb::make_tuple(system.type_map, frame.types, to_array(std::move(positions)),
                                   frame.cell.vectors, frame.cell.periodic));
    }
  }
  return frames;
}

// Returns the model's name with its suffix. An empty `report` stands for none.
Path check_outputs(const Path& model, const Path& report) {
  Path output = dps_output(model.string());
  const AtomicFile opened(output);
  if (report.empty()) return output;
  require_output(report, Output::report);
  const AtomicFile opened_report(report);
  return output;
}

void copy_model(const Path& from, const Path& to) {
  write_file(dps_output(to.string()), read_file(from, model_limits::file_bytes));
}

}  // namespace

void define_files(nb::module_& module) {
  module.def("read_frames", read_frames);
  module.def("check_outputs", check_outputs);
  module.def("copy_model", copy_model);
}

}  // namespace dpsinter
