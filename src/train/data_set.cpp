#include "train/data_set.h"

#include <cmath>
#include <numeric>
#include <sstream>

#include "core/error.h"
#include "core/progress.h"
#include "core/random.h"
#include "core/text.h"
#include "systems/read_system.h"

namespace dpsinter::train {
namespace {

using Rule = DataSettings::Rule;

std::vector<std::size_t> batch_sizes(const DataSettings& settings, const DataSet& data) {
  if (settings.batch.size() != 1 && settings.batch.size() != data.systems.size())
    fail("batch_size has {} entries for {} systems", settings.batch.size(), data.systems.size());
  std::vector<std::size_t> sizes;
  for (const System& system : data.systems) {
    const std::size_t number = settings.batch[sizes.size() % settings.batch.size()];
    const std::size_t atoms = std::max<std::size_t>(system.frames[0].size(), 1);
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
    const std::int64_t first = to_integer(words[0]).value_or(-1);
    const std::int64_t end = to_integer(words[1]).value_or(-1);
    const double weight = to_double(words[2]).value_or(-1);
    if (first < 0 || end < first || end > std::ssize(batches) || !(weight >= 0 && weight < 1e100))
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

std::vector<double> probabilities(const DataSettings& settings, const DataSet& data) {
  std::vector<double> batches(data.systems.size());
  for (std::size_t i = 0; i < batches.size(); ++i) {
    const auto frames = static_cast<double>(data.systems[i].frames.size());
    batches[i] =
        data.mixed ? frames : std::max(frames / static_cast<double>(data.batch_sizes[i]), 1.0);
  }
  std::vector<double> weights = settings.sys_probs.empty() ? by_ranges(settings.auto_prob, batches)
                                                           : by_list(settings.sys_probs, batches);
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (total == 0) fail("auto_prob gives no system any weight");
  for (double& weight : weights) weight /= total;
  return weights;
}

}  // namespace

DataSet read_data_set(const DataSettings& settings, const std::string& input) {
  DataSet data{.mixed = settings.rule == Rule::mixed};
  Progress progress("reading systems", settings.systems.size());
  for (const std::string& path : settings.systems) {
    for (const std::string& name : find_systems(path)) {
      System system = read_system(name);
      if (settings.rule != Rule::filter || system.frames[0].size() <= settings.batch[0])
        data.systems.push_back(std::move(system));
    }
    progress.advance();
  }
  with_context(fmt::format("{}: {}", input, settings.path), [&] {
    if (data.systems.empty()) fail("batch_size filters out every system");
    data.batch_sizes = batch_sizes(settings, data);
    data.probabilities = probabilities(settings, data);
  });
  return data;
}

void add_sample(const System& system, std::size_t count, Batch& sample) {
  const std::size_t taken = std::min(count, system.frames.size());
  for (std::size_t i = 0; i < taken; ++i)
    sample.push_back({&system, i * system.frames.size() / taken});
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

Example Sampler::take(std::size_t system) {
  const std::size_t count = data_->systems[system].frames.size();
  const std::uint64_t taken = position_.frames[system]++;
  Order& order = orders_[system];
  if (order.epoch != taken / count) {
    order = {taken / count, std::vector<std::size_t>(count)};
    std::iota(order.frames.begin(), order.frames.end(), 0);
    Random random({seed_, 1, system, taken / count});
    for (std::size_t i = count; i > 1; --i)
      std::swap(order.frames[i - 1], order.frames[random.next() % i]);
  }
  return {&data_->systems[system], order.frames[taken % count]};
}

Batch Sampler::next(std::size_t rank, std::size_t ranks) {
  std::size_t system = draw_system();
  const std::size_t size = data_->batch_sizes[system];
  Batch batch;
  for (std::size_t i = 0; i < size * ranks; ++i) {
    if (data_->mixed && i > 0) system = draw_system();
    const Example example = take(system);
    if (i / size == rank) batch.push_back(example);
  }
  return batch;
}

}  // namespace dpsinter::train
