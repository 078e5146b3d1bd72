#include "train/checkpoint.h"

#include <cstring>

#include "core/file.h"
#include "formats/dps/branch_file.h"
#include "formats/dps/dps.h"
#include "formats/json.h"
#include "model/validate.h"

namespace dpsinter::train {
namespace {

namespace fs = std::filesystem;
using formats::Json;
using formats::to_count;

constexpr std::array array_groups = {std::pair("first_moment.", &Checkpoint::first_moments),
                                     std::pair("second_moment.", &Checkpoint::second_moments),
                                     std::pair("optimizer.", &Checkpoint::optimizer_state),
                                     std::pair("average.", &Checkpoint::averages),
                                     std::pair("before_refit.", &Checkpoint::before_refit),
                                     std::pair("callback.", &Checkpoint::callbacks)};

Json write_position(const Position& position) {
  return {{"draws", position.draws}, {"frames", position.frames}};
}

Position read_position(const Json& json) {
  Position position{to_count(json.at("draws"))};
  for (const Json& count : formats::to_list(json.at("frames")))
    position.frames.push_back(to_count(count));
  return position;
}

}  // namespace

std::string encode_checkpoint(const Checkpoint& checkpoint) {
  Json state = {{"step", checkpoint.step},
                {"adam_steps", checkpoint.adam_steps},
                {"seed", checkpoint.seed},
                {"from_scratch", checkpoint.from_scratch},
                {"training", write_position(checkpoint.training)},
                {"validation", write_position(checkpoint.validation)},
                {"saved_steps", checkpoint.saved_steps}};
  if (!checkpoint.optimizer.empty()) state["optimizer"] = checkpoint.optimizer;
  if (!checkpoint.recipe.empty()) state["recipe"] = formats::parse_json(checkpoint.recipe);
  TrainingRecord record{formats::to_text(state)};
  for (const auto& [prefix, group] : array_groups) {
    for (const auto& [name, array] : checkpoint.*group) record.arrays[prefix + name] = array;
  }
  return write_dps(checkpoint.model, &record);
}

Checkpoint decode_checkpoint(std::string_view bytes) {
  TrainingRecord record;
  Checkpoint checkpoint{read_dps(bytes, &record)};
  formats::with_json_errors("its training state", [&] {
    const Json state = formats::parse_json(record.state);
    checkpoint.step = to_count(state.at("step"));
    checkpoint.adam_steps = to_count(state.at("adam_steps"));
    checkpoint.seed = to_count(state.at("seed"));
    checkpoint.from_scratch = state.at("from_scratch").get<bool>();
    checkpoint.training = read_position(state.at("training"));
    checkpoint.validation = read_position(state.at("validation"));
    for (const Json& step : formats::to_list(state.at("saved_steps")))
      checkpoint.saved_steps.push_back(to_count(step));
    checkpoint.optimizer = state.value("optimizer", "");
    if (state.contains("recipe")) checkpoint.recipe = formats::to_text(state.at("recipe"));
  });
  for (auto& entry : record.arrays) {
    const auto holds = [&](const auto& group) { return entry.first.starts_with(group.first); };
    const auto* group = std::ranges::find_if(array_groups, holds);
    if (group == array_groups.end())
      fail("the training state's tensor {} needs a newer dpsinter", quote(entry.first));
    (checkpoint.*group->second)[entry.first.substr(std::strlen(group->first))] =
        std::move(entry.second);
  }
  return checkpoint;
}

Checkpoint read_checkpoint(const fs::path& path, std::string_view head) {
  const std::string bytes = read_file(path, model_limits::file_bytes);
  return with_context(path.string(), [&] {
    const dps::BranchFile all = dps::split_branches(bytes);
    return decode_checkpoint(
        all.branches.empty() ? bytes : all.checkpoints[choose_branch(all.branches, head)]);
  });
}

}  // namespace dpsinter::train
