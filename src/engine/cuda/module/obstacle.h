// Words for why a GPU cannot run the kernels. They need no CUDA, so that they can be tested.
#pragma once

#include <string>

namespace dpsinter::cuda {

// Versions are in CUDA's form, such as 12040 for 12.4.
inline std::string old_driver_message(int driver, int build) {
  const auto text = [](int version) {
    return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
  };
  return "the NVIDIA driver is for CUDA " + text(driver) + ", and this build needs " + text(build) +
         "; update the driver, or build with an older toolkit";
}

// The capability is as in 86 for 8.6, and `cause` is in CUDA's own words.
inline std::string unloadable_message(int capability, int driver, int build,
                                      const std::string& cause) {
  const std::string own = std::to_string(capability / 10) + "." + std::to_string(capability % 10);
  if (capability < 80) return "its compute capability is " + own + ", and the kernels need 8.0";
  if (driver < build) return old_driver_message(driver, build) + " (" + cause + ")";
  return "CUDA cannot load the kernels for compute capability " + own + ": " + cause;
}

}  // namespace dpsinter::cuda
