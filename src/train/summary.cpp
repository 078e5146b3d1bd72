#include "train/summary.h"

#include <sched.h>
#include <unistd.h>

#include <set>

#include "core/log.h"
#include "core/threads.h"

namespace dpsinter::train {
namespace {

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace

std::string node_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

int threads_of_rank(Communicator& ranks) {
  cpu_set_t allowed{};
  if (::sched_getaffinity(0, sizeof(allowed), &allowed) != 0) CPU_SET(0, &allowed);
  const std::string place =
      node_name() + std::string(reinterpret_cast<const char*>(&allowed), sizeof(allowed));
  const auto sharing = static_cast<int>(std::ranges::count(ranks.gather(place), place));
  int threads = 1;
  ranks.together([&] {
    threads = default_thread_count(sharing == 1 ? 0 : std::max(CPU_COUNT(&allowed) / sharing, 1));
  });
  return threads;
}

void log_ranks(Communicator& ranks, const EngineInfo& device) {
  const std::vector<std::string> nodes = ranks.gather(node_name());
  const std::vector<std::string> devices = ranks.gather(
      !device.device.empty() ? device.device
                             : fmt::format("{} ({}), {}", device.engine, device.instruction_set,
                                           counted(device.threads, "thread")));
  if (ranks.rank() != 0) return log_info("{}, {}", nodes[ranks.rank()], devices[ranks.rank()]);
  log_info("training in {} with {} on {}", name_of(device.precision), counted(nodes.size(), "rank"),
           counted(std::set(nodes.begin(), nodes.end()).size(), "node"));
  for (std::size_t rank = 0; rank < nodes.size(); ++rank)
    log_info("  rank {}: {}, {}", rank, nodes[rank], devices[rank]);
}

void log_data(std::string_view purpose, const DataSet& data) {
  std::size_t frames = 0;
  std::size_t unheld = 0;
  for (const DataSystem& system : data.systems) {
    frames += system.size();
    unheld += system.is_held() ? 0 : system.size();
  }
  log_info("{}: {} in {}", purpose, counted(frames, "frame"),
           counted(data.systems.size(), "system"));
  if (unheld > 0) log_info("  {} will be read from the files as needed", counted(unheld, "frame"));
  for (std::size_t i = 0; i < data.systems.size(); ++i) {
    const DataSystem& system = data.systems[i];
    log_message(data.systems.size() > 20 ? LogLevel::debug : LogLevel::info,
                fmt::format("  {}: {} of {}, batch size {}, probability {:.3g}", system.name(),
                            counted(system.size(), "frame"), counted(system.atoms(), "atom"),
                            data.batch_sizes[i], data.probabilities[i]));
  }
}

void log_weights(const Learner& learner, const Model& model) {
  std::size_t weights = 0;
  for (const std::string& name : learner.names())
    weights += learner.read(Slot::weight, name).size();
  log_info("{} to train{}", counted(weights, "weight"),
           std::ranges::any_of(model.blocks, is_tabulated) ? "; the descriptor's tables stay fixed"
                                                           : "");
}

}  // namespace dpsinter::train
