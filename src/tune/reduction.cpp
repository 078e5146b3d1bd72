#include "tune/reduction.h"

#include <algorithm>
#include <set>

#include "compress/comparison.h"
#include "compress/guard_fitter.h"
#include "compress/search/ladders.h"
#include "core/error.h"
#include "core/log.h"
#include "formats/json.h"
#include "model/select_types.h"
#include "train/bias.h"
#include "tune/work.h"

namespace dpsinter::tune {
namespace {

// The reductions learn from so many centres, and the guard from so many.
constexpr std::size_t learning_centres = 2500;
constexpr std::size_t guard_centres = 8000;
// Candidates are measured on this many samples, and only the best of them on all.
constexpr std::size_t steering_samples = 4;
// A search aims for this share of the budget, which leaves room for the run to move on.
// Each failed check takes the aim down by the factor, as far as the least.
constexpr double first_aim = 0.5;
constexpr double aim_factor = 0.75;
constexpr double least_aim = 0.2;
// A guard is taken only if the model then uses no more than `most_used` of the budget on every
// sample. The widest of its reaches is tried first.
struct Acceptance {
  double most_used;
  std::array<double, 3> reaches;
};
constexpr Acceptance after_search = {0.65, {1.15, 1.0, 0.85}};
// A guard that is only fitted again lets in atoms from which the reduced part has not learnt.
constexpr Acceptance after_refit = {0.55, {1.0, 0.92, 0.85}};
// On frames at the edge of the guard's region, errors may take this many budgets.
constexpr double borderline_share = 1;
// A candidate with a few large errors is apt to have larger ones at other steps. So the largest
// error steers too, at this many times the budget.
constexpr double steering_allowance = 25;
// The descriptor may take the first share of the aim, and with the pruning of neurons the second.
constexpr double descriptor_share = 0.65;
constexpr double pruning_share = 0.75;
// A model that takes the whole budget counts as so much more work, because the run will have to
// tune again sooner.
constexpr double price_of_error = 0.3;
// Layers of low rank give rare errors of a hundred budgets on atoms just inside the guard, as when
// molybdenum begins to melt. They are taken only where they save more than this factor.
constexpr double price_of_low_rank = 1.3;
constexpr std::size_t finalists = 4;
constexpr double least_worthwhile_gain = 1.2;

double price_of(const Model& model, double work, double share) {
  const bool has_low_rank = std::ranges::count(model.history, "low_rank", &Step::algorithm) > 0;
  return work * (1 + price_of_error * share) * (has_low_rank ? price_of_low_rank : 1);
}

// A run that heats up or breaks apart meets closer pairs and barer atoms than its samples have.
struct Disturbance {
  double rattle;  // In Å.
  double stretch;
  double removed;  // This share of the atoms is taken out.

  Frame applied_to(const Frame& frame) const {
    Frame copy = disturbed(frame, rattle, stretch, 1);
    Random random({frame.size()});
    for (int& type : copy.types) type = random.uniform() < removed ? virtual_type : type;
    return copy.centre_count() > 0 ? copy : frame;
  }
};
constexpr auto disturbances =
    std::to_array<Disturbance>({{0.05, 1, 0}, {0.02, 0.98, 0}, {0.02, 1.02, 0.02}});
// The reductions also learn from these, so that they still hold a little beyond the guard's region.
constexpr auto lessons_ahead = std::to_array<Disturbance>({{0.12, 1, 0}, {0.08, 1.03, 0.04}});
constexpr std::size_t centres_ahead = 300;

// The samples, with only the types that are centres in some of them.
class Material {
 public:
  explicit Material(const Task& task) : task_(task), samples_(task.store->samples()) {
    find_types();
    original_ = std::make_shared<const Model>(narrowed(*task.original));
    evaluator_ = quiet_evaluator(original_, {.threads = task.threads});
    for (Sample& sample : samples_) renumber(sample);
    for (const Disturbance& disturbance : disturbances) {
      Sample& copy = borderline_.emplace_back(samples_.back());
      copy.frame = disturbance.applied_to(copy.frame);
      copy.frame.labels = as_labels(evaluator_->compute(copy.frame));
    }
  }

  const std::vector<std::size_t>& types() const { return types_; }
  const Model& original() const { return *original_; }
  double work_of(const Model& model) const {
    return atom_work(model, samples_.back().neighbors, original_->precision());
  }

  // The model must have no guard.
  Model narrowed(const Model& model) const {
    Model part = select_types(model, types_);
    copy_tables(model, types_, part);
    return part;
  }

  // Returns each sample with only some of its centres, which are about `total` in all.
  Systems thinned_centres(std::size_t total) const {
    System system{"the run's samples", original_->type_map};
    Random random({total, samples_.size()});
    for (const Sample& sample : samples_)
      system.frames.push_back(thinned_frame(sample, total / samples_.size(), random));
    return {system};
  }

  Systems learning_frames() const {
    Systems systems = thinned_centres(learning_centres);
    Random random({samples_.size()});
    for (const Disturbance& disturbance : lessons_ahead) {
      Sample copy = samples_.back();
      copy.frame = disturbance.applied_to(copy.frame);
      systems[0].frames.push_back(thinned_frame(copy, centres_ahead, random));
    }
    return systems;
  }

  // Refits the model's bias, and returns its largest share of the budget on the steering samples.
  double steer(Model& model) const {
    const auto evaluator = evaluator_for(model);
    const std::vector<std::size_t> chosen = task_.store->varied(steering_samples);
    std::vector<Result> results;
    std::vector<ErrorSum> by_type(model.ntypes);
    for (const std::size_t index : chosen) {
      const Frame& frame = samples_[index].frame;
      const Result& result = results.emplace_back(evaluator->compute(frame));
      for (std::size_t atom = 0; atom < frame.size(); ++atom) {
        if (!frame.is_centre(atom)) continue;
        by_type[frame.types[atom]].add(result.atomic_energy[atom] -
                                       frame.labels.atomic_energy[atom]);
      }
    }
    std::vector<SampleErrors> errors;
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      const Frame& frame = samples_[chosen[i]].frame;
      for (std::size_t atom = 0; atom < frame.size(); ++atom) {
        if (frame.is_centre(atom)) results[i].energy -= by_type[frame.types[atom]].mean();
      }
      errors.push_back(errors_on(samples_[chosen[i]], results[i]));
    }
    const double newest = errors[0].energy;
    std::vector<double> bias = train::energy_bias(model);
    for (std::size_t type = 0; type < bias.size(); ++type)
      bias[type] -= by_type[type].mean() + newest;
    train::set_energy_bias(model, bias);
    double share = 0;
    for (SampleErrors& one : errors) {
      one.energy -= newest;
      share = std::max({share, one.budget_used(task_.budget),
                        one.largest / (steering_allowance * task_.budget.force)});
    }
    return share;
  }

  // Returns the model with the widest guard that passes, and with all the original's types.
  std::optional<Model> guarded(const Model& reduced, const Acceptance& acceptance) const {
    const Systems familiar = thinned_centres(guard_centres);
    Calibration calibration(familiar, nullptr, task_.threads);
    const Model fitted = GuardFitter(calibration, original_, task_.threads).guard(reduced);
    for (const double reach : acceptance.reaches) {
      Model model = with_reach(fitted, reach);
      const auto evaluator = evaluator_for(model);
      if (!within(*evaluator, borderline_, borderline_share) ||
          !within(*evaluator, samples_, acceptance.most_used))
        continue;
      model.history.push_back(
          {"tune", formats::to_text({{"max_force_error", task_.budget.force}})});
      return restore_types(std::move(model), types_, task_.original);
    }
    return std::nullopt;
  }

 private:
  void find_types() {
    std::set<std::size_t> found;
    for (const Sample& sample : samples_) {
      for (std::size_t atom = 0; atom < sample.frame.size(); ++atom) {
        if (sample.frame.is_centre(atom)) found.insert(sample.frame.types[atom]);
      }
    }
    types_.assign(found.begin(), found.end());
  }

  // A ghost of a type that is nowhere a centre is taken out.
  void renumber(Sample& sample) const {
    for (int& type : sample.frame.types) {
      const auto found = std::ranges::find(types_, type);
      type = found == types_.end() ? virtual_type : static_cast<int>(found - types_.begin());
    }
    if (sample.frame.real_atoms() < sample.frame.size())
      sample.frame.labels = as_labels(evaluator_->compute(sample.frame));
  }

  // Notable atoms are the reason to learn, and a rare element needs its share too. So the centres
  // are drawn from each type by itself, and up to a third of them are notable ones.
  static Frame thinned_frame(const Sample& sample, std::size_t wanted, Random& random) {
    std::map<std::pair<int, bool>, std::vector<std::size_t>> groups;
    for (std::size_t atom = 0; atom < sample.frame.size(); ++atom) {
      if (sample.frame.is_centre(atom))
        groups[{sample.frame.types[atom], sample.notable[atom]}].push_back(atom);
    }
    Frame frame = sample.frame;
    frame.labels = {};
    frame.ghosts.assign(frame.size(), true);
    const std::size_t centres = sample.frame.centre_count();
    for (auto& [kind, atoms] : groups) {
      const std::size_t count =
          std::max(wanted * atoms.size() / centres, 2 * wanted / (3 * groups.size()) + 1);
      for (std::size_t i = 0; i < std::min(count, atoms.size()); ++i) {
        std::swap(atoms[i], atoms[i + random.next() % (atoms.size() - i)]);
        frame.ghosts[atoms[i]] = false;
      }
    }
    return frame;
  }

  std::unique_ptr<Evaluator> evaluator_for(const Model& model) const {
    return quiet_evaluator(std::make_shared<const Model>(model), {.threads = task_.threads});
  }

  bool within(Evaluator& evaluator, const std::vector<Sample>& samples, double share) const {
    return std::ranges::all_of(samples, [&](const Sample& sample) {
      return errors_on(sample, evaluator.compute(sample.frame)).budget_used(task_.budget) <= share;
    });
  }

  const Task& task_;
  std::vector<Sample> samples_;
  std::vector<std::size_t> types_;
  std::shared_ptr<const Model> original_;
  std::unique_ptr<Evaluator> evaluator_;
  // These are disturbed copies of the newest sample, which test the edge of a guard.
  std::vector<Sample> borderline_;
};

}  // namespace

std::optional<Model> search_reduction(const Task& task) {
  const Material material(task);
  const Systems learning = material.learning_frames();
  Calibration calibration(learning, nullptr, task.threads, {}, Calibration::Use::guarded);
  const double most_work = material.work_of(material.original()) / least_worthwhile_gain;
  const double aim = std::max(first_aim * std::pow(aim_factor, task.failed_checks), least_aim);
  std::map<double, Model> best;
  const auto fits = [&](Model model, double allowed) {
    const double share = material.steer(model);
    const double work = material.work_of(model);
    log_debug("{}: work {:.0f}, {:.2f} of the budget", search::summary_of(model), work, share);
    if (share <= aim && work <= most_work) best.emplace(price_of(model, work, share), model);
    if (best.size() > finalists) best.erase(std::prev(best.end()));
    return share <= allowed * aim;
  };
  search::climb_ladders({.base = &material.original(),
                         .calibration = &calibration,
                         .tables = {.precision = task.original->precision()},
                         .threads = task.threads},
                        task.budget.force, {descriptor_share, {pruning_share}}, fits);
  for (auto& [price, model] : best) {
    model.history.push_back({"refit_bias", "{}"});
    if (std::optional<Model> guarded = material.guarded(model, after_search)) return guarded;
  }
  return std::nullopt;
}

std::optional<Model> refit_guard(const Task& task, const Model& guarded) {
  const Material material(task);
  Model reduced = guarded;
  const Guard guard = std::exchange(reduced.guard, std::nullopt).value();
  if (!std::ranges::all_of(material.types(),
                           [&](std::size_t type) { return guard.regions[type].known(); }))
    return std::nullopt;
  reduced = material.narrowed(reduced);
  std::erase_if(reduced.history, [](const Step& step) {
    return step.algorithm == "guard" || step.algorithm == "tune" || step.algorithm == "search" ||
           step.algorithm == "save";
  });
  if (material.steer(reduced) > after_refit.most_used) return std::nullopt;
  return material.guarded(reduced, after_refit);
}

// Measuring what matters in a model costs several of its steps, on each learning centre. About 25
// candidates follow, which take a third of the original's work on average.
double search_work(const Model& original, double atoms, double neighbors) {
  constexpr double learning_steps = 60;
  constexpr double candidates = 25;
  constexpr double algebra_per_candidate = 4e7;
  const double work = atom_work(original, neighbors, DType::float32);
  return learning_steps * (learning_centres + lessons_ahead.size() * centres_ahead) * work +
         candidates *
             (steering_samples * atoms * work / 3 + setup_work(original) + algebra_per_candidate);
}

// The original runs on the borderline copies, and on some of their atoms for each reach.
double refit_work(const Model& guarded, double atoms, double neighbors) {
  constexpr double original_passes = 7;
  constexpr double per_guard_centre = 1e4;
  const Model& original = *guarded.guard.value().original;
  return original_passes * atoms * atom_work(original, neighbors, DType::float32) +
         (steering_samples + SampleStore::capacity) * atoms *
             atom_work(guarded, neighbors, DType::float32) +
         guard_centres * per_guard_centre + 6 * setup_work(original);
}

std::optional<double> recorded_budget(const Model& model) {
  std::optional<double> budget;
  for (const Step& step : model.history) {
    if (step.algorithm != "search" && step.algorithm != "tune") continue;
    budget = formats::with_json_errors("its history", [&] {
      return formats::parse_json(step.config).at("max_force_error").get<double>();
    });
  }
  return budget;
}

}  // namespace dpsinter::tune
