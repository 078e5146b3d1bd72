#include "train/cuda/choose_gpu.h"

#include <algorithm>

#include "core/error.h"
#include "engine/cuda/load.h"
#include "train/summary.h"

namespace dpsinter::train {

int choose_gpu(Communicator& ranks) {
  std::vector<cuda::Gpu> gpus;
  ranks.together([&] { gpus = cuda::visible_gpus(); });
  std::string view = node_name();
  for (const cuda::Gpu& gpu : gpus) view += gpu.id;
  const std::vector<std::string> views = ranks.gather(view);
  const auto own = static_cast<int>(std::count(views.begin(), views.begin() + ranks.rank(), view));
  ranks.together([&] {
    if (const auto sharing = std::ranges::count(views, view); sharing > std::ssize(gpus)) {
      fail(
          "{} ranks on {} see only {} GPU{}, and training needs one for each; start fewer there, "
          "or "
          "widen CUDA_VISIBLE_DEVICES",
          sharing, node_name(), gpus.size(), gpus.size() == 1 ? "" : "s");
    }
  });
  const std::string taken = node_name() + gpus[own].id;
  const std::vector<std::string> all = ranks.gather(taken);
  ranks.together([&] {
    if (std::ranges::count(all, taken) == 1) return;
    fail(
        "two ranks on {} would share a GPU; give them the same CUDA_VISIBLE_DEVICES, or ones "
        "that do not overlap",
        node_name());
  });
  return own;
}

}  // namespace dpsinter::train
