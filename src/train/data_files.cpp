#include "train/data_files.h"

#include <cmath>
#include <filesystem>
#include <functional>

#include "core/file.h"
#include "systems/io/hdf5_objects.h"
#include "systems/io/npy.h"
#include "systems/io/raw.h"

namespace dpsinter::train {
namespace {

// Gives an array by its path inside the system, or nothing if it is absent.
using ArrayLoader = std::function<std::optional<Array>(const std::string&)>;

std::size_t frames_of_set(const ArrayLoader& load, const std::string& set, std::size_t atoms) {
  // The energies are far quicker to read than the coordinates.
  if (const std::optional<Array> energies = load(set + "energy.npy")) return energies->size();
  return load(set + "coord.npy").value_or(Array()).size() / (3 * atoms);
}

void add_copies(const Array& given, std::size_t frames, std::vector<std::size_t>& copies,
                double& total) {
  if (given.size() != frames)
    fail("it has {} values, expected one for each of {} frames", given.size(), frames);
  for (std::size_t index = 0; index < frames; ++index) {
    const double count = given[index];
    if (!(count >= 0) || count != std::floor(count))
      fail("frame {}: it is {}, expected a whole number that is 0 or more", index, count);
    total += count;
    if (total > max_copies) fail("the system's copies are past the limit of {}", max_copies);
    copies.push_back(static_cast<std::size_t>(count));
  }
}

void deal_out(const Array& given, std::size_t width, std::span<LossArrays> frames,
              std::vector<double> LossArrays::*array) {
  if (given.size() != frames.size() * width)
    fail("its shape is {}, expected [{}, {}]", describe_shape(given.shape), frames.size(), width);
  for (std::size_t index = 0; index < frames.size(); ++index) {
    const auto row = std::span(given.values).subspan(index * width, width);
    if (!std::ranges::all_of(row, [](double value) { return std::isfinite(value); }))
      fail("frame {}: a value is not finite, and the loss uses it", index);
    (frames[index].*array).assign(row.begin(), row.end());
  }
}

DataFiles read_sets(const System& system, const LossSettings& loss,
                    std::vector<std::string> entries, const ArrayLoader& load_unnamed) {
  const std::string root = system.name.ends_with('/') ? system.name : system.name + '/';
  const ArrayLoader load = [&](const std::string& entry) {
    return with_context(root + entry, [&] { return load_unnamed(entry); });
  };
  std::erase_if(entries, [](const std::string& entry) { return !entry.starts_with("set."); });
  std::ranges::sort(entries);
  const std::string suffix = entries.empty() ? ".raw" : ".npy";
  for (std::string& entry : entries) entry += '/';
  if (entries.empty()) entries.emplace_back();

  DataFiles files;
  double total = 0;
  for (const std::string& set : entries) {
    const std::size_t frames = entries.size() == 1
                                   ? system.frames.size()
                                   : frames_of_set(load, set, system.frames[0].size());
    files.sets.push_back({root + set, suffix, frames});
    const std::string entry = fmt::format("{}numb_copy{}", set, suffix);
    const Array given = load(entry).value_or(Array::of(std::vector<double>(frames, 1)));
    with_context(root + entry, [&] { add_copies(given, frames, files.copies, total); });

    const auto read = [&](std::string_view name, std::size_t per_atom,
                          std::vector<double> LossArrays::*array) {
      const std::string file = fmt::format("{}{}{}", set, name, suffix);
      files.arrays.resize(files.copies.size());
      const std::optional<Array> values = load(file);
      if (!values) return;
      with_context(root + file, [&] {
        deal_out(*values, per_atom * system.frames[0].size(), std::span(files.arrays).last(frames),
                 array);
      });
    };
    if (loss.weighs_atoms) read("atom_ener_coeff", 1, &LossArrays::energy_factors);
    if (loss.weighted_force.used()) read("atom_pref", 1, &LossArrays::force_weights);
    if (loss.generalized_force.used())
      read("drdq", 3 * loss.generalized_coordinates, &LossArrays::motions);
  }
  if (files.copies.size() != system.frames.size())
    fail("{}: its sets changed while they were being read", system.name);
  if (std::ranges::all_of(files.copies, [](std::size_t count) { return count == 1; }))
    files.copies = {};
  return files;
}

DataFiles read_folder_files(const System& system, const LossSettings& loss) {
  const std::filesystem::path folder = system.name;
  std::error_code unknown;
  std::vector<std::string> entries;
  for (const auto& entry : std::filesystem::directory_iterator(folder, unknown)) {
    if (!entry.is_regular_file(unknown)) entries.push_back(entry.path().filename());
  }
  return read_sets(system, loss, entries, [&](const std::string& entry) -> std::optional<Array> {
    // A broken link counts as present, so that reading it reports the fault.
    if (!exists(symlink_status(folder / entry, unknown))) return std::nullopt;
    const std::string bytes = read_file(folder / entry, system_limits::file_bytes);
    return entry.ends_with(".npy") ? parse_npy(bytes) : parse_raw_table(bytes);
  });
}

DataFiles read_hdf5_files(const System& system, const LossSettings& loss, std::size_t mark) {
  const std::lock_guard lock(hdf5::library_mutex);
  const hdf5::Group group(system.name.substr(0, mark), system.name.substr(mark + 1));
  return read_sets(system, loss, group.links(false),
                   [&](const std::string& entry) -> std::optional<Array> {
                     if (!group.contains(entry)) return std::nullopt;
                     return group.dataset(entry).numbers();
                   });
}

}  // namespace

DataFiles read_data_files(const System& system, const LossSettings& loss) {
  const std::string& name = system.name;
  std::error_code absent;
  if (std::filesystem::is_directory(name, absent)) return read_folder_files(system, loss);
  if (std::filesystem::exists(name, absent)) return {};
  for (auto mark = name.find("#/"); mark != std::string::npos; mark = name.find("#/", mark + 1)) {
    if (std::filesystem::is_regular_file(name.substr(0, mark), absent))
      return read_hdf5_files(system, loss, mark);
  }
  return {};
}

std::string describe_label(const System& system, const DataFiles& files, std::size_t index,
                           std::string_view array) {
  std::size_t within = index;
  for (const DataFiles::Set& set : files.sets) {
    if (within < set.frames)
      return fmt::format("{}{}{}: frame {}", set.prefix, array, set.suffix, within);
    within -= set.frames;
  }
  return describe_frame(system, index);
}

}  // namespace dpsinter::train
