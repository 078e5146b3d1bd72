// A system whose frames stay in their files until they are asked for.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "systems/frame.h"

namespace dpsinter {

// An array that a data set can hold beside its frames, such as `atom_pref`.
struct ExtraArray {
  std::string name;
  std::size_t per_atom = 0;  // If this is zero, the array has one value for each frame.
  bool any_size = false;     // If so, the caller checks the number of values.
};

// Successive frames of a stored system.
struct StoredFrames {
  System system;
  // These are [array][frame][value]. A frame that lacks an array has no values.
  std::vector<std::vector<std::vector<double>>> extras;
};

class StoredSystem {
 public:
  virtual ~StoredSystem() = default;

  virtual std::size_t size() const = 0;
  // The numbers of frames in DeePMD-kit's folders "set.*". Other formats have none.
  virtual std::vector<std::size_t> set_sizes() const { return {}; }
  // Returns whether one frame can be read in a time that does not grow with the system.
  virtual bool seeks() const = 0;
  // Returns at least one and at most `count` frames, from number `first` on.
  virtual StoredFrames read(std::size_t first, std::size_t count,
                            std::span<const ExtraArray> extras) const = 0;
  // For messages: "data/set.001/virial.npy: frame 3", where `array` is "virial".
  virtual std::string describe(std::size_t frame, std::string_view array) const = 0;
};

// The name is one for read_system(). Returns null unless it is a data folder or an HDF5 group.
std::unique_ptr<StoredSystem> open_stored_system(const std::string& name);

}  // namespace dpsinter
