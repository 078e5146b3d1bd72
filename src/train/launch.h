// The launcher that started this process, as its environment and its parents show it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace dpsinter::train {

// What a launcher such as mpirun or srun says of this process.
struct Launch {
  std::string variable;  // The one that shows the launcher.
  int rank;
  int size;  // Zero where only MPI knows.
};

// Empty without a launcher, or with one of a single rank. Fails under a launcher such as torchrun,
// whose processes MPI cannot join.
std::optional<Launch> find_launch();

// The launcher's program, even with a shell or a script in between. Empty if it is not known.
std::filesystem::path find_launcher();

}  // namespace dpsinter::train
