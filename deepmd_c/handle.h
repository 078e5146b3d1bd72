// What each of DeePMD-kit's opaque model pointers stands for here. Its callers cast freely between
// a model and its base class, so one type serves them all.
//
// A call reports a failure through the CheckOK function of its handle. But CP2K, for one, does not
// ask after computing, so a failure is also printed, and turns every result into NaN.
#pragma once

#include <algorithm>
#include <deque>
#include <limits>

#include "failure.h"
#include "member.h"

namespace deepmd_c {

// Returns a copy for DP_DeleteChar().
const char* handed_over(std::string_view text);

// One of the caller's arrays of results, which may be NULL.
template <typename T>
class Output {
 public:
  Output(T* data, std::size_t size) : data_(data), size_(data != nullptr ? size : 0) {}

  // Returns room for `count` values in float64, or NULL if this output is not wanted.
  double* room(std::vector<double>& buffer, std::size_t count) const {
    buffer.resize(data_ != nullptr ? count : 0);
    return buffer.empty() ? nullptr : buffer.data();
  }
  // The array is made of parts as long as `values`, and this sets one of them.
  void set(std::size_t part, const std::vector<double>& values) const {
    std::ranges::copy(values, data_ + part * values.size());
  }
  void spoil() const { std::fill_n(data_, size_, std::numeric_limits<T>::quiet_NaN()); }

 private:
  T* data_;
  std::size_t size_;
};

// A size that a caller gives may be negative, and then no array has any room.
inline std::size_t as_size(int count) { return static_cast<std::size_t>(std::max(count, 0)); }

class Handle {
 public:
  // `load` adds the members. If it throws, the handle has none, and keeps the cause for good.
  template <typename Load>
  static Handle* open(Load load) {
    auto* handle = new Handle;
    try {
      load(*handle);
    } catch (const std::exception& error) {
      handle->members.clear();
      handle->report(error.what());
    }
    return handle;
  }

  template <typename Work, typename... Outputs>
  void attempt(Work work, const Outputs&... outputs) {
    try {
      if (members.empty()) fail(error_);
      work();
    } catch (const std::exception& error) {
      report(error.what());
      (outputs.spoil(), ...);
    }
  }

  // This is CheckOK: it gives the last failure since the call before, or an empty string.
  const char* take_error();
  // That of the first member, or zeros.
  dpsinter_description about() const;
  const char* type_map() const;

  std::deque<Member> members;
  std::vector<int> selected_types;  // Of a model of tensors.
  bool warned_of_long_range = false;
  // These hold one frame's results in float64.
  std::vector<double> forces, virial, atomic_energy, atomic_virial;

 private:
  void report(const char* message);

  std::string error_;
};

}  // namespace deepmd_c
