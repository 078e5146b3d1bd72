#include "compress/search/value_search.h"

#include <algorithm>

#include "compress/algorithms/cast.h"
#include "compress/make_model.h"
#include "compress/search/evidence.h"
#include "compress/search/trials.h"
#include "compress/search/value_check.h"
#include "core/error.h"
#include "core/log.h"
#include "formats/json.h"
#include "measure/conditions.h"

namespace dpsinter::search {
namespace {

using SharedModel = std::shared_ptr<const Model>;

// The frames that steer must leave room for the others, whose errors scatter about theirs.
constexpr double steering_allowance = 0.9;

// These are the checks that a result must pass.
class FinalChecks {
 public:
  FinalChecks(Evaluator& exact, const Inputs& inputs, const FrameSets& frames,
              const Conditions& conditions, double budget)
      : inputs_(inputs),
        budget_(budget),
        given_(exact, named_frames(inputs, frames), budget, false),
        others_(exact, conditions.checked, budget, true) {}

  ValueVerification of(const SharedModel& model) const {
    ValueVerification found{budget_, given_.rms_value(), given_.measure(model, inputs_.threads)};
    std::ranges::copy(others_.measure(model, inputs_.threads), std::back_inserter(found.checks));
    found.summary = summary_of(*model);
    found.recipe = recipe_between(*inputs_.model, *model);
    return found;
  }

 private:
  static Systems named_frames(const Inputs& inputs, const FrameSets& frames) {
    Systems all = frames_to_check(inputs.systems, frames);
    for (System& system : all) {
      if (is_sampled(system)) system.name = "slightly rattled";
    }
    return all;
  }

  const Inputs& inputs_;
  double budget_;
  ValueChecker given_;
  ValueChecker others_;
};

std::unique_ptr<Evaluator> exact_evaluator(const Inputs& inputs) {
  return quiet_evaluator(inputs.model,
                         {.precision = DType::float64, .threads = inputs.threads, .tables = false});
}

class ValueSearch {
 public:
  ValueSearch(const CompressOptions& options, const Inputs& inputs, const Sampling& sampling,
              Evaluator& exact)
      : options_(options),
        inputs_(inputs),
        budget_(options.budget.max_error.value_or(0)),
        tables_(options.tables),
        frames_(divide(inputs.systems, options.structures, sampling)),
        conditions_(make_conditions(sampling, inputs.systems)),
        tuning_(exact, frames_.tuning, budget_, false),
        steering_(exact, conditions_.steering, budget_, true),
        final_(exact, inputs, frames_, conditions_, budget_),
        calibration_(frames_.learning, nullptr, inputs.threads, {}, Calibration::Use::guarded),
        timing_frame_(timing_frame(frames_.tuning)) {}

  // Returns false if it was interrupted.
  bool try_candidates() {
    use_precision(tables_.precision);
    if (largest_share(tuning_.measure(plain_, inputs_.threads)) > 0.5 * steering_allowance)
      use_precision(DType::float64);
    const GuardFitter fitter(calibration_, plain_, inputs_.threads);
    const auto fits = [&](const Model& model, double share) {
      return judge(fitter, model) <= share * steering_allowance;
    };
    try {
      for (const double share : {0.4, 0.75})
        climb_ladders(workshop(), budget_, {share, {1, std::sqrt((1 + share * share) / 2), 0}},
                      fits);
    } catch (const Halt& halt) {
      return !halt.interrupted;
    }
    return true;
  }

  // Returns the fastest candidate that passes every check, or else the unreduced model.
  std::pair<SharedModel, ValueVerification> choose() {
    std::ranges::stable_sort(candidates_, {}, &Tried::seconds);
    const double plain_seconds = time(plain_);
    for (const Tried& candidate : candidates_) {
      if (least_worthwhile_gain * candidate.seconds > plain_seconds) break;
      for (const double reach : {widest_reach(*candidate.model), 1.0}) {
        const auto model = std::make_shared<const Model>(with_reach(*candidate.model, reach));
        if (ValueVerification found = final_.of(model); largest_share(found.checks) <= 1)
          return {model, with_speed(model, found)};
      }
    }
    log_info("no reduced model that was tried both passes and is worth its guard");
    return {plain_, with_speed(plain_, final_.of(plain_))};
  }

 private:
  struct Tried {
    SharedModel model;
    double seconds;
  };

  Workshop workshop() {
    return {&base_, &calibration_, tables_, inputs_.threads, [this] {
              if (inputs_.control.should_stop && inputs_.control.should_stop()) throw Halt{true};
              if (inputs_.clock.seconds() > 0.9 * options_.time_limit.value_or(HUGE_VAL))
                throw Halt{false};
            }};
  }

  void use_precision(DType precision) {
    tables_.precision = precision;
    base_ = apply_recipe({make_cast(precision)}, *inputs_.model, {});
    plain_ = std::make_shared<const Model>(workshop().tabulated(base_));
  }

  double time(const SharedModel& model) const {
    return time_steps(*quiet_evaluator(model, {.threads = 1}), timing_frame_, 0.03).best;
  }

  // Records a model that may win, and returns the share of the budget that its errors take.
  double judge(const GuardFitter& fitter, const Model& reduced) {
    try {
      const auto model = std::make_shared<const Model>(fitter.guard(reduced));
      double share = largest_share(tuning_.measure(model, inputs_.threads));
      if (share <= 1)
        share = std::max(share, largest_share(steering_.measure(model, inputs_.threads)));
      log_debug("{}: {:.2f} of the budget", summary_of(reduced), share);
      if (share > steering_allowance) return share;
      candidates_.push_back({model, time(std::make_shared<const Model>(with_reach(*model, 1e6)))});
      return share;
    } catch (const Error& error) {
      log_debug("{}: {}", summary_of(reduced), error.what());
      return HUGE_VAL;
    }
  }

  double widest_reach(const Model& guarded) const {
    for (const double reach : guard_reaches) {
      const auto model = std::make_shared<const Model>(with_reach(guarded, reach));
      if (largest_share(steering_.measure(model, inputs_.threads)) <= share_after_widening)
        return reach;
    }
    return 1;
  }

  ValueVerification with_speed(const SharedModel& model, ValueVerification found) const {
    found.speed = measure_speed(inputs_.model, plain_, model, frames_.tuning);
    return found;
  }

  const CompressOptions& options_;
  const Inputs& inputs_;
  double budget_;
  TableOptions tables_;
  FrameSets frames_;
  Conditions conditions_;
  ValueChecker tuning_;
  ValueChecker steering_;
  FinalChecks final_;
  Calibration calibration_;
  Frame timing_frame_;
  Model base_;
  SharedModel plain_;
  std::vector<Tried> candidates_;
};

std::string failure_in(const ValueVerification& found) {
  if (largest_share(found.checks) <= 1) return "";
  const ValueCheck& worst =
      *std::ranges::max_element(found.checks, {}, &ValueCheck::share_of_limit);
  return fmt::format("its error is {:.3g} times the limit on the frames {}", worst.share_of_limit,
                     quote(worst.name));
}

double recorded_budget(const Model& model) {
  for (auto step = model.history.rbegin(); step != model.history.rend(); ++step) {
    if (step->algorithm != "search") continue;
    return formats::with_json_errors("its search", [&] {
      return formats::parse_json(step->config).at("max_error").get<double>();
    });
  }
  fail("no search made it, so give its budget with --max-error");
}

}  // namespace

void find_fastest_for_values(const CompressOptions& options, const Inputs& inputs, Outputs& outputs,
                             Report& report) {
  ValueSearch search(options, inputs, sampling_of(options, inputs), *exact_evaluator(inputs));
  const bool finished = search.try_candidates();
  auto [chosen, found] = search.choose();
  if (const std::string failure = failure_in(found); !failure.empty()) {
    report.failure = "nothing fits the budget: with nothing removed, " + failure;
  } else {
    Model model = *chosen;
    model.history.push_back({"search", formats::to_text({{"max_error", found.max_error}})});
    outputs.write_model(encode_result(std::move(model), inputs, options.tables));
    report.written = true;
    if (!finished) report.failure = "interrupted; the best model so far is in " + inputs.output;
  }
  report.evidence = std::move(found);
}

void verify_values(const CompressOptions& options, const Inputs& inputs, Report& report) {
  if (inputs.systems.empty())
    fail("{}: it gives {}; give frames with --data or --structure", inputs.input,
         describe_output(inputs.model->head()));
  const Head& head = inputs.compressed->head();
  if (head.kind != inputs.model->head().kind || head.width != inputs.model->head().width ||
      head.excluded != inputs.model->head().excluded)
    fail("{}: it gives {} of its selected types, which is not the output of {}", inputs.output,
         describe_output(head), inputs.input);
  const double budget =
      options.budget.max_error
          ? *options.budget.max_error
          : with_context(inputs.output, [&] { return recorded_budget(*inputs.compressed); });
  const Sampling sampling = sampling_of(options, inputs);
  const FrameSets frames =
      options.structures ? divide(inputs.systems, true, sampling) : FrameSets();
  ValueVerification found = FinalChecks(*exact_evaluator(inputs), inputs, frames,
                                        make_conditions(sampling, inputs.systems), budget)
                                .of(inputs.compressed);
  const auto plain = std::make_shared<const Model>(
      plainly_compressed(*inputs.model, {.precision = DType::float32}, inputs.threads));
  found.speed = measure_speed(inputs.model, plain, inputs.compressed, inputs.systems);
  if (const std::string failure = failure_in(found); !failure.empty())
    report.failure = inputs.output + ": " + failure;
  report.evidence = std::move(found);
}

}  // namespace dpsinter::search
