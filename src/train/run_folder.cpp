#include "train/run_folder.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "core/text.h"
#include "formats/dps/branch_file.h"
#include "formats/model_paths.h"
#include "formats/outputs.h"
#include "model/validate.h"
#include "systems/read_system.h"
#include "train/summary.h"

namespace dpsinter::train {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view earlier_run = "earlier_run.";

// The first holds everything, so that one rename makes a whole checkpoint.
std::vector<std::string> suffixes_of(Naming naming) {
  if (naming == Naming::tensorflow) return {".index", ".meta", ".data-00000-of-00001"};
  return {naming == Naming::pytorch ? ".pt" : ".dps"};
}

fs::path numbered(const fs::path& prefix, std::size_t step, const std::string& suffix) {
  return fmt::format("{}-{}{}", prefix.string(), step, suffix);
}

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

// An output such as /dev/stdout is shared with other programs, even where it leads to a file.
bool is_stream(const fs::path& path) {
  std::error_code unknown;
  const fs::path folder = folder_of(path.lexically_normal());
  return fs::is_other(path, unknown) || folder == "/dev" || folder == "/dev/fd" ||
         folder.string().starts_with("/proc/");
}

// A file that has the name of a checkpoint, whoever wrote it.
struct NamedCheckpoint {
  fs::path path;
  Naming naming;
  std::optional<std::size_t> step;  // Empty for PREFIX, the link to the newest.

  // Adds the file, and those that go with it.
  void add_to(std::vector<fs::path>& paths) const {
    for (const std::string& suffix : suffixes_of(naming))
      paths.push_back(fs::path(path).replace_extension(suffix));
  }
};

std::vector<NamedCheckpoint> checkpoints_named(const fs::path& prefix) {
  const std::string name = prefix.filename().string();
  std::vector<NamedCheckpoint> found;
  std::error_code unknown;
  for (const fs::path& entry : fs::directory_iterator(folder_of(prefix), unknown)) {
    const std::string stem = entry.stem().string();
    std::optional<std::size_t> step;
    if (stem != name) {
      if (!stem.starts_with(name + "-")) continue;
      const std::int64_t number = to_integer(stem.substr(name.size() + 1)).value_or(-1);
      if (number < 0) continue;
      step = number;
    }
    for (const Naming naming : {Naming::dpsinter, Naming::tensorflow, Naming::pytorch}) {
      if (entry.extension() == suffixes_of(naming)[0])
        found.push_back({prefix.parent_path() / entry.filename(), naming, step});
    }
  }
  return found;
}

std::vector<NamedCheckpoint> our_checkpoints(const fs::path& prefix) {
  std::vector<NamedCheckpoint> found = checkpoints_named(prefix);
  std::erase_if(found, [](const NamedCheckpoint& one) { return !is_dps_checkpoint(one.path); });
  return found;
}

bool same_content(const fs::path& a, const fs::path& b) {
  std::error_code unknown;
  if (same_file(a, b)) return true;
  return fs::file_size(a, unknown) == fs::file_size(b, unknown) &&
         read_file(a, model_limits::file_bytes) == read_file(b, model_limits::file_bytes);
}

void require_replaceable(const fs::path& path) {
  std::error_code unknown;
  if (!fs::exists(path, unknown) || is_dps_checkpoint(path)) return;
  fail(
      "{}: it is no checkpoint of dpsinter's, and this run would replace it; change "
      "training.save_ckpt, or train in another folder",
      path.string());
}

// Each file goes to a new folder beside it, and those folders all have one name.
void move_aside(std::vector<fs::path> paths) {
  std::error_code error;
  std::erase_if(paths, [&](const fs::path& path) {
    return path.empty() || is_stream(path) || !fs::is_regular_file(path, error);
  });
  std::string name;
  const auto is_taken = [&](const fs::path& path) {
    return fs::exists(fs::symlink_status(path.parent_path() / name, error));
  };
  for (int number = 1; name.empty() || std::ranges::any_of(paths, is_taken); ++number)
    name = fmt::format("{}{}", earlier_run, number);

  std::set<fs::path> folders;
  for (const fs::path& path : paths) {
    const fs::path folder = path.parent_path() / name;
    fs::create_directory(folder, error);
    if (!error) fs::rename(path, folder / path.filename(), error);
    if (error)
      fail("{}: cannot move it to {}: {}", path.string(), folder.string(), error.message());
    folders.insert(folder);
  }
  for (const fs::path& folder : folders)
    log_info("moved the files of an earlier run to {}", folder.string());
}

std::string encode_states(const Settings& settings, std::span<Checkpoint* const> states) {
  if (settings.tasks.empty()) return encode_checkpoint(*states[0]);
  std::vector<Branch> branches;
  std::vector<std::string> files;
  for (std::size_t task = 0; task < states.size(); ++task) {
    branches.push_back(settings.tasks[task].branch);
    files.push_back(encode_checkpoint(*states[task]));
  }
  return dps::join_branches(branches, files);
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

std::vector<fs::path> places_after_later_runs(const fs::path& file) {
  std::vector<fs::path> places = {file};
  std::error_code unknown;
  for (const fs::path& entry : fs::directory_iterator(folder_of(file), unknown)) {
    if (entry.filename().string().starts_with(earlier_run))
      places.push_back(entry / file.filename());
  }
  return places;
}

RunFolder::RunFolder(const Job& job)
    : job_(job),
      prefix_(job.settings.checkpoint),
      average_prefix_(fs::path(prefix_).replace_filename(prefix_.stem().string() + "_ema" +
                                                         prefix_.extension().string())),
      folder_(prefix_.parent_path()) {
  const fs::path& curve = job.settings.curve_file;
  for (const fs::path& output : {curve, job.resolved_file}) {
    protect(job.settings.file, output);
    protect(job.start.file, output);
  }
  if (!job.resolved_file.empty() && !is_stream(job.resolved_file))
    require_output(job.resolved_file, Output::training_input);

  std::error_code reported_below;
  fs::create_directories(folder_, reported_below);
  const AtomicFile writable(folder_ / "checkpoint");
  lock(folder_ / ".dpsinter-train.lock", fs::absolute(folder_of(prefix_)).lexically_normal());
  if (job.settings.display_every == 0 || is_stream(curve)) return;
  if (curve.lexically_normal() == job.resolved_file.lexically_normal())
    fail("{}: the learning curve has that name; choose another output", curve.string());
  // Whatever has the usual name is the curve of some program's run, even if it was cut short.
  if (curve.filename() != "lcurve.out") require_table_output(curve, "lr");
  const AtomicFile curve_is_writable(curve);
  lock(curve.parent_path() / fmt::format(".{}.lock", curve.filename().string()), curve);
}

void RunFolder::lock(const fs::path& file, const fs::path& guarded) {
  const FileLock& lock =
      locks_.emplace_back(file, fmt::format("process {} on {}", ::getpid(), node_name()));
  if (const std::optional<std::string>& other = lock.other_owner()) {
    fail("{}: another run is training here ({}); wait for its end, or train in another folder",
         guarded.string(), header_text(*other));
  }
}

void RunFolder::make_room(std::size_t step) const {
  require_free_names(prefix_, step);
  if (job_.settings.average_decay) require_free_names(average_prefix_, step);
  const bool restarts = job_.start.way == Start::Way::restart;
  move_aside(restarts ? files_in_the_way_of_restart(step) : files_of_earlier_run());
}

void RunFolder::require_free_names(const fs::path& prefix, std::size_t step) const {
  const std::size_t first_saved = step < job_.settings.steps ? step + 1 : step;
  const bool takes_weights = job_.start.way != Start::Way::restart && !job_.start.file.empty();
  const fs::path source = takes_weights ? find_model(job_.start.file) : "";
  for (const NamedCheckpoint& one : checkpoints_named(prefix)) {
    if (one.naming != job_.naming || one.step.value_or(first_saved) < first_saved) continue;
    // DeePMD-kit's PREFIX is a symbolic link, and nothing is lost with it.
    if (std::error_code unknown; !one.step && fs::is_symlink(one.path, unknown)) continue;
    require_replaceable(one.path);
    // The same command, given again, would start from another model.
    if (one.step && one.path.filename() == source.filename() && same_file(one.path, source))
      fail(
          "{}: the run starts from it, and could replace it; change training.save_ckpt, or train "
          "in another folder",
          source.string());
  }
}

RunFolder::Paths RunFolder::files_of_earlier_run() const {
  Paths paths = {folder_ / "checkpoint", job_.resolved_file, job_.export_file};
  if (job_.settings.display_every > 0) paths.push_back(job_.settings.curve_file);
  for (const fs::path& prefix : {prefix_, average_prefix_}) {
    for (const NamedCheckpoint& one : our_checkpoints(prefix)) one.add_to(paths);
  }
  return paths;
}

RunFolder::Paths RunFolder::files_in_the_way_of_restart(std::size_t step) const {
  const fs::path source = find_model(job_.start.file);
  const std::vector<NamedCheckpoint> ours = our_checkpoints(prefix_);
  const auto is_source = [&](const NamedCheckpoint& one) {
    return one.step.value_or(step) == step && same_content(one.path, source);
  };
  if (!ours.empty() && std::ranges::none_of(ours, is_source)) return files_of_earlier_run();

  // The run goes back to an earlier checkpoint, and will take another course from there.
  Paths paths;
  for (const NamedCheckpoint& one : ours) {
    if (one.step.value_or(step) >= step && !is_source(one)) one.add_to(paths);
  }
  for (const NamedCheckpoint& one : our_checkpoints(average_prefix_)) {
    if (!paths.empty() && one.step.value_or(step + 1) > step) one.add_to(paths);
  }
  if (!paths.empty()) paths.insert(paths.end(), {folder_ / "checkpoint", job_.export_file});
  // Only the usual name is sure to hold what the earlier run wrote, and not an input of the user's.
  if (job_.resolved_file.filename() != "out.json") paths.push_back(job_.resolved_file);
  return paths;
}

void RunFolder::save(std::span<Checkpoint* const> states) const {
  Checkpoint& checkpoint = *states[0];
  const std::size_t kept = job_.settings.checkpoints_kept;
  std::vector<std::size_t>& saved = checkpoint.saved_steps;
  std::erase(saved, checkpoint.step);
  saved.push_back(checkpoint.step);
  const auto surplus =
      static_cast<std::ptrdiff_t>(kept == 0 ? 0 : saved.size() - std::min(saved.size(), kept));
  const std::vector<std::size_t> old(saved.begin(), saved.begin() + surplus);
  saved.erase(saved.begin(), saved.begin() + surplus);
  for (Checkpoint* other : states.subspan(1)) other->saved_steps = saved;

  write_file(folder_ / "checkpoint", write(prefix_, states).filename().string() + "\n");
  for (const std::size_t step : old) remove(prefix_, step);
}

// Those of earlier runs have been moved away, so all that are left are this run's.
void RunFolder::save_average(std::span<Checkpoint* const> states) const {
  write(average_prefix_, states);
  std::set<std::size_t> steps;
  for (const NamedCheckpoint& one : our_checkpoints(average_prefix_)) {
    if (one.step && one.naming == job_.naming) steps.insert(*one.step);
  }
  const std::size_t kept = job_.settings.averages_kept.value_or(job_.settings.checkpoints_kept);
  while (kept > 0 && steps.size() > kept)
    remove(average_prefix_, steps.extract(steps.begin()).value());
}

fs::path RunFolder::write(const fs::path& prefix, std::span<Checkpoint* const> states) const {
  const Checkpoint& checkpoint = *states[0];
  const std::vector<std::string> suffixes = suffixes_of(job_.naming);
  require_replaceable(numbered(prefix, checkpoint.step, suffixes[0]));
  // The main file comes last, because DP-GEN takes it to mean that all are there.
  for (std::size_t index = suffixes.size(); index-- > 0;) {
    const fs::path path = numbered(prefix, checkpoint.step, suffixes[index]);
    write_file(path, index == 0 ? encode_states(job_.settings, states)
                                : "The whole of this dpsinter checkpoint is in its .index file.\n");
    link_or_copy(path, prefix.string() + suffixes[index]);
  }
  return numbered(prefix, checkpoint.step, suffixes[0]);
}

void RunFolder::remove(const fs::path& prefix, std::size_t step) const {
  const std::vector<std::string> suffixes = suffixes_of(job_.naming);
  if (!is_dps_checkpoint(numbered(prefix, step, suffixes[0]))) return;
  std::error_code absent;
  for (const std::string& suffix : suffixes) fs::remove(numbered(prefix, step, suffix), absent);
}

}  // namespace dpsinter::train
