// DeePMD-kit's layout of a system, which is the same in a folder and in an HDF5 group.
#pragma once

#include <string>
#include <vector>

#include "core/array.h"
#include "systems/io/reading.h"
#include "systems/io/stored_array.h"
#include "systems/stored_system.h"

namespace dpsinter {

// The files of one system. An entry is a path inside it, such as "set.000/coord.npy". Errors name
// the entry, as path_of() spells it.
class DataStore {
 public:
  explicit DataStore(std::string name) : name_(std::move(name)) {}
  virtual ~DataStore() = default;

  const std::string& name() const { return name_; }
  std::string path_of(const std::string& entry) const {
    return name_.ends_with('/') ? name_ + entry : name_ + '/' + entry;
  }

  virtual std::vector<std::string> sets() const = 0;  // The folders "set.*", in any order.
  virtual bool contains(const std::string& entry) const = 0;
  virtual Array numbers(const std::string& entry) const = 0;
  // The same numbers, left in the file. The result must not outlive the store.
  virtual StoredArray open(const std::string& entry) const = 0;
  virtual std::vector<std::string> names(const std::string& entry) const = 0;

 private:
  std::string name_;
};

// A set is one folder "set.*", or the raw files of a system that has no such folder.
struct DeepmdSet {
  std::string prefix;
  std::string suffix;

  std::string entry(std::string_view array) const { return prefix + std::string(array) + suffix; }
};

// What all the frames of a system share.
struct DeepmdLayout {
  std::vector<std::string> type_map;
  std::vector<int> types;       // These are those of type.raw.
  std::vector<DeepmdSet> sets;  // They are in order of name.
};

DeepmdLayout read_layout(const DataStore& store);
System read_deepmd(const DataStore& store, Reading& reading);
[[noreturn]] void fail_without_frames(const DataStore& store, const DeepmdLayout& layout);

struct SetSize {
  std::size_t frames;
  bool seeks;  // As in StoredSystem.
};

SetSize measure_set(const DataStore& store, const DeepmdLayout& layout, const DeepmdSet& set);
// Fails unless the set still has `size` frames.
StoredFrames read_set(const DataStore& store, const DeepmdLayout& layout, const DeepmdSet& set,
                      std::size_t size, ValueRange frames, std::span<const ExtraArray> extras);

// `named` is the length of the type map, or zero if there is none. `source` names that map.
std::vector<int> to_types(std::span<const double> values, std::size_t named,
                          std::string_view source = "type_map.raw");

}  // namespace dpsinter
