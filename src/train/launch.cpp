#include "train/launch.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>

#include "core/error.h"
#include "core/text.h"

namespace dpsinter::train {
namespace {

int count_in(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr) return 0;
  return static_cast<int>(std::clamp<std::int64_t>(to_integer(value).value_or(0), 0, 1 << 30));
}

std::optional<Launch> find_mpi_launch() {
  // Slurm's come last: mpirun inside a job has those too, and they do not count its ranks.
  for (const auto& [size, rank] :
       {std::pair("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
        std::pair("PMI_SIZE", "PMI_RANK"), std::pair("MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK"),
        std::pair("SLURM_STEP_NUM_TASKS", "SLURM_PROCID")}) {
    if (count_in(size) == 1) return std::nullopt;
    if (count_in(size) > 1) return Launch{size, count_in(rank), count_in(size)};
  }
  for (const char* rank : {"PMIX_RANK", "PMI_RANK", "PMI_ID", "ALPS_APP_PE", "PALS_RANKID"}) {
    if (std::getenv(rank) != nullptr) return Launch{rank, count_in(rank), 0};
  }
  return std::nullopt;
}

// A launcher of DeePMD-kit's back ends, and the variable in which it counts its processes.
struct OtherLauncher {
  const char* name;
  const char* size;
};

constexpr std::array other_launchers = {
    OtherLauncher{"torchrun", "WORLD_SIZE"}, OtherLauncher{"horovodrun", "HOROVOD_SIZE"},
    OtherLauncher{"paddle.distributed.launch", "PADDLE_TRAINERS_NUM"}};

// Zero if it is not known.
pid_t parent_of(pid_t process) {
  std::ifstream status(fmt::format("/proc/{}/status", process));
  for (std::string word; status >> word;) {
    if (word == "PPid:" && status >> process) return process;
  }
  return 0;
}

}  // namespace

std::optional<Launch> find_launch() {
  std::optional<Launch> launch = find_mpi_launch();
  for (const OtherLauncher& other : other_launchers) {
    // A script may set the variable under mpirun, and horovodrun may itself call mpirun.
    const int size = count_in(other.size);
    if (size <= 1 || (launch && launch->size == size)) continue;
    fail(
        "{0} is {1}, as under {2}, whose processes cannot train together. Start them with "
        "\"mpirun -np {1} dpsinter train\", or add --no-mpi to train in this process alone",
        other.size, size, other.name);
  }
  return launch;
}

std::filesystem::path find_launcher() {
  constexpr std::array parts_of_names = {"mpi", "hydra", "orte", "prte", "pmi"};
  for (pid_t process = ::getppid(); process > 0; process = parent_of(process)) {
    std::error_code unknown;
    auto program = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", process), unknown);
    const std::string name = program.filename().string();
    const auto is_in_name = [&](const char* part) { return name.find(part) != std::string::npos; };
    if (std::ranges::any_of(parts_of_names, is_in_name)) return program;
  }
  return {};
}

}  // namespace dpsinter::train
