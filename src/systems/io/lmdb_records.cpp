#include "systems/io/lmdb_records.h"

#include <cmath>
#include <map>
#include <msgpack/adaptor/bool.hpp>
#include <msgpack/object.hpp>
#include <msgpack/unpack.hpp>

#include "core/error.h"
#include "core/text.h"
#include "systems/io/deepmd.h"
#include "systems/io/limits.h"
#include "systems/io/npy.h"

namespace dpsinter {
namespace {

constexpr std::size_t deepest_record = 16;

// The handle owns the lists and maps. Texts and bytes stay in the record.
msgpack::object_handle unpack_record(std::string_view record) {
  const std::size_t size = record.size();
  const auto in_place = [](msgpack::type::object_type, std::size_t, void*) { return true; };
  try {
    return msgpack::unpack(record.data(), size, in_place, nullptr,
                           msgpack::unpack_limit(size, size, size, size, size, deepest_record));
  } catch (const msgpack::unpack_error& error) {
    fail("its record is not valid MessagePack: {}", error.what());
  }
}

std::string_view text_in(const msgpack::object& value) {
  if (value.type == msgpack::type::STR) return {value.via.str.ptr, value.via.str.size};
  if (value.type == msgpack::type::BIN) return {value.via.bin.ptr, value.via.bin.size};
  fail("it is no text");
}

std::span<const msgpack::object> items_in(const msgpack::object& value) {
  if (value.type != msgpack::type::ARRAY) fail("it is no list");
  return {value.via.array.ptr, value.via.array.size};
}

using Entries = std::map<std::string, const msgpack::object*, std::less<>>;

// An entry that is nil counts as absent.
Entries entries_in(const msgpack::object& value) {
  if (value.type != msgpack::type::MAP) fail("it does not have keys and values");
  Entries entries;
  for (const auto& [key, item] : std::span(value.via.map.ptr, value.via.map.size)) {
    const std::string_view name = with_context("a key", [&key = key] { return text_in(key); });
    if (!item.is_nil()) entries.emplace(name, &item);
  }
  return entries;
}

// NumPy calls a type "float32" or "<f4", and the reader of its files knows the second.
std::string npy_type(std::string_view name) {
  if (name == "bool" || name == "|b1") return "|u1";
  for (const std::string_view kind : {"float", "int", "uint"}) {
    if (!name.starts_with(kind)) continue;
    if (const auto bits = to_integer(name.substr(kind.size())))
      return fmt::format("<{}{}", kind[0], *bits / 8);
  }
  return std::string(name);
}

std::vector<double> numbers_in(const msgpack::object& value) {
  switch (value.type) {
    case msgpack::type::BOOLEAN:
      return {value.via.boolean ? 1.0 : 0.0};
    case msgpack::type::POSITIVE_INTEGER:
      return {static_cast<double>(value.via.u64)};
    case msgpack::type::NEGATIVE_INTEGER:
      return {static_cast<double>(value.via.i64)};
    case msgpack::type::FLOAT32:
    case msgpack::type::FLOAT64:
      return {value.via.f64};
    default:
      break;
  }
  const Entries parts = value.type == msgpack::type::MAP ? entries_in(value) : Entries();
  if (!parts.contains("type") || !parts.contains("data"))
    fail("it is neither a number nor an array with a type and data");
  return parse_npy_values(npy_type(text_in(*parts.at("type"))), text_in(*parts.at("data")));
}

std::uint32_t count_in(const msgpack::object& value, std::size_t most) {
  if (value.type != msgpack::type::POSITIVE_INTEGER || value.via.u64 > most)
    fail("expected a whole number from 0 to {}", most);
  return static_cast<std::uint32_t>(value.via.u64);
}

// A record can have dpdata's plural names for the arrays of a data folder, or the folder's own.
std::string folder_name(std::string key) {
  static const std::map<std::string, std::string> plurals = {
      {"coords", "coord"}, {"cells", "box"},      {"energies", "energy"},
      {"forces", "force"}, {"virials", "virial"}, {"atom_types", "atype"}};
  const std::string flag = key.starts_with("find_") ? "find_" : "";
  key.erase(0, flag.size());
  if (const auto found = plurals.find(key); found != plurals.end()) return flag + found->second;
  if (key.starts_with("atomic_")) key.erase(key.find("ic_"), 2);
  return flag + key;
}

class FrameRecord {
 public:
  explicit FrameRecord(const msgpack::object& record) {
    for (const auto& [key, value] : entries_in(record)) entries_[folder_name(key)] = value;
  }

  // Returns no values for an array that is absent, or that its flag "find_NAME" marks as filler.
  std::vector<double> any(const std::string& name) const {
    if (!entries_.contains(name) || values("find_" + name) == std::vector{0.0}) return {};
    return values(name);
  }

  std::vector<double> sized(const std::string& name, std::size_t size) const {
    std::vector<double> found = any(name);
    if (!found.empty() && found.size() != size)
      fail("{}: it has {} values, expected {}", name, found.size(), size);
    return found;
  }

 private:
  std::vector<double> values(const std::string& name) const {
    const auto found = entries_.find(name);
    if (found == entries_.end()) return {};
    return with_context(name, [&] { return numbers_in(*found->second); });
  }

  Entries entries_;
};

Frame frame_in(const FrameRecord& record, std::size_t named_types) {
  Frame frame{.types = to_types(record.any("atype"), named_types, "the set's type_map")};
  const std::size_t atoms = frame.size();
  const std::vector<double> coord = record.sized("coord", 3 * atoms);
  if (coord.empty()) fail("it needs both atom_types and coords");
  frame.positions.resize(atoms);
  for (std::size_t k = 0; k < coord.size(); ++k) frame.positions[k / 3][k % 3] = coord[k];
  // A cell of zeros means that there is none.
  const std::vector<double> box = record.sized("box", 9);
  for (std::size_t k = 0; k < box.size(); ++k) {
    frame.cell.vectors[k / 3][k % 3] = box[k];
    if (box[k] != 0) frame.cell.periodic = {true, true, true};
  }
  for (const double energy : record.sized("energy", 1)) frame.labels.energy = energy;
  frame.labels.forces = record.sized("force", 3 * atoms);
  frame.labels.virial = record.sized("virial", 9);
  frame.labels.atomic_energy = record.sized("atom_ener", atoms);
  frame.labels.atomic_virial = record.sized("atom_virial", 9 * atoms);
  frame.fparam = record.any("fparam");
  frame.aparam = record.any("aparam");
  if (frame.aparam.size() % atoms != 0)
    fail("aparam: it has {} values for {} atoms", frame.aparam.size(), atoms);
  validate(frame);
  return frame;
}

}  // namespace

LmdbMetadata parse_lmdb_metadata(std::string_view record) {
  const msgpack::object_handle unpacked = unpack_record(record);
  const Entries entries = entries_in(unpacked.get());
  const auto with_entry = [&](const std::string& key, const auto& use) {
    if (entries.contains(key)) with_context(key, [&] { use(*entries.at(key)); });
  };
  LmdbMetadata metadata{.key_digits = 12};
  with_entry("nframes",
             [&](const auto& value) { metadata.frames = count_in(value, system_limits::frames); });
  if (metadata.frames == 0) fail("it has no frames");
  with_entry("frame_idx_fmt", [&](const auto& value) {
    const std::string_view text = text_in(value);
    const std::int64_t digits = to_integer(text.substr(0, text.size() - 1)).value_or(-1);
    if (text != "d" &&
        (!text.starts_with('0') || !text.ends_with('d') || digits < 0 || digits > 99))
      fail("it is {}, expected a format such as 012d", quote(text));
    metadata.key_digits = std::max<std::int64_t>(digits, 1);
  });
  with_entry("type_map", [&](const auto& value) {
    if (items_in(value).size() > system_limits::types)
      fail("the names are past the limit of {}", system_limits::types);
    for (const auto& name : items_in(value)) metadata.type_map.emplace_back(text_in(name));
  });
  const auto read_counts = [&](const std::string& key, std::size_t most, auto& counts) {
    with_entry(key, [&](const auto& value) {
      for (const auto& item : items_in(value)) counts.push_back(count_in(item, most));
      if (counts.size() != metadata.frames)
        fail("it has {} entries for {} frames", counts.size(), metadata.frames);
    });
  };
  read_counts("frame_nlocs", system_limits::atoms, metadata.atoms);
  read_counts("frame_system_ids", system_limits::frames, metadata.sources);
  return metadata;
}

void parse_lmdb_frame(std::string_view record, std::span<const ExtraArray> extras,
                      StoredFrames& out) {
  const msgpack::object_handle unpacked = unpack_record(record);
  const FrameRecord arrays(unpacked.get());
  const Frame& frame = out.system.frames.emplace_back(frame_in(arrays, out.system.type_map.size()));
  out.extras.resize(extras.size());
  for (std::size_t i = 0; i < extras.size(); ++i) {
    const std::size_t size = std::max<std::size_t>(extras[i].per_atom * frame.size(), 1);
    out.extras[i].push_back(extras[i].any_size ? arrays.any(extras[i].name)
                                               : arrays.sized(extras[i].name, size));
  }
}

}  // namespace dpsinter
