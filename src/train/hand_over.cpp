#include "train/hand_over.h"

#include <fmt/ranges.h>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "model/validate.h"
#include "train/adopt.h"
#include "train/bias.h"
#include "train/new_types.h"

namespace dpsinter::train {
namespace {

class HandoverRules {
 public:
  HandoverRules(const Settings& settings, const Start& start)
      : settings_(settings), start_(start) {}

  Handover apply(Model& model, std::uint64_t seed) const {
    const KnownDifferences known(model);
    Handover handover{.new_types = take_types(model, seed)};
    std::vector<Difference> before = differences(settings_.model, model);
    if (start_.way != Start::Way::restart) handover.fixed_types = impose_input(model);
    handover.differences = differences(settings_.model, model);
    check_differences(handover.differences, known);

    std::erase_if(before, [&](const Difference& one) {
      return std::ranges::count(handover.differences, one) > 0;
    });
    for (const Difference& one : before)
      log_info("{} becomes {}, from {}", one.key, one.asked, one.found);
    // The model's own script does not describe a model that the input has changed.
    if (!before.empty()) model.training_script.clear();
    return handover;
  }

 private:
  bool finetunes() const { return start_.way == Start::Way::finetune; }

  // Whether the input's `descriptor` and `fitting_net` count.
  bool has_architecture() const {
    return settings_.model.descriptors[0].family && !start_.use_pretrain_script;
  }

  // Returns the types that the model did not have.
  std::vector<std::size_t> take_types(Model& model, std::uint64_t seed) const {
    const std::vector<std::string>& names = settings_.model.type_map;
    std::vector<std::size_t> added = new_types(model, names);
    with_context(start_.file, [&] {
      if (!added.empty() && !finetunes()) {
        fail("it has no element {} (it has {}); only --finetune can add one",
             quote(names[added[0]]), fmt::join(model.type_map, " "));
      }
      // The optimiser's state belongs to the types in the order that they had.
      const bool restarts = start_.way == Start::Way::restart;
      if (restarts && !names.empty() && !model.type_map.empty() && names != model.type_map) {
        fail(
            "its type_map is {}, but the input's is {}; a restart needs the same one, and "
            "--init-model can change it",
            fmt::join(model.type_map, " "), fmt::join(names, " "));
      }
      if (!added.empty() && model.short_range && !settings_.model.short_range) {
        fail("its short-range table has no element {}; give one that has in model.use_srtab",
             quote(names[added[0]]));
      }
      model = with_type_map(with_new_types(model, names, seed), names);
    });
    for (const std::size_t type : added)
      log_info("{} is new to the model, so its type embedding starts at random", names[type]);
    return added;
  }

  // Gives the model those of the input's settings that no weight depends on. Returns the types
  // whose bias the input fixes.
  std::vector<std::size_t> impose_input(Model& model) const {
    const ModelSettings& input = settings_.model;
    const bool retunes = finetunes() && has_architecture();
    std::vector<std::size_t> fixed_types;
    widen_bias(model);
    with_context(settings_.file, [&] {
      if (retunes && settings_.backend == Backend::pytorch) impose_cutoffs(input, model);
      impose_exclusions(settings_, has_architecture(), model);
      if (retunes) fixed_types = impose_atom_energies(input.fitting, model);
    });
    if (input.short_range) impose_short_range(*input.short_range, model);
    apply_bias_of_table(input, model);
    with_context(settings_.file, [&] { validate(model); });
    warn_of_jumps(settings_.file, model);
    return fixed_types;
  }

  void check_differences(std::vector<Difference> unknown, const KnownDifferences& known) const {
    std::erase_if(unknown, [&](const Difference& one) { return known.contains(one); });
    if (unknown.empty() || start_.use_pretrain_script) return;
    // DeePMD-kit's TensorFlow back end takes the architecture of a model that it fine-tunes.
    const auto excludes = [](const Difference& one) {
      return one.key.find("exclude_types") != std::string::npos;
    };
    if (!finetunes() || settings_.backend == Backend::pytorch ||
        std::ranges::any_of(unknown, excludes)) {
      fail("{}: {}; to train {} as it is, add --use-pretrain-script", settings_.file,
           describe(unknown), start_.file);
    }
    log_warning("{}: a fine-tune keeps the model's architecture: {}", settings_.file,
                describe(unknown));
  }

  const Settings& settings_;
  const Start& start_;
};

}  // namespace

Handover hand_over(Model& model, const Settings& settings, const Start& start, std::uint64_t seed) {
  return HandoverRules(settings, start).apply(model, seed);
}

}  // namespace dpsinter::train
