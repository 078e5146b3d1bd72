// DeePMD-kit's layout of a system, which is the same in a folder and in an HDF5 group.
#pragma once

#include <string>
#include <vector>

#include "core/array.h"
#include "systems/frame.h"
#include "systems/io/reading.h"
#include "systems/io/stored_array.h"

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

// Reads the sets in order of name, or the raw files if there is no set.
System read_deepmd(const DataStore& store, Reading& reading);

}  // namespace dpsinter
