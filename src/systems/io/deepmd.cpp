#include "systems/io/deepmd.h"

#include <algorithm>

#include "core/error.h"
#include "systems/io/limits.h"

namespace dpsinter {
namespace {

// An array of a set, whose values are still in its file.
struct SetArray {
  std::string path;
  StoredArray stored;

  const std::vector<std::size_t>& shape() const { return stored.shape; }
  std::size_t size() const { return element_count(stored.shape, system_limits::values); }
};

class SetReader {
 public:
  SetReader(const DataStore& store, const DeepmdLayout& layout, const DeepmdSet& set)
      : store_(store),
        types_(layout.types),
        prefix_(set.prefix),
        suffix_(set.suffix),
        atoms_(types_.size()),
        coord_(open("coord")) {
    count_frames(coord_);
  }

  std::size_t size() const { return count_; }
  bool seeks() const {
    return coord_.stored.seeks && (!has("force") || open("force").stored.seeks);
  }

  // Appends the set's wanted frames to `system`.
  void read(System& system, Reading& reading) {
    with_context(coord_.path, [&] {
      for (std::size_t frame = 0; frame < count_ && !reading.finished(); ++frame) {
        if (reading.takes_next()) wanted_.push_back(frame);
      }
    });
    read_wanted(system);
  }

  void read(System& system, ValueRange frames) {
    for (std::size_t frame = frames.first; frame < frames.end(); ++frame) wanted_.push_back(frame);
    read_wanted(system);
  }

  // Returns the array's values for each of the frames that were read.
  std::vector<std::vector<double>> read_extra(const ExtraArray& extra) const {
    std::vector<std::vector<double>> rows(frames_.size());
    if (!has(extra.name)) return rows;
    const SetArray array = open(extra.name);
    const std::size_t width = extra.any_size ? array.size() / std::max<std::size_t>(count_, 1)
                                             : std::max<std::size_t>(extra.per_atom * atoms_, 1);
    for_each_row(array, width, [&](const Frame& frame, Row row) {
      rows[&frame - frames_.data()].assign(row.begin(), row.end());
    });
    return rows;
  }

 private:
  using Row = std::span<const double>;

  bool has(const std::string& key) const { return store_.contains(prefix_ + key + suffix_); }

  void read_wanted(System& system) {
    system.frames.resize(system.frames.size() + wanted_.size());
    frames_ = std::span(system.frames).last(wanted_.size());

    for_each_row(coord_, 3 * atoms_, [&](Frame& frame, Row row) {
      frame.types = types_;
      frame.positions.resize(atoms_);
      for (std::size_t k = 0; k < row.size(); ++k) frame.positions[k / 3][k % 3] = row[k];
    });
    if (has("real_atom_types")) {
      for_each_row(open("real_atom_types"), atoms_, [&](Frame& frame, Row row) {
        frame.types = to_types(row, system.type_map.size());
      });
    }
    if (is_periodic()) read_cells();
    if (has("energy")) {
      for_each_row(open("energy"), 1, [](Frame& frame, Row row) { frame.labels.energy = row[0]; });
    }
    read_label("force", 3 * atoms_, &Labels::forces);
    read_label("virial", 9, &Labels::virial);
    read_label(has("atom_ener") ? "atom_ener" : "atomic_ener", atoms_, &Labels::atomic_energy);
    read_label(has("atom_virial") ? "atom_virial" : "atomic_virial", 9 * atoms_,
               &Labels::atomic_virial);
    read_parameter("fparam", 1, &Frame::fparam);
    read_parameter("aparam", atoms_, &Frame::aparam);

    for (std::size_t i = 0; i < frames_.size(); ++i) {
      within_frame(coord_, i, [&] { validate(frames_[i]); });
    }
  }

  bool is_periodic() const { return !store_.contains("nopbc"); }

  SetArray open(const std::string& key) const {
    const std::string entry = prefix_ + key + suffix_;
    return {store_.path_of(entry), store_.open(entry)};
  }

  void count_frames(const SetArray& coord) {
    const std::vector<std::size_t>& shape = coord.shape();
    count_ = shape.size() > 1 ? shape[0] : 1;
    const bool has_vectors = shape.size() < 3 || shape.back() == 3;
    if (has_vectors && count_ <= coord.size() && coord.size() == count_ * 3 * atoms_) return;
    // Where the forces bear the coordinates out, it is the list of types that is wrong.
    if (has_vectors && shape.size() > 1 && coord.size() > 3 * count_ &&
        coord.size() % (3 * count_) == 0 && has("force") && open("force").size() == coord.size()) {
      fail("{}: it lists {} atoms, but {}coord{} and force{} have {}", store_.path_of("type.raw"),
           atoms_, prefix_, suffix_, suffix_, coord.size() / (3 * count_));
    }
    fail("{}: its shape is {}, expected [frames, {}] for the {} atoms of type.raw", coord.path,
         describe_shape(shape), 3 * atoms_, atoms_);
  }

  // The coordinates count the frames, but they are what is wrong if they are empty, or if the other
  // arrays agree with each other and not with them.
  void blame_outvoted_coordinates() const {
    std::vector<std::size_t> counts;
    for (const auto& [key, width] : {std::pair<std::string, std::size_t>{"box", 9},
                                     {"energy", 1},
                                     {"force", 3 * atoms_},
                                     {"virial", 9},
                                     {"real_atom_types", atoms_}}) {
      if (has(key) && (key != "box" || is_periodic())) counts.push_back(open(key).size() / width);
    }
    if (counts.size() < (count_ == 0 ? 1 : 2) || counts[0] == count_ ||
        std::ranges::min(counts) != std::ranges::max(counts)) {
      return;
    }
    fail("{}: it has {} frames, but the arrays beside it have {}",
         store_.path_of(prefix_ + "coord" + suffix_), count_, counts[0]);
  }

  // Runs `work` for a wanted frame, and names the file and the frame in any Error.
  template <typename Work>
  void within_frame(const SetArray& array, std::size_t index, Work&& work) const {
    try {
      std::forward<Work>(work)();
    } catch (const Error& error) {
      fail("{}: frame {}: {}", array.path, wanted_[index], error.what());
    }
  }

  // Gives `use` each wanted frame with its `width` values. As in DeePMD-kit, any shape with the
  // right number of values will do.
  template <typename Use>
  void for_each_row(const SetArray& array, std::size_t width, Use&& use) const {
    if (array.size() != count_ * width) {
      blame_outvoted_coordinates();
      fail("{}: its shape is {}, expected [{}, {}] to go with coord{}", array.path,
           describe_shape(array.shape()), count_, width, suffix_);
    }
    if (wanted_.empty() || width == 0) return;
    std::vector<ValueRange> ranges;
    for (const std::size_t frame : wanted_) {
      if (ranges.empty() || ranges.back().end() != frame * width) ranges.push_back({frame * width});
      ranges.back().count += width;
    }
    const std::vector<double> values = array.stored.read(ranges);
    if (values.size() != wanted_.size() * width) fail("{}: it changed as it was read", array.path);
    for (std::size_t i = 0; i < frames_.size(); ++i) {
      within_frame(array, i, [&] { use(frames_[i], Row(values).subspan(i * width, width)); });
    }
  }

  static void require_finite(Row row) {
    for (const double value : row) {
      if (!std::isfinite(value)) fail("a value is {}, expected a finite number", value);
    }
  }

  void read_cells() {
    if (!has("box")) {
      fail("{}: is missing; a system with no cell needs an empty file named nopbc",
           store_.path_of(prefix_ + "box" + suffix_));
    }
    for_each_row(open("box"), 9, [](Frame& frame, Row row) {
      require_finite(row);
      for (std::size_t k = 0; k < 9; ++k) frame.cell.vectors[k / 3][k % 3] = row[k];
      frame.cell.periodic = {true, true, true};
      validate(frame.cell);
    });
  }

  void read_label(const std::string& key, std::size_t width, std::vector<double> Labels::*label) {
    if (!has(key)) return;
    for_each_row(open(key), width, [&](Frame& frame, Row row) {
      (frame.labels.*label).assign(row.begin(), row.end());
    });
  }

  // A parameter has any number of values for each of a frame's `owners`.
  void read_parameter(const std::string& key, std::size_t owners,
                      std::vector<double> Frame::*parameter) {
    if (!has(key) || frames_.empty()) return;
    const SetArray array = open(key);
    const std::vector<std::size_t>& shape = array.shape();
    // Without this, an array with the rows of two sets would pass for one of twice the width.
    const bool rows_fit = shape.size() < 2 || count_ == 1 || (shape[0] == 1 && owners > 1) ||
                          shape[0] == count_ || shape[0] == count_ * owners;
    if (!rows_fit || array.size() % (count_ * owners) != 0) {
      fail("{}: its shape is {}, expected [{}, {}] to go with coord{}", array.path,
           describe_shape(shape), count_,
           owners == 1 ? "parameters" : fmt::format("{} × parameters", owners), suffix_);
    }
    for_each_row(array, array.size() / count_, [&](Frame& frame, Row row) {
      require_finite(row);
      (frame.*parameter).assign(row.begin(), row.end());
    });
  }

  const DataStore& store_;
  const std::vector<int>& types_;
  std::string prefix_;
  std::string suffix_;
  std::size_t atoms_;
  SetArray coord_;
  std::size_t count_ = 0;            // The number of frames in the set.
  std::vector<std::size_t> wanted_;  // The numbers in the set of those that are read.
  std::span<Frame> frames_;          // One for each of those.
};

std::vector<int> read_type_list(const DataStore& store, std::size_t named) {
  const Array values = store.numbers("type.raw");
  return with_context(store.path_of("type.raw"), [&] {
    if (values.empty() || values.size() > system_limits::atoms) {
      fail("it lists {} atoms, expected 1 to {}", values.size(), system_limits::atoms);
    }
    if (std::count_if(values.shape.begin(), values.shape.end(), [](auto n) { return n > 1; }) > 1) {
      fail("its shape is {}, expected one row or one column", describe_shape(values.shape));
    }
    return to_types(values.values, named);
  });
}

}  // namespace

std::vector<int> to_types(std::span<const double> values, std::size_t named,
                          std::string_view source) {
  std::vector<int> types;
  types.reserve(values.size());
  for (const double value : values) {
    if (!(value >= virtual_type && value < system_limits::types) || value != std::floor(value)) {
      fail("atom {} has the type {}, expected an integer from {} to {}", types.size(), value,
           virtual_type, system_limits::types - 1);
    }
    if (named > 0 && value >= static_cast<double>(named)) {
      fail("atom {} has the type {}, but {} names only types 0 to {}", types.size(), value, source,
           named - 1);
    }
    types.push_back(static_cast<int>(value));
  }
  return types;
}

DeepmdLayout read_layout(const DataStore& store) {
  if (!store.contains("type.raw")) fail("{}: is not a system: it has no type.raw", store.name());
  DeepmdLayout layout;
  if (store.contains("type_map.raw")) {
    layout.type_map = store.names("type_map.raw");
    if (layout.type_map.empty()) fail("{}: it holds no names", store.path_of("type_map.raw"));
  }
  layout.types = read_type_list(store, layout.type_map.size());

  std::vector<std::string> sets = store.sets();
  std::sort(sets.begin(), sets.end());
  if (sets.empty()) {
    if (!store.contains("coord.raw"))
      fail("{}: it has neither a set.* folder nor coord.raw", store.name());
    layout.sets.push_back({"", ".raw"});
  }
  // In mixed-type data type.raw holds only placeholders, so a set without its own types is wrong.
  const auto types_of = [](const std::string& set) { return set + "/real_atom_types.npy"; };
  const auto is_mixed = [&](const std::string& set) { return store.contains(types_of(set)); };
  const bool mixed = std::any_of(sets.begin(), sets.end(), is_mixed);
  for (const std::string& set : sets) {
    if (mixed && !is_mixed(set)) {
      fail("{}: is missing, though other sets have one", store.path_of(types_of(set)));
    }
    layout.sets.push_back({set + '/', ".npy"});
  }
  return layout;
}

void fail_without_frames(const DataStore& store, const DeepmdLayout& layout) {
  fail("{}: it has no frames", store.path_of(layout.sets[0].entry("coord")));
}

System read_deepmd(const DataStore& store, Reading& reading) {
  const DeepmdLayout layout = read_layout(store);
  System system{store.name(), layout.type_map};
  for (const DeepmdSet& set : layout.sets) {
    if (!reading.finished()) SetReader(store, layout, set).read(system, reading);
  }
  if (reading.seen() == 0) fail_without_frames(store, layout);
  return system;
}

SetSize measure_set(const DataStore& store, const DeepmdLayout& layout, const DeepmdSet& set) {
  SetReader reader(store, layout, set);
  // Nothing else would read an empty set, and find that its other arrays have frames.
  if (System none; reader.size() == 0) reader.read(none, ValueRange());
  return {reader.size(), reader.seeks()};
}

StoredFrames read_set(const DataStore& store, const DeepmdLayout& layout, const DeepmdSet& set,
                      std::size_t size, ValueRange frames, std::span<const ExtraArray> extras) {
  SetReader reader(store, layout, set);
  if (reader.size() != size)
    fail("{}: it changed as it was read", store.path_of(set.entry("coord")));
  StoredFrames found{{store.name(), layout.type_map}};
  reader.read(found.system, frames);
  for (const ExtraArray& extra : extras) found.extras.push_back(reader.read_extra(extra));
  return found;
}

}  // namespace dpsinter
