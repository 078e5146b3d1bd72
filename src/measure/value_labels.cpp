#include "measure/value_labels.h"

#include <algorithm>

#include "core/error.h"
#include "engine/values.h"
#include "systems/io/lmdb.h"

namespace dpsinter {
namespace {

std::vector<std::unique_ptr<StoredSystem>> stored_parts(const std::string& name) {
  std::vector<std::unique_ptr<StoredSystem>> parts;
  if (is_lmdb_set(name)) {
    for (LmdbGroup& group : open_lmdb_groups(name, false)) parts.push_back(std::move(group.frames));
  } else if (auto stored = open_stored_system(name)) {
    parts.push_back(std::move(stored));
  }
  return parts;
}

}  // namespace

std::vector<ExtraArray> value_arrays(const std::string& name) {
  return {{.name = name, .any_size = true},
          {.name = "atomic_" + name, .any_size = true},
          {.name = "atom_" + name, .any_size = true}};
}

void take_value_labels(StoredFrames& frames, std::size_t first) {
  for (std::size_t i = 0; i < frames.system.frames.size(); ++i) {
    Labels& labels = frames.system.frames[i].labels;
    labels.values = std::move(frames.extras[first][i]);
    labels.atomic_values = std::move(frames.extras[first + 1][i]);
    if (labels.atomic_values.empty()) labels.atomic_values = std::move(frames.extras[first + 2][i]);
  }
}

void spread_over_atoms(const Head& head, const Frame& frame, std::size_t width,
                       std::string_view name, std::vector<double>& values) {
  if (values.empty() || values.size() == width * frame.size()) return;
  const std::size_t selected = count_selected(head, frame);
  if (values.size() != width * selected) {
    fail(
        "{} has {} values in a frame, which is {:g} rows of {}. The frame has {} atoms, and "
        "sel_type selects {} of them",
        name, values.size(), static_cast<double>(values.size()) / static_cast<double>(width), width,
        frame.size(), selected);
  }
  std::vector<double> spread(width * frame.size());
  for (std::size_t atom = 0, next = 0; atom < frame.size(); ++atom) {
    if (frame.is_centre(atom) && !head.skips(frame.types[atom]))
      std::copy_n(&values[width * next++], width, &spread[width * atom]);
  }
  values = std::move(spread);
}

void fit_value_labels(const Head& head, Frame& frame) {
  const std::size_t given = frame.labels.values.size();
  if (given > 0 && given != head.width) {
    fail("{0} has {1} values in a frame, expected {2}; those of atoms belong in atomic_{0}",
         head.name, given, head.width);
  }
  spread_over_atoms(head, frame, head.width, "atomic_" + head.name, frame.labels.atomic_values);
  // These tell whether any of the selected atoms, and any of the others, has a label besides zero.
  std::array<bool, 2> labelled{};
  for (std::size_t i = 0; i < frame.labels.atomic_values.size(); ++i) {
    const int type = frame.types[i / head.width];
    if (type != virtual_type && frame.labels.atomic_values[i] != 0)
      labelled[head.skips(type) ? 1 : 0] = true;
  }
  if (labelled[1] && !labelled[0] && count_selected(head, frame) > 0)
    fail("atomic_{} has labels only for atoms that sel_type does not select", head.name);
}

void read_value_labels(const Head& head, std::span<const std::size_t> numbers, System& system) {
  constexpr std::size_t frames_at_once = 256;
  for (const auto& part : stored_parts(system.name)) {
    for (std::size_t first = 0; first < part->size() && first <= numbers.back();) {
      StoredFrames some =
          part->read(first, part->seeks() ? frames_at_once : part->size(), value_arrays(head.name));
      take_value_labels(some, 0);
      for (std::size_t i = 0; i < some.system.frames.size(); ++i) {
        const std::size_t number =
            some.system.frame_numbers.empty() ? 0 : some.system.frame_numbers[i];
        if (!std::ranges::binary_search(numbers, number)) continue;
        Frame& frame = system.frames[std::ranges::lower_bound(numbers, number) - numbers.begin()];
        frame.labels = std::move(some.system.frames[i].labels);
        with_context(system.name, [&] { fit_value_labels(head, frame); });
      }
      first += some.system.frames.size();
    }
  }
}

}  // namespace dpsinter
