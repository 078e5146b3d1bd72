#include "train/communicator.h"

#include <algorithm>
#include <cstdlib>

#include "core/error.h"
#include "core/text.h"

namespace dpsinter::train {

std::vector<std::string> Communicator::gather(const std::string& text) {
  std::vector<std::string> texts(size(), text);
  for (int root = 0; root < size(); ++root) broadcast(texts[root], root);
  return texts;
}

void Communicator::together(const std::function<void()>& work) {
  if (size() == 1) return work();
  std::string message;
  try {
    work();
  } catch (const std::bad_alloc&) {
    message = "out of memory";
  } catch (const std::exception& error) {
    message = error.what();
  }
  std::vector<float> failed(size());
  failed[rank()] = message.empty() ? 0 : 1;
  sum(failed);
  const auto first = static_cast<int>(std::ranges::find(failed, 1.0F) - failed.begin());
  if (first == size()) return;
  broadcast(message, first);
  failed_together_ = true;
  fail("{}{}", first == 0 ? "" : fmt::format("rank {}: ", first), message);
}

std::optional<Launch> find_launch() {
  const auto number = [](const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? 0
                            : std::clamp<std::int64_t>(to_integer(value).value_or(0), 0, 1 << 30);
  };
  // Slurm's come last: mpirun inside a job has those too, and they do not count its ranks.
  for (const auto& [size, rank] :
       {std::pair("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
        std::pair("PMI_SIZE", "PMI_RANK"), std::pair("MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK"),
        std::pair("SLURM_STEP_NUM_TASKS", "SLURM_PROCID")}) {
    if (number(size) == 1) return std::nullopt;
    if (number(size) > 1)
      return Launch{size, static_cast<int>(number(rank)), static_cast<int>(number(size))};
  }
  for (const char* rank : {"PMIX_RANK", "PMI_RANK", "PMI_ID", "ALPS_APP_PE", "PALS_RANKID"}) {
    if (std::getenv(rank) != nullptr) return Launch{rank, static_cast<int>(number(rank)), 0};
  }
  return std::nullopt;
}

}  // namespace dpsinter::train
