#include "compress/halves.h"

#include <algorithm>

#include "compress/search/evidence.h"
#include "core/error.h"
#include "engine/long_range_term.h"
#include "formats/json.h"
#include "model/validate.h"

namespace dpsinter {
namespace {

bool has_other_teacher(const CompressOptions& options) {
  const auto names_teacher = [](const auto& algorithm) {
    return formats::parse_json(algorithm->step().config).contains("teacher");
  };
  return options.teacher ||
         (options.plan && std::ranges::any_of(options.plan->recipe, names_teacher));
}

void require_same_charges(const Inputs& inputs) {
  if (const std::optional<LongRange>& found = inputs.compressed->long_range) {
    LongRange expected = inputs.both_halves->long_range.value();
    expected.centres = found->centres;
    if (expected == *found) return;
  }
  fail("{}: it does not have the charges and the Ewald sum of {}", inputs.output, inputs.input);
}

// The inputs' frames have the numbers that their types have among those that are present.
Frame with_whole_types(Frame frame, const std::vector<std::size_t>& present) {
  for (int& type : frame.types) {
    if (!present.empty() && type != virtual_type) type = static_cast<int>(present[type]);
  }
  return frame;
}

double change_in_forces(const Model& result, const Inputs& inputs) {
  constexpr std::size_t atoms = 4000;
  const auto before = quiet_evaluator(inputs.both_halves, {.threads = inputs.threads});
  const auto after =
      quiet_evaluator(std::make_shared<const Model>(result), {.threads = inputs.threads});
  Errors errors;
  for (const System& system : thinned(inputs.systems, atoms)) {
    for (const Frame& given : system.frames) {
      const Frame frame = with_whole_types(given, inputs.present);
      with_context(system.name, [&] {
        errors.add(frame, as_labels(before->compute(frame)), after->compute(frame));
      });
    }
  }
  return errors.force.rmse();
}

}  // namespace

void take_half(const CompressOptions& options, Inputs& inputs) {
  if (options.properties) fail("{}: --properties does not cover a long-range model", inputs.input);
  if (has_other_teacher(options))
    fail("{}: a long-range model can learn only from itself or from labels", inputs.input);
  const auto half_of = [&](const Model& model) {
    return options.budget.max_error ? with_names(*model.long_range.value().centres, model.type_map)
                                    : short_range_part(model);
  };
  inputs.both_halves = inputs.model;
  const Model half = half_of(*inputs.both_halves);
  inputs.model = std::make_shared<const Model>(options.searches() ? original_of(half) : half);
  if (inputs.compressed) {
    if (inputs.systems.empty())
      fail("{}: a long-range model needs frames; give --data", inputs.input);
    require_same_charges(inputs);
    inputs.compressed = std::make_shared<const Model>(half_of(*inputs.compressed));
  }
  LongRangeTerm term(inputs.both_halves->long_range.value(), {.threads = inputs.threads});
  for (System& system : inputs.systems) {
    for (Frame& frame : system.frames) {
      if (frame.cell.periodic != std::array{true, true, true})
        fail("{}: a long-range model needs a periodic cell", system.name);
      if (!options.budget.max_error)
        with_context(system.name, [&] { term.subtract_from_labels(frame); });
    }
  }
}

Model join_halves(Model half, const Model& both,
                  const std::function<Model(const Model&)>& compress) {
  const auto finished = [&](const Model& other) { return other.guard ? other : compress(other); };
  LongRange part = both.long_range.value();
  const bool is_short_range = half.head().is_energy();
  part.centres = std::make_shared<const Model>(is_short_range ? finished(*part.centres) : half);
  Model whole = is_short_range ? std::move(half) : finished(short_range_part(both));
  whole.long_range = std::move(part);
  return whole;
}

ForceField with_long_range(ForceField half, const Inputs& inputs) {
  const std::shared_ptr<Evaluator> whole =
      quiet_evaluator(inputs.both_halves, {.precision = DType::float32, .threads = inputs.threads});
  return [half = std::move(half), whole, present = inputs.present](const Frame& frame) {
    if (frame.cell.periodic != std::array{true, true, true}) return half(frame);
    return as_labels(whole->compute(with_whole_types(frame, present)));
  };
}

void check_whole_model(const CompressOptions& options, const Inputs& inputs, Report& report) {
  if (inputs.systems.empty()) return;
  const Model result = load_model(inputs.output);
  report.whole_force_error = change_in_forces(result, inputs);
  if (options.budget.max_error || !std::holds_alternative<Verification>(report.evidence)) return;
  const auto recorded = search::SearchStep::of(result);
  const double budget =
      budget_of(recorded && !options.budget.max_force_error ? recorded->budget : options.budget)
          .force;
  if (report.whole_force_error <= budget || !report.failure.empty()) return;
  report.failure = fmt::format(
      "{}: its short-range half passes, but with its Wannier model its forces are off by {:.3g} "
      "eV/Å",
      inputs.output, *report.whole_force_error);
}

}  // namespace dpsinter
