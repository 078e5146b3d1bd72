#include "systems/io/deepmd.h"

#include <algorithm>

#include "core/error.h"
#include "systems/io/limits.h"

namespace dpsinter {
namespace {

// An array of a set, with one row for each frame.
struct Rows {
  std::string path;
  Array array;
  std::size_t width = 0;

  std::span<const double> row(std::size_t frame) const {
    return {array.values.data() + frame * width, width};
  }
  // Runs `work` on a row, and names the file and the frame in any Error.
  template <typename Work>
  void check(std::size_t frame, Work&& work) const {
    try {
      std::forward<Work>(work)(row(frame));
    } catch (const Error& error) {
      fail("{}: frame {}: {}", path, frame, error.what());
    }
  }
};

// `named` is the length of the type map, or zero if there is none.
std::vector<int> to_types(std::span<const double> values, std::size_t named) {
  std::vector<int> types;
  types.reserve(values.size());
  for (const double value : values) {
    if (!(value >= virtual_type && value < system_limits::types) || value != std::floor(value)) {
      fail("atom {} has the type {}, expected an integer from {} to {}", types.size(), value,
           virtual_type, system_limits::types - 1);
    }
    if (named > 0 && value >= static_cast<double>(named)) {
      fail("atom {} has the type {}, but type_map.raw names only types 0 to {}", types.size(),
           value, named - 1);
    }
    types.push_back(static_cast<int>(value));
  }
  return types;
}

// Reads the arrays named `prefix` + key + `suffix`.
class SetReader {
 public:
  SetReader(const DataStore& store, std::string prefix, std::string suffix, std::size_t atoms)
      : store_(store), prefix_(std::move(prefix)), suffix_(std::move(suffix)), atoms_(atoms) {}

  bool has(const std::string& key) const { return store_.contains(prefix_ + key + suffix_); }

  // Appends the set's frames to `system`. `types` are those of type.raw.
  void read(System& system, const std::vector<int>& types) {
    read_positions(system, types);
    if (has("real_atom_types")) read_types(system.type_map.size());
    if (!store_.contains("nopbc")) read_cells();

    if (has("energy")) {
      const Rows rows = load_finite("energy", 1);
      for (std::size_t i = 0; i < frames_.size(); ++i) frames_[i].labels.energy = rows.array[i];
    }
    read_label("force", 3 * atoms_, &Labels::forces);
    read_label("virial", 9, &Labels::virial);
    read_label(has("atom_ener") ? "atom_ener" : "atomic_ener", atoms_, &Labels::atomic_energy);
    read_label(has("atom_virial") ? "atom_virial" : "atomic_virial", 9 * atoms_,
               &Labels::atomic_virial);
    read_parameter("fparam", 1, &Frame::fparam);
    read_parameter("aparam", atoms_, &Frame::aparam);

    with_context(store_.path_of(prefix_ + "coord" + suffix_), [&] {
      for (std::size_t i = 0; i < frames_.size(); ++i) {
        with_context(fmt::format("frame {}", i), [&] { validate(frames_[i]); });
      }
    });
  }

 private:
  Rows load(const std::string& key) const {
    const std::string entry = prefix_ + key + suffix_;
    return {store_.path_of(entry), store_.numbers(entry)};
  }

  // As in DeePMD-kit, any shape with the right number of values will do.
  void set_width(Rows& rows, std::size_t width) const {
    if (rows.array.size() != frames_.size() * width) {
      fail("{}: its shape is {}, expected [{}, {}] to go with coord{}", rows.path,
           describe_shape(rows.array.shape), frames_.size(), width, suffix_);
    }
    rows.width = width;
  }

  static void require_finite(const Rows& rows) {
    for (std::size_t index = 0; index < rows.array.size(); ++index) {
      if (std::isfinite(rows.array[index])) continue;
      fail("{}: frame {}: a value is {}, expected a finite number", rows.path, index / rows.width,
           rows.array[index]);
    }
  }

  Rows load_finite(const std::string& key, std::size_t width) const {
    Rows rows = load(key);
    set_width(rows, width);
    require_finite(rows);
    return rows;
  }

  void read_positions(System& system, const std::vector<int>& types) {
    Rows rows = load("coord");
    const std::vector<std::size_t>& shape = rows.array.shape;
    const std::size_t count = shape.size() > 1 ? shape[0] : 1;
    if (count > system_limits::frames - system.frames.size()) {
      fail("{}: its frames take the system past the limit of {}", rows.path, system_limits::frames);
    }
    rows.width = 3 * atoms_;
    if (rows.array.size() != count * rows.width || (shape.size() > 2 && shape.back() != 3)) {
      fail("{}: its shape is {}, expected [frames, {}] for the {} atoms of type.raw", rows.path,
           describe_shape(shape), rows.width, atoms_);
    }
    system.frames.resize(system.frames.size() + count);
    frames_ = std::span(system.frames).last(count);
    for (std::size_t i = 0; i < count; ++i) {
      const std::span<const double> row = rows.row(i);
      frames_[i].types = types;
      frames_[i].positions.resize(atoms_);
      for (std::size_t k = 0; k < row.size(); ++k) frames_[i].positions[k / 3][k % 3] = row[k];
    }
  }

  void read_types(std::size_t named) {
    Rows rows = load("real_atom_types");
    set_width(rows, atoms_);
    for (std::size_t i = 0; i < frames_.size(); ++i) {
      rows.check(i, [&](std::span<const double> row) { frames_[i].types = to_types(row, named); });
    }
  }

  void read_cells() {
    if (!has("box")) {
      fail("{}: is missing; a system with no cell needs an empty file named nopbc",
           store_.path_of(prefix_ + "box" + suffix_));
    }
    const Rows rows = load_finite("box", 9);
    for (std::size_t i = 0; i < frames_.size(); ++i) {
      rows.check(i, [&](std::span<const double> row) {
        Cell& cell = frames_[i].cell;
        for (std::size_t k = 0; k < 9; ++k) cell.vectors[k / 3][k % 3] = row[k];
        cell.periodic = {true, true, true};
        validate(cell);
      });
    }
  }

  void read_label(const std::string& key, std::size_t width, std::vector<double> Labels::*label) {
    if (!has(key)) return;
    const Rows rows = load_finite(key, width);
    for (std::size_t i = 0; i < frames_.size(); ++i) {
      (frames_[i].labels.*label).assign(rows.row(i).begin(), rows.row(i).end());
    }
  }

  // A parameter has any number of values for each of a frame's `owners`.
  void read_parameter(const std::string& key, std::size_t owners,
                      std::vector<double> Frame::*parameter) {
    if (!has(key) || frames_.empty()) return;
    Rows rows = load(key);
    const std::vector<std::size_t>& shape = rows.array.shape;
    // Without this, an array with the rows of two sets would pass for one of twice the width.
    const bool rows_fit = shape.size() < 2 || frames_.size() == 1 ||
                          (shape[0] == 1 && owners > 1) || shape[0] == frames_.size() ||
                          shape[0] == frames_.size() * owners;
    if (!rows_fit || rows.array.size() % (frames_.size() * owners) != 0) {
      fail("{}: its shape is {}, expected [{}, {}] to go with coord{}", rows.path,
           describe_shape(shape), frames_.size(),
           owners == 1 ? "parameters" : fmt::format("{} × parameters", owners), suffix_);
    }
    rows.width = rows.array.size() / frames_.size();
    require_finite(rows);
    for (std::size_t i = 0; i < frames_.size(); ++i) {
      (frames_[i].*parameter).assign(rows.row(i).begin(), rows.row(i).end());
    }
  }

  const DataStore& store_;
  std::string prefix_;
  std::string suffix_;
  std::size_t atoms_;
  std::span<Frame> frames_;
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

System read_deepmd(const DataStore& store) {
  System system{.name = store.name()};
  if (!store.contains("type.raw")) fail("{}: is not a system: it has no type.raw", store.name());
  if (store.contains("type_map.raw")) {
    system.type_map = store.names("type_map.raw");
    if (system.type_map.empty()) fail("{}: it holds no names", store.path_of("type_map.raw"));
  }
  const std::vector<int> types = read_type_list(store, system.type_map.size());

  std::vector<std::string> sets = store.sets();
  std::sort(sets.begin(), sets.end());
  if (sets.empty()) {
    SetReader raw(store, "", ".raw", types.size());
    if (!raw.has("coord")) fail("{}: it has neither a set.* folder nor coord.raw", store.name());
    raw.read(system, types);
  }
  // In mixed-type data type.raw holds only placeholders, so a set without its own types is wrong.
  const auto types_of = [](const std::string& set) { return set + "/real_atom_types.npy"; };
  const auto is_mixed = [&](const std::string& set) { return store.contains(types_of(set)); };
  const bool mixed = std::any_of(sets.begin(), sets.end(), is_mixed);
  for (const std::string& set : sets) {
    if (mixed && !is_mixed(set)) {
      fail("{}: is missing, though other sets have one", store.path_of(types_of(set)));
    }
    SetReader(store, set + '/', ".npy", types.size()).read(system, types);
  }
  if (system.frames.empty()) fail("{}: it has no frames", store.name());
  return system;
}

}  // namespace dpsinter
