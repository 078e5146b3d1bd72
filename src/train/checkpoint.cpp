#include "train/checkpoint.h"

#include <unistd.h>

#include <cstring>

#include "core/file.h"
#include "formats/dps/dps.h"
#include "formats/json.h"
#include "formats/model_paths.h"
#include "model/validate.h"

namespace dpsinter::train {
namespace {

namespace fs = std::filesystem;
using formats::Json;
using formats::to_count;

constexpr std::array array_groups = {std::pair("first_moment.", &Checkpoint::first_moments),
                                     std::pair("second_moment.", &Checkpoint::second_moments),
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

// The first holds everything, so that one rename makes a whole checkpoint.
std::vector<std::string> suffixes_of(Naming naming) {
  if (naming == Naming::tensorflow) return {".index", ".meta", ".data-00000-of-00001"};
  return {naming == Naming::pytorch ? ".pt" : ".dps"};
}

void require_replaceable(const fs::path& path) {
  std::error_code unknown;
  if (!fs::exists(path, unknown) || is_dps_checkpoint(path)) return;
  fail(
      "{}: it is no checkpoint of dpsinter's, and this run would replace it; change "
      "training.save_ckpt, or train in another folder",
      path.string());
}

// A hard link survives being moved without its target. Not every file system has them.
void link_or_copy(const fs::path& target, const fs::path& link) {
  const fs::path temporary = fmt::format("{}.{}.tmp", link.string(), ::getpid());
  std::error_code error;
  fs::create_hard_link(target, temporary, error);
  if (error) fs::copy_file(target, temporary, fs::copy_options::overwrite_existing, error);
  if (!error) fs::rename(temporary, link, error);
  if (!error) return;
  const std::string cause = error.message();
  fs::remove(temporary, error);
  fail("{}: cannot write: {}", link.string(), cause);
}

}  // namespace

std::string encode_checkpoint(const Checkpoint& checkpoint) {
  TrainingRecord record{formats::to_text({{"step", checkpoint.step},
                                          {"adam_steps", checkpoint.adam_steps},
                                          {"seed", checkpoint.seed},
                                          {"from_scratch", checkpoint.from_scratch},
                                          {"training", write_position(checkpoint.training)},
                                          {"validation", write_position(checkpoint.validation)},
                                          {"saved_steps", checkpoint.saved_steps}})};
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

Checkpoint read_checkpoint(const fs::path& path) {
  const std::string bytes = read_file(path, model_limits::file_bytes);
  return with_context(path.string(), [&] { return decode_checkpoint(bytes); });
}

bool has_checkpoint(const fs::path& prefix, Naming naming) {
  return is_dps_checkpoint(prefix.string() + suffixes_of(naming)[0]);
}

void require_free_names(const fs::path& prefix, Naming naming, std::size_t first,
                        const fs::path& source) {
  const std::string suffix = suffixes_of(naming)[0];
  std::error_code unknown;
  // DeePMD-kit's is a link, and nothing is lost with it.
  if (!fs::is_symlink(prefix.string() + suffix, unknown))
    require_replaceable(prefix.string() + suffix);
  const std::string start = prefix.filename().string() + "-";
  for (const fs::path& path :
       fs::directory_iterator(prefix.has_parent_path() ? prefix.parent_path() : ".", unknown)) {
    const std::string stem = path.stem().string();
    if (path.extension() != suffix || !stem.starts_with(start)) continue;
    if (std::cmp_less(to_integer(stem.substr(start.size())).value_or(-1), first)) continue;
    require_replaceable(path);
    if (path.filename() == source.filename() && same_file(path, source))
      fail(
          "{}: the run starts from it, and could replace it; change training.save_ckpt, or train "
          "in another folder",
          source.string());
  }
}

void save_checkpoint(Checkpoint& checkpoint, const fs::path& prefix, Naming naming,
                     std::size_t kept) {
  std::vector<std::size_t>& saved = checkpoint.saved_steps;
  std::erase(saved, checkpoint.step);
  saved.push_back(checkpoint.step);
  const auto surplus =
      static_cast<std::ptrdiff_t>(kept == 0 ? 0 : saved.size() - std::min(saved.size(), kept));
  const std::vector<std::size_t> old(saved.begin(), saved.begin() + surplus);
  saved.erase(saved.begin(), saved.begin() + surplus);

  const std::vector<std::string> suffixes = suffixes_of(naming);
  const auto name_of = [&](std::size_t step, const std::string& suffix) {
    return fs::path(fmt::format("{}-{}{}", prefix.string(), step, suffix));
  };
  require_replaceable(name_of(checkpoint.step, suffixes[0]));
  // The main file comes last, because DP-GEN takes it to mean that all are there.
  for (std::size_t index = suffixes.size(); index-- > 0;) {
    const fs::path path = name_of(checkpoint.step, suffixes[index]);
    write_file(path, index == 0 ? encode_checkpoint(checkpoint)
                                : "The whole of this dpsinter checkpoint is in its .index file.\n");
    link_or_copy(path, prefix.string() + suffixes[index]);
  }
  write_file(prefix.parent_path() / "checkpoint",
             name_of(checkpoint.step, suffixes[0]).filename().string() + "\n");
  for (const std::size_t step : old) {
    std::error_code absent;
    for (const std::string& suffix : suffixes) fs::remove(name_of(step, suffix), absent);
  }
}

}  // namespace dpsinter::train
