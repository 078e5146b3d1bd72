#include "train/task_group.h"

#include <fmt/ranges.h>

#include <numeric>

#include "core/error.h"
#include "core/log.h"
#include "core/random.h"
#include "core/text.h"
#include "train/statistics.h"

namespace dpsinter::train {
namespace {

// Streams 0 to 3 of a seed order the data and draw weights.
constexpr std::uint64_t task_stream = 17;

bool has_room_of(const Model& model, const Model& other) {
  for (std::size_t b = 0; b < model.blocks.size(); ++b) {
    if (!std::ranges::equal(model.blocks[b].sel, other.blocks[b].sel, std::greater_equal()))
      return false;
  }
  return true;
}

}  // namespace

TaskGroup::TaskGroup(const Job& job, Communicator& ranks, int threads)
    : job_(job), threads_(threads) {
  const std::vector<Settings> all =
      job.settings.tasks.empty() ? std::vector{job.settings} : job.settings.tasks;
  for (const Settings& settings : all) {
    for (const auto& [prefix, key] : {std::pair("descriptor.", settings.descriptor_key),
                                      std::pair("fitting.", settings.fitting_key)}) {
      if (key.empty()) continue;
      Part& part = parts_.try_emplace(prefix + key, Part{prefix, {}, std::vector<bool>(all.size())})
                       .first->second;
      part.tasks.push_back(tasks_.size());
    }
    tasks_.emplace_back(job, settings, ranks, threads, job.data_memory / all.size());
  }
  set_length();
}

// With epochs, each task gets the steps that its own take. Otherwise the default weight of a task
// is the number of its systems, as in DeePMD-kit.
void TaskGroup::set_length() {
  double total = 0;
  for (const Task& task : tasks_) {
    const Settings& own = task.settings();
    const auto usual =
        static_cast<double>(own.epochs ? own.steps : task.data().training.systems.size());
    if (own.task_weight == 0.0)
      log_warning("training.model_prob gives the head {} no steps", own.branch.name);
    cumulative_weights_.push_back(total += own.task_weight.value_or(usual));
  }
  if (tasks_.size() == 1) return;
  with_context(job_.settings.file, [&] {
    if (total == 0) fail("training.model_prob gives no head any weight");
    double steps = 0;
    for (const Task& task : tasks_) steps += static_cast<double>(task.settings().steps);
    for (Task& task : tasks_) {
      if (task.settings().epochs) set_steps(task.settings(), steps);
    }
  });
}

std::vector<Checkpoint> TaskGroup::first_states(std::uint64_t seed) {
  std::vector<Checkpoint> states;
  for (Task& task : tasks_) states.push_back(task.first_state(seed + states.size()));
  if (job_.start.way == Start::Way::restart || parts_.empty()) return states;
  for (const auto& [key, part] : parts_) {
    for (const std::size_t task : part.tasks) {
      if (states[task].model.type_map != states[part.tasks[0]].model.type_map)
        fail("{}: heads that share a part must have the same type_map", job_.settings.file);
    }
    part.prefix == "descriptor." ? share_descriptor(part, states) : share_fitting(part, states);
  }
  for (std::size_t task = 0; task < tasks_.size() && job_.start.way != Start::Way::weights;
       ++task) {
    refit_bias(states[task].model, tasks_[task].settings(), tasks_[task].data().training,
               /*keep_atom_ener=*/true, threads_);
  }
  return states;
}

// An automatic `sel` depends on the data, so the task with the most slots gives the descriptor.
void TaskGroup::share_descriptor(const Part& part, std::vector<Checkpoint>& states) {
  const auto giver = std::ranges::find_if(part.tasks, [&](std::size_t one) {
    return std::ranges::all_of(part.tasks, [&](std::size_t other) {
      const Model& model = states[one].model;
      return model.blocks.size() == states[other].model.blocks.size() &&
             has_room_of(model, states[other].model) &&
             model.descriptor_size() == states[other].model.descriptor_size();
    });
  });
  const Settings& settings = tasks_[part.tasks[0]].settings();
  if (giver == part.tasks.end()) {
    fail("{}: the heads that share {} need different descriptors; give its sel in numbers",
         settings.file, quote(settings.descriptor_key));
  }
  std::vector<Block> blocks = states[*giver].model.blocks;
  if (job_.start.way == Start::Way::scratch) {
    Sample sample;
    for (const std::size_t task : part.tasks) {
      const DataSet& data = tasks_[task].data().training;
      for (std::size_t i = 0; i < data.systems.size(); ++i)
        sample.add(data.systems[i], settings.model.stat_batches * data.batch_sizes[i]);
    }
    for (std::size_t b = 0; b < blocks.size(); ++b)
      fit_statistics(blocks[b], sample, settings.model.descriptors[b].zero_mean);
  }
  for (const std::size_t task : part.tasks) {
    if (tasks_[task].settings().model.hidden_pairs != settings.model.hidden_pairs)
      fail("{}: heads that share a descriptor must have the same pair_exclude_types",
           settings.file);
    states[task].model.blocks = blocks;
  }
}

void TaskGroup::share_fitting(const Part& part, std::vector<Checkpoint>& states) const {
  const Model& first = states[part.tasks[0]].model;
  std::map<std::string, Array> arrays;
  for_each_array(first,
                 [&](const std::string& name, Role, const Array& array) { arrays[name] = array; });
  for (const std::size_t task : part.tasks) {
    Model& model = states[task].model;
    for_each_array(model, [&](const std::string& name, Role, Array& array) {
      if (!is_shared(part, name)) return;
      if (arrays[name].shape != array.shape)
        fail("{}: heads that share a fitting_net need descriptors of one size", job_.settings.file);
      array = arrays[name];
    });
    model.fparam = first.fparam;
    model.aparam = first.aparam;
  }
}

// A case embedding is a constant input, and so the same as a first bias for each task.
bool TaskGroup::is_shared(const Part& part, const std::string& name) const {
  const bool has_cases = tasks_[part.tasks[0]].settings().model.fitting.has_cases;
  return name.starts_with(part.prefix) &&
         !(has_cases && part.prefix == "fitting." && name.ends_with(".layer.0.bias"));
}

std::size_t TaskGroup::choose(std::uint64_t seed, std::size_t step) const {
  const double point =
      (1 - Random({seed, task_stream, step}).uniform()) * cumulative_weights_.back();
  return std::ranges::lower_bound(cumulative_weights_, point) - cumulative_weights_.begin();
}

void TaskGroup::refresh(std::size_t task) {
  Learner& learner = tasks_[task].loop().learner();
  for (auto& [key, part] : parts_) {
    if (!part.stale[task]) continue;
    part.stale[task] = false;
    const Learner& newest = tasks_[part.newest].loop().learner();
    for (const std::string& name : learner.names()) {
      if (!is_shared(part, name)) continue;
      for (const Slot slot : {Slot::weight, Slot::first_moment, Slot::second_moment})
        learner.write(slot, name, newest.read(slot, name).values);
    }
  }
}

bool TaskGroup::advance(std::size_t task, std::size_t step) {
  refresh(task);
  tasks_[task].loop().set_step(step);
  if (!tasks_[task].loop().advance()) return false;
  for (auto& [key, part] : parts_) {
    if (std::ranges::count(part.tasks, task) == 0) continue;
    part.newest = task;
    for (const std::size_t other : part.tasks) part.stale[other] = other != task;
  }
  // The average forgets at every step of the run, so that a rare head does not keep its start.
  for (std::size_t other = 0; other < tasks_.size(); ++other) {
    if (other == task || !tasks_[other].loop().keeps_average()) continue;
    refresh(other);
    tasks_[other].loop().sit_out();
  }
  return true;
}

void TaskGroup::catch_up(std::size_t step) {
  for (std::size_t task = 0; task < tasks_.size(); ++task) {
    refresh(task);
    tasks_[task].loop().set_step(step);
  }
}

}  // namespace dpsinter::train
