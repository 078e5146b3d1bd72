// What training reads from a system's files besides its frames.
#pragma once

#include "train/batch.h"
#include "train/settings.h"

namespace dpsinter::train {

// Copies of frames that `numb_copy` may ask for in one system. Each takes 16 bytes.
inline constexpr std::size_t max_copies = 100'000'000;

struct DataFiles {
  // One folder "set.*", or all the frames of a system in DeePMD-kit's raw layout.
  struct Set {
    std::string prefix;  // An array's path is the prefix, its name and the suffix.
    std::string suffix;
    std::size_t frames = 0;
  };

  std::vector<Set> sets;  // Empty for a file of structures.
  // `numb_copy`: how often each frame comes in one pass over the system. Empty if each comes once.
  std::vector<std::size_t> copies;
  std::vector<LossArrays> arrays;  // Of each frame. Empty if the loss needs none.
};

// `system` is as read_system() gave it. `loss` decides which arrays are read.
DataFiles read_data_files(const System& system, const LossSettings& loss);

// For messages: "data/set.001/virial.npy: frame 3", where `array` is "virial".
std::string describe_label(const System& system, const DataFiles& files, std::size_t index,
                           std::string_view array);

}  // namespace dpsinter::train
