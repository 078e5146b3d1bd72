// What the parts of dpsinter._native share.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "core/log.h"

namespace dpsinter {

namespace nb = nanobind;
using Path = std::filesystem::path;
template <typename T>
using Input = nb::ndarray<const T, nb::c_contig, nb::device::cpu>;

// Messages quote files, which need not be UTF-8.
inline nb::object to_python_text(std::string_view text) {
  return nb::steal(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

// Runs `work` without the GIL, and then raises its warnings as Python's.
template <typename Work>
void run_released(Work work) {
  std::vector<std::string> warnings;
  {
    const nb::gil_scoped_release released;
    WarningCapture capture;
    work();
    warnings = std::move(capture.warnings);
  }
  for (const std::string& warning : warnings) {
    nb::module_::import_("dpsinter._warn").attr("warn")(to_python_text(warning));
  }
}

template <typename T>
std::vector<T> to_vector(const Input<T>& array) {
  return {array.data(), array.data() + array.size()};
}

// Flat, unless it is given a shape.
inline nb::ndarray<nb::numpy, double> to_array(std::vector<double> values,
                                               std::vector<std::size_t> shape = {}) {
  auto* owned = new std::vector<double>(std::move(values));
  const nb::capsule owner(owned, [](void* p) noexcept { delete static_cast<decltype(owned)>(p); });
  if (shape.empty()) shape = {owned->size()};
  return {owned->data(), shape.size(), shape.data(), owner};
}

void define_compression(nb::module_& module);
void define_files(nb::module_& module);

}  // namespace dpsinter
