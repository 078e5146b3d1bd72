// The search with training. Short runs find about how small a student can be, and the rest of the
// time goes to long runs of those near that size.
#include <algorithm>

#include "compress/comparison.h"
#include "compress/retrain.h"
#include "compress/search/trials.h"
#include "core/error.h"
#include "core/log.h"

namespace dpsinter::search {
namespace {

struct Shape {
  std::size_t rank, axes, neurons;
};

// Each can do about all that those before it can.
constexpr auto student_shapes = std::to_array<Shape>({{4, 2, 16},
                                                      {8, 4, 16},
                                                      {8, 4, 32},
                                                      {12, 6, 32},
                                                      {16, 8, 32},
                                                      {16, 8, 48},
                                                      {16, 12, 64},
                                                      {16, 16, 80},
                                                      {24, 12, 64},
                                                      {24, 12, 96},
                                                      {32, 12, 96},
                                                      {32, 12, 128},
                                                      {48, 12, 128},
                                                      {48, 16, 192}});
constexpr double pilot_fraction = 0.03;  // Of the time.
// A long run leaves about 0.7 of the error that a short one does.
constexpr double promising_share = 1.45;
// A run of this many steps shows how long one step takes.
constexpr std::size_t pacing_steps = 200;
constexpr std::size_t most_sampled_atoms = 1'500'000;

// A wide descriptor starts close, and each step moves its many whitened inputs at once. The rate
// that suits the smallest students would leave it worse than it began.
double student_rate(const Model& student) {
  const double narrowness = std::min(80 / static_cast<double>(student.descriptor_size()), 1.0);
  return std::max(1e-3 * narrowness * narrowness, 3e-5);
}

class Students {
 public:
  Students(Trials& trials, const train::Lessons& lessons) : trials_(trials), lessons_(lessons) {}

  void run() {
    make_students();
    if (students_.empty()) log_info("no student would be faster, so none is trained");
    const double pilot = pilot_fraction * trials_.seconds_left();
    std::size_t known = students_.size();  // The smallest that is known to fit.
    std::size_t next = 0;
    for (std::size_t high = students_.size(); next < high;) {
      const std::size_t middle = (next + high) / 2;
      const Candidate* candidate = try_student(middle, pilot);
      if (fits(candidate)) known = middle;
      if (candidate != nullptr && candidate->share < promising_share) {
        high = middle;
      } else {
        next = middle + 1;
      }
    }
    for (std::size_t least = 0; least < known && trials_.seconds_left() > 4 * pilot;) {
      next = std::clamp(next, least, known - 1);
      if (fits(try_student(next, 0.45 * trials_.seconds_left()))) {
        known = next;
      } else {
        least = next + 1;
      }
    }
  }

 private:
  void make_students() {
    std::vector<Model> reduced;  // All first, since they share their statistics.
    reduced.reserve(student_shapes.size());
    for (const Shape& shape : student_shapes) {
      reduced.push_back(trials_.workshop().then(
          trials_.base(), {{"name", "radial_rank"}, {"rank", shape.rank}, {"axes", shape.axes}}));
    }
    const double tolerance = std::clamp(trials_.setup().budget.force / 3, 1e-5, 1e-2);
    for (std::size_t i = 0; i < reduced.size(); ++i) {
      Model model =
          trials_.workshop().then(trials_.workshop().tabulated(std::move(reduced[i]), 8, tolerance),
                                  {{"name", "prune"}, {"neurons", student_shapes[i].neurons}});
      if (trials_.time(model) > 0.97 * trials_.best()->seconds) continue;
      if (students_.empty() || model.blocks != students_.back().blocks ||
          model.head().nets != students_.back().head().nets)
        students_.push_back(trials_.workshop().then(std::move(model), "distil"));
    }
  }

  // `on_step` is called before each step.
  Model trained(const Model& student, std::size_t steps,
                const std::function<void()>& on_step = {}) {
    const double rate = student_rate(student);
    const auto poll = [&] {
      trials_.poll();
      if (on_step) on_step();
      return false;
    };
    return retrain(student, lessons_, {.terms = distillation_terms(), .distils = true}, {},
                   {.steps = steps, .start_lr = rate, .stop_lr = rate / 1000},
                   trials_.setup().threads, {.gpu = trials_.setup().gpu, .should_stop = poll})
        .model;
  }

  std::size_t steps_in(double seconds, const Model& student) {
    std::optional<double> start;
    trained(student, pacing_steps, [&] { start = start.value_or(trials_.seconds_left()); });
    const double pace = (start.value() - trials_.seconds_left()) / pacing_steps;
    return static_cast<std::size_t>(std::max(seconds / pace, 1.0));
  }

  // Trains the student for about this long. Returns null if it diverged.
  const Candidate* try_student(std::size_t student, double seconds) {
    try {
      const std::size_t steps = steps_in(seconds, students_[student]);
      log_info("training a student for {} steps", steps);
      return &trials_.judge(trained(students_[student], steps));
    } catch (const Error& error) {
      log_info("that student is dropped: {}", error.what());
      return nullptr;
    }
  }

  bool fits(const Candidate* candidate) {
    if (candidate == nullptr || !candidate->within(1)) return false;
    trials_.settle();
    return candidate->verdict == "passed" ||
           (candidate->verdict.empty() && candidate->within(trials_.allowance()));
  }

  Trials& trials_;
  const train::Lessons& lessons_;
  std::vector<Model> students_;  // From the fastest up.
};

}  // namespace

void search_students(Trials& trials, const Sampling& sampling) {
  if (trials.best() == nullptr) return;
  const Systems& learning = trials.learning();
  // More frames than a student can learn by heart, from a tenth of the time at most.
  const auto evaluator = quiet_evaluator(trials.best()->model, {.threads = trials.setup().threads});
  Sampling quick = sampling;
  quick.field = field_of(*evaluator);
  quick.poll = [&] { trials.poll(); };
  const double affordable = 0.08 * trials.seconds_left() / (40 * trials.best()->seconds);
  const auto atoms =
      static_cast<std::size_t>(std::clamp<double>(affordable, 1, most_sampled_atoms));
  Systems systems = thinned(learning, most_sampled_atoms);
  System squeezed;
  try {
    systems.push_back(quick.sample(learning, 3 * atoms / 4, 4));
    systems.push_back(borderline_copies(systems.back(), atoms / 4));
    squeezed = quick.squeeze(learning, atoms / 4);
  } catch (const Error& error) {
    log_warning("training has only the given frames: {}", error.what());
  }
  log_info("training on {} frames, with the original's labels", count_frames(systems));
  train::LabelSource* teacher = trials.calibration().teacher();
  label_for_training(systems, trials.base(), teacher);
  const train::Lessons lessons(systems, trials.base(), teacher, std::move(squeezed));
  Students(trials, lessons).run();
}

}  // namespace dpsinter::search
