// The last test of a new plugin: one frame through LAMMPS, against the engine.
#pragma once

#include "plugin/build_folder.h"

namespace dpsinter::plugin {

struct FrameCheck {
  double energy = 0;      // In eV, as LAMMPS gives it.
  double difference = 0;  // The largest in the energy, the forces and the virial, in eV and Å.
};

// The folder holds the plugin, and `model` is one of copper. Fails unless the two agree.
FrameCheck check_frame(const BuildFolder& work, const std::string& lmp,
                       const std::filesystem::path& model);

}  // namespace dpsinter::plugin
