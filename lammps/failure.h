// Errors that may strike one rank, and must stop them all.
#pragma once

#include <new>
#include <sstream>
#include <stdexcept>
#include <string>

#include "lammps.h"

namespace dpsinter_lammps {

template <typename... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <typename... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw Failure(text(parts...));
}

// Collective. If any rank has a `message`, stops every rank with that of the lowest.
void stop_if_any(LAMMPS_NS::LAMMPS* lmp, std::string message);

// Collective. Inside `work`, no other collective call may follow what can fail on one rank alone.
template <typename Work>
void on_every_rank(LAMMPS_NS::LAMMPS* lmp, Work work) {
  std::string message;
  try {
    work();
  } catch (const Failure& failure) {
    message = failure.what();
  } catch (const std::bad_alloc&) {
    message = "out of memory";
  }
  stop_if_any(lmp, message);
}

// Collective. The `message` of this rank, on all.
std::string from_rank(LAMMPS_NS::LAMMPS* lmp, int rank, std::string message);

// Both print on the first rank only.
void warn(LAMMPS_NS::LAMMPS* lmp, const std::string& message);
void inform(LAMMPS_NS::LAMMPS* lmp, const std::string& message);

}  // namespace dpsinter_lammps
