#include "train/data_set.h"

#include <cmath>
#include <numeric>
#include <sstream>

#include "core/error.h"
#include "core/log.h"
#include "core/progress.h"
#include "core/random.h"
#include "core/text.h"
#include "systems/io/lmdb.h"
#include "systems/read_system.h"
#include "train/select_data.h"

namespace dpsinter::train {
namespace {

using Rule = DataSettings::Rule;

// The excerpts of all systems have about this many atoms together.
constexpr double excerpt_atoms = 1e6;

std::vector<std::size_t> batch_sizes(const DataSettings& settings, const DataSet& data) {
  if (settings.batch.size() != 1 && settings.batch.size() != data.systems.size())
    fail("batch_size has {} entries for {} systems", settings.batch.size(), data.systems.size());
  std::vector<std::size_t> sizes;
  for (const DataSystem& system : data.systems) {
    const std::size_t number = settings.batch[sizes.size() % settings.batch.size()];
    const std::size_t atoms = std::max<std::size_t>(system.atoms(), 1);
    if (settings.rule == Rule::frames || settings.rule == Rule::mixed) {
      sizes.push_back(number);
    } else {
      const std::size_t rounding = settings.rule == Rule::at_least ? atoms - 1 : 0;
      sizes.push_back(std::max<std::size_t>((number + rounding) / atoms, 1));
    }
  }
  return sizes;
}

// "prob_sys_size; 0:2:0.2; 2:5:0.8" gives each range of systems a weight, shared out by size.
std::vector<double> by_ranges(const std::string& rule, const std::vector<double>& batches) {
  std::istringstream parts(rule);
  std::string part;
  std::getline(parts, part, ';');
  if (trim(part) == "prob_uniform") return std::vector<double>(batches.size(), 1);
  if (trim(part) != "prob_sys_size")
    fail("auto_prob is {}, expected prob_uniform or prob_sys_size", quote(rule));
  std::vector<double> weights(batches.size());
  bool ranged = false;
  while (std::getline(parts, part, ';')) {
    if (trim(part).empty()) continue;
    std::string spaced = part;
    std::ranges::replace(spaced, ':', ' ');
    std::vector<std::string_view> words = split_words(spaced);
    words.resize(words.size() == 3 ? 3 : 0);
    words.resize(3);
    const std::optional<std::int64_t> from = to_integer(words[0]);
    const std::optional<std::int64_t> to = to_integer(words[1]);
    const double weight = to_double(words[2]).value_or(-1);
    // As in a slice of Python's, an index may count from the end or lie past it.
    const auto place = [&](std::int64_t index) {
      const std::int64_t count = std::ssize(batches);
      return std::clamp<std::int64_t>(index < 0 ? index + count : index, 0, count);
    };
    const std::int64_t first = place(from.value_or(0));
    const std::int64_t end = place(to.value_or(0));
    if (!from || !to || end < first || !(weight >= 0 && weight < 1e100))
      fail("auto_prob has {}, expected FIRST:END:WEIGHT within {} systems", quote(part),
           batches.size());
    const double total = std::accumulate(batches.begin() + first, batches.begin() + end, 0.0);
    for (std::int64_t i = first; i < end; ++i) weights[i] = weight * batches[i] / total;
    ranged = true;
  }
  return ranged ? weights : batches;
}

// The systems with a negative entry share what the others leave, by size.
std::vector<double> by_list(std::vector<double> given, const std::vector<double>& batches) {
  if (given.size() != batches.size())
    fail("sys_probs has {} entries for {} systems", given.size(), batches.size());
  double left = 1;
  double open = 0;
  for (std::size_t i = 0; i < given.size(); ++i) {
    left -= std::max(given[i], 0.0);
    open += given[i] < 0 ? batches[i] : 0;
  }
  if (left < -1e-5 || (open == 0 && left > 1e-5)) fail("sys_probs add up to {:g}, not 1", 1 - left);
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i] < 0) given[i] = std::max(left, 0.0) * batches[i] / open;
  }
  return given;
}

// The batches in each system, counted as the back end counts them. PyTorch's shares the frames out
// among the ranks and keeps a last, short batch. TensorFlow's takes whole batches from each set.
std::vector<double> batch_counts(const DataSet& data, Backend backend, std::size_t ranks) {
  std::vector<double> counts;
  for (std::size_t i = 0; i < data.systems.size(); ++i) {
    const std::size_t size = data.batch_sizes[i];
    const std::size_t frames = data.systems[i].size();
    const std::vector<std::size_t> sets = data.systems[i].set_sizes();
    std::size_t count = 0;
    if (backend == Backend::pytorch) {
      count = (frames + size * ranks - 1) / (size * ranks);
    } else if (sets.empty()) {
      count = frames / size;
    } else {
      for (const std::size_t set : sets) count += std::max<std::size_t>(set / size, 1);
    }
    counts.push_back(static_cast<double>(std::max<std::size_t>(count, 1)));
  }
  return counts;
}

std::vector<double> given_weights(const DataSettings& settings, const std::vector<double>& sizes) {
  return settings.sys_probs.empty() ? by_ranges(settings.auto_prob, sizes)
                                    : by_list(settings.sys_probs, sizes);
}

// In an LMDB set the input's numbers are those of the systems that the frames came from, and its
// weights are shares of the frames, not of the batches. `sources` has that number for each group.
std::vector<double> weights_of_groups(const DataSettings& settings, const DataSet& data,
                                      const std::vector<std::size_t>& sources) {
  // A system with no frames must not leave a range with nothing to divide its weight by.
  std::vector<double> frames(std::max(std::ranges::max(sources) + 1, settings.sys_probs.size()),
                             1e-100);
  for (std::size_t i = 0; i < sources.size(); ++i)
    frames[sources[i]] += static_cast<double>(data.systems[i].size());
  const std::vector<double> of_source = given_weights(settings, frames);
  std::vector<double> weights;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    weights.push_back(of_source[sources[i]] * static_cast<double>(data.systems[i].size()) /
                      frames[sources[i]] / static_cast<double>(data.batch_sizes[i]));
  }
  return weights;
}

std::vector<double> probabilities(std::vector<double> weights, const DataSet& data) {
  if (std::ranges::max(weights) == 0) fail("auto_prob gives no system any weight");
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (data.systems[i].pass().empty()) weights[i] = 0;
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (total == 0) fail("numb_copy or min_pair_dist leaves no frame to train on");
  for (double& weight : weights) weight /= total;
  return weights;
}

std::size_t epoch_length(const std::vector<double>& batches, const std::vector<double>& weights) {
  // The weights are normalised once more, as in DeePMD-kit, so that the result rounds as its does.
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  double longest = 0;
  for (std::size_t i = 0; i < batches.size(); ++i) {
    if (weights[i] > 0) longest = std::max(longest, batches[i] / (weights[i] / total));
  }
  return static_cast<std::size_t>(std::ceil(std::min(longest, 0x1p62)));
}

}  // namespace

std::vector<System> DataSet::excerpts() const {
  double atoms = 0;
  for (const DataSystem& system : systems)
    atoms += static_cast<double>(system.size() * system.atoms());
  const double share = excerpt_atoms / std::max(atoms, excerpt_atoms);
  std::vector<System> found;
  found.reserve(systems.size());
  for (const DataSystem& system : systems) {
    const double count = std::ceil(share * static_cast<double>(system.size()));
    found.push_back(system.excerpt(static_cast<std::size_t>(count)));
    if (found.back().frames.empty()) found.pop_back();
  }
  return found;
}

DataSet read_data_set(const DataSettings& settings, const Settings& input, std::size_t ranks,
                      std::size_t& room) {
  DataSet data{.mixed = settings.rule == Rule::mixed};
  const std::string section = fmt::format("{}: {}", input.file, settings.path);
  bool found = false;
  const auto add = [&](DataSystem system) {
    found = true;
    if (settings.rule == Rule::filter && system.atoms() > settings.batch[0]) return false;
    if (settings.least_distance > 0) leave_out_close_frames(system, settings.least_distance);
    data.systems.push_back(std::move(system));
    return true;
  };
  std::vector<std::size_t> sources;
  Progress progress("reading systems", settings.systems.size());
  for (const std::string& path : settings.systems) {
    if (is_lmdb_set(path)) {
      if (settings.systems.size() > 1 || settings.batch.size() > 1)
        fail("{}: the LMDB set {} must be the only system, with one batch_size", section, path);
      const bool by_source = !settings.sys_probs.empty() || settings.auto_prob != "prob_sys_size";
      for (LmdbGroup& group : open_lmdb_groups(path, by_source)) {
        if (add({std::move(group.frames), input.loss, room})) sources.push_back(group.source);
      }
      if (by_source && !sources.empty() && std::ranges::max(sources) == 0) {
        log_warning(
            "{}: the frames of {} have one source, so auto_prob and sys_probs change nothing",
            section, path);
      }
      break;
    }
    for (const std::string& name : find_matching_systems(path, settings.patterns)) {
      std::unique_ptr<StoredSystem> stored = open_stored_system(name);
      add(stored ? DataSystem(std::move(stored), input.loss, room) : DataSystem(read_system(name)));
    }
    progress.advance();
  }
  with_context(section, [&] {
    if (!found) fail("rglob_patterns matches no system");
    if (data.systems.empty()) fail("batch_size filters out every system");
    data.batch_sizes = batch_sizes(settings, data);
    const std::vector<double> batches =
        batch_counts(data, sources.empty() ? input.backend : Backend::pytorch, ranks);
    data.probabilities = probabilities(sources.empty() ? given_weights(settings, batches)
                                                       : weights_of_groups(settings, data, sources),
                                       data);
    data.epoch = epoch_length(batches, data.probabilities);
  });
  return data;
}

Sampler::Sampler(const DataSet& data, std::uint64_t seed, Position position)
    : data_(&data), seed_(seed), position_(std::move(position)), orders_(data.systems.size()) {
  position_.frames.resize(data.systems.size());
  std::partial_sum(data.probabilities.begin(), data.probabilities.end(),
                   std::back_inserter(cumulative_));
}

std::size_t Sampler::draw_system() {
  const double point = (1 - Random({seed_, 0, position_.draws++}).uniform()) * cumulative_.back();
  return std::ranges::lower_bound(cumulative_, point) - cumulative_.begin();
}

std::size_t Sampler::take(std::size_t system) {
  const std::uint64_t taken = position_.frames[system]++;
  Order& order = orders_[system];
  if (!order.epoch) order.frames = data_->systems[system].pass();
  const std::size_t count = order.frames.size();
  if (order.epoch != taken / count) {
    order = {taken / count, data_->systems[system].pass()};
    Random random({seed_, 1, system, taken / count});
    for (std::size_t i = count; i > 1; --i)
      std::swap(order.frames[i - 1], order.frames[random.next() % i]);
  }
  return order.frames[taken % count];
}

Batch Sampler::next(std::size_t rank, std::size_t ranks) {
  std::size_t system = draw_system();
  const std::size_t size = data_->batch_sizes[system];
  Batch batch;
  for (std::size_t i = 0; i < size * ranks; ++i) {
    if (data_->mixed && i > 0) system = draw_system();
    const std::size_t frame = take(system);
    if (i / size == rank) batch.push_back(data_->systems[system].example(frame));
  }
  return batch;
}

}  // namespace dpsinter::train
