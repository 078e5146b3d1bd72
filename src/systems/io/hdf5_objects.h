// Reading from an HDF5 file that nobody has vouched for. Hold `library_mutex` while any of these
// exist.
#pragma once

#include <hdf5.h>

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>
#include <optional>

#include "core/array.h"
#include "core/error.h"
#include "core/text.h"
#include "systems/io/limits.h"
#include "systems/io/stored_array.h"

namespace dpsinter::hdf5 {

inline constexpr std::size_t max_path_length = 1024;
inline constexpr std::size_t max_name_length = 1024;
// Deflate shrinks data by 1032 times at most.
inline constexpr std::size_t max_expansion = 1100;

// Not every build of the library is safe for threads.
inline std::mutex library_mutex;

// The library's own words for its last failure, from the place that found it.
inline std::string last_failure() {
  std::array<char, 256> text{};
  const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* out) -> herr_t {
    if (depth == 0 && error->desc != nullptr) {
      std::string_view(error->desc).copy(static_cast<char*>(out), sizeof(text) - 1);
    }
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, text.data());
  return quote(text.data());
}

template <typename Status>
Status checked(Status status) {
  if (status < 0) fail("HDF5 cannot read it: {}", last_failure());
  return status;
}

// Owns an identifier of any kind.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(checked(id)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { H5Idec_ref(id_); }

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

// One dataset, checked to lie inside the file and to be no larger than what is stored can explain.
class Dataset {
 public:
  Dataset(hid_t id, std::size_t file_bytes)
      : id_(id), type_(H5Dget_type(id_)), space_(H5Dget_space(id_)) {
    const Handle creation(H5Dget_create_plist(id_));
    const H5D_layout_t layout = H5Pget_layout(creation);
    if (layout == H5D_VIRTUAL || H5Pget_external_count(creation) != 0) {
      fail("its values are stored outside the dataset, and are not followed");
    }
    const int filters = checked(H5Pget_nfilters(creation));
    for (int index = 0; index < filters; ++index) {
      // Any other would make the library load a plug-in.
      const H5Z_filter_t filter =
          H5Pget_filter2(creation, index, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
      if (filter < H5Z_FILTER_DEFLATE || filter > H5Z_FILTER_SCALEOFFSET) {
        fail("it is compressed with filter {}, which is not supported; use gzip", filter);
      }
    }

    std::array<hsize_t, H5S_MAX_RANK> extents{};
    const int rank = checked(H5Sget_simple_extent_dims(space_, extents.data(), nullptr));
    shape_.assign(extents.begin(), extents.begin() + rank);
    if (H5Sget_simple_extent_type(space_) == H5S_NULL) shape_ = {0};
    count_ = element_count(shape_, system_limits::values);
    if (count_ == 0) return;

    // Values that were never written would read as zeros.
    const std::size_t stored = std::min<std::size_t>(H5Dget_storage_size(id_), file_bytes);
    const std::size_t size = H5Tget_size(type_);
    const std::size_t room = filters > 0 ? stored * max_expansion : stored;
    if (size == 0 || count_ > room / size ||
        (layout == H5D_CHUNKED && !has_every_chunk(creation))) {
      fail("its shape is {}, but the file does not hold that many values", describe_shape(shape_));
    }
  }

  std::vector<std::size_t> shape() const { return shape_; }

  Array numbers() const {
    require_numbers();
    Array array{shape_, std::vector<double>(count_)};
    read(H5T_NATIVE_DOUBLE, array.values.data());
    return array;
  }

  // The values of the ranges, one after another. Whole rows of the first axis are read.
  std::vector<double> numbers(std::span<const ValueRange> ranges) const {
    if (ranges.size() == 1 && ranges[0].count == count_) return numbers().values;
    require_numbers();
    std::vector<double> values;
    for (const ValueRange& range : ranges) {
      const std::size_t width = count_ / shape_[0];
      std::vector<hsize_t> start(shape_.size());
      std::vector<hsize_t> extents(shape_.begin(), shape_.end());
      start[0] = range.first / width;
      extents[0] = (range.end() + width - 1) / width - start[0];
      const Handle part(H5Scopy(space_));
      checked(H5Sselect_hyperslab(part, H5S_SELECT_SET, start.data(), nullptr, extents.data(),
                                  nullptr));
      const Handle memory(
          H5Screate_simple(static_cast<int>(extents.size()), extents.data(), nullptr));
      std::vector<double> rows(extents[0] * width);
      checked(H5Dread(id_, H5T_NATIVE_DOUBLE, memory, part, H5P_DEFAULT, rows.data()));
      const double* first = rows.data() + range.first % width;
      values.insert(values.end(), first, first + range.count);
    }
    return values;
  }

  // float64 for whole numbers.
  DType dtype() const {
    const std::size_t size = H5Tget_class(type_) == H5T_FLOAT ? H5Tget_size(type_) : 8;
    return size <= 4 ? DType::float32 : DType::float64;
  }

  std::vector<std::string> names() const {
    if (H5Tget_class(type_) != H5T_STRING) fail("it does not hold text");
    if (count_ > system_limits::types)
      fail("the names are past the limit of {}", system_limits::types);
    std::vector<std::string> names;
    const Handle memory_type(H5Tcopy(type_));
    if (checked(H5Tis_variable_str(type_)) > 0) {
      std::vector<char*> texts(count_);
      read(memory_type, texts.data());
      for (char* text : texts) {
        names.emplace_back(trim(text == nullptr ? "" : text));
        H5free_memory(text);
      }
      return names;
    }
    const std::size_t width = H5Tget_size(type_);
    if (width > max_name_length) fail("its names are past the limit of {} bytes", max_name_length);
    std::string packed(count_ * width, '\0');
    read(memory_type, packed.data());
    for (std::size_t index = 0; index < count_; ++index) {
      const std::string_view padded = std::string_view(packed).substr(index * width, width);
      names.emplace_back(trim(padded.substr(0, padded.find('\0'))));
    }
    return names;
  }

 private:
  void require_numbers() const {
    const H5T_class_t kind = H5Tget_class(type_);
    if ((kind != H5T_FLOAT && kind != H5T_INTEGER) || !has_sound_bits(kind)) {
      fail("it does not hold numbers");
    }
  }

  bool has_every_chunk(hid_t creation) const {
    std::array<hsize_t, H5S_MAX_RANK> chunk{};
    const int rank = checked(H5Pget_chunk(creation, H5S_MAX_RANK, chunk.data()));
    if (static_cast<std::size_t>(rank) != shape_.size()) return false;
    hsize_t expected = 1;
    for (int axis = 0; axis < rank; ++axis) {
      if (chunk[axis] == 0) return false;
      expected *= (shape_[axis] + chunk[axis] - 1) / chunk[axis];
    }
    hsize_t present = 0;
    checked(H5Dget_num_chunks(id_, space_, &present));
    return present == expected;
  }

  // The library converts numbers by the bit positions in the file, without checking them.
  bool has_sound_bits(H5T_class_t kind) const {
    const std::size_t bits = 8 * H5Tget_size(type_);
    const std::size_t used = checked(H5Tget_offset(type_)) + H5Tget_precision(type_);
    if (bits > 128 || used == 0 || used > bits) return false;
    if (kind == H5T_INTEGER) return true;
    std::size_t sign = 0;
    std::size_t exponent = 0;
    std::size_t exponent_bits = 0;
    std::size_t mantissa = 0;
    std::size_t mantissa_bits = 0;
    checked(H5Tget_fields(type_, &sign, &exponent, &exponent_bits, &mantissa, &mantissa_bits));
    return sign < bits && exponent_bits > 0 && exponent + exponent_bits <= sign &&
           mantissa_bits > 0 && mantissa + mantissa_bits <= exponent;
  }

  void read(hid_t memory_type, void* out) const {
    if (count_ > 0) checked(H5Dread(id_, memory_type, H5S_ALL, H5S_ALL, H5P_DEFAULT, out));
  }

  Handle id_;
  Handle type_;
  Handle space_;
  std::vector<std::size_t> shape_;
  std::size_t count_ = 0;
};

inline hid_t open_file(const std::string& file) {
  // Printing stays off, because after a damaged file the library also prints as the process ends.
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  // The file systems of clusters often have no locks.
  checked(H5Pset_file_locking(access, true, true));
  return checked(H5Fopen(file.c_str(), H5F_ACC_RDONLY, access));
}

// A group of an open file. Paths that pass through a link to another file are refused.
class Group {
 public:
  Group(const std::string& file, const std::string& path)
      : file_(with_context(file, [&] { return open_file(file); })),
        access_(H5Pcreate(H5P_DATASET_ACCESS)),
        id_(with_context(file + '#' + path, [&] { return open_group(path); })) {}

  bool contains(const std::string& path) const { return has_link(id_, path); }

  Dataset dataset(const std::string& path) const {
    if (!contains(path)) fail("is missing");
    hsize_t file_bytes = 0;
    checked(H5Fget_filesize(file_, &file_bytes));
    return {followed(H5Dopen2(id_, path.c_str(), access_)), file_bytes};
  }

  // An attribute that holds one string of any length, if there is one.
  std::optional<std::string> text_attribute(const char* name) const {
    if (checked(H5Aexists(id_, name)) == 0) return std::nullopt;
    const Handle attribute(H5Aopen(id_, name, H5P_DEFAULT));
    const Handle type(H5Aget_type(attribute));
    const Handle space(H5Aget_space(attribute));
    if (H5Tis_variable_str(type) <= 0 || H5Sget_simple_extent_npoints(space) != 1)
      return std::nullopt;
    char* text = nullptr;
    checked(H5Aread(attribute, type, &text));
    const std::unique_ptr<char, herr_t (*)(void*)> owner(text, H5free_memory);
    return text == nullptr ? "" : text;
  }

  // The paths of its links, and if `recursive` those of every group under it. That walk follows
  // only hard links and enters each group once, so it ends in a cycle too.
  std::vector<std::string> links(bool recursive) const {
    std::vector<std::string> paths;
    const auto collect = [](hid_t, const char* path, const H5L_info_t*, void* out) -> herr_t {
      try {
        static_cast<std::vector<std::string>*>(out)->emplace_back(path);
      } catch (const std::bad_alloc&) {
        return -1;
      }
      return std::string_view(path).size() > max_path_length ? 1 : 0;
    };
    const herr_t stopped = checked(
        recursive ? H5Lvisit(id_, H5_INDEX_NAME, H5_ITER_NATIVE, collect, &paths)
                  : H5Literate(id_, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect, &paths));
    if (stopped > 0) fail("a path in it is past the limit of {} bytes", max_path_length);
    return paths;
  }

 private:
  hid_t open_group(const std::string& path) {
    const auto refuse = [](const char*, const char*, const char*, const char*, unsigned*, hid_t,
                           void* met) -> herr_t {
      *static_cast<bool*>(met) = true;
      return -1;
    };
    checked(H5Pset_elink_cb(access_, refuse, &met_external_link_));
    if (path != "/" && !has_link(file_, path)) fail("there is no such group");
    const Handle object(followed(H5Oopen(file_, path.c_str(), access_)));
    if (H5Iget_type(object) != H5I_GROUP) fail("is not a group");
    H5Iinc_ref(object);
    return object;
  }

  // Asking for a link under one that is absent is an error, so this asks level by level.
  bool has_link(hid_t from, const std::string& path) const {
    for (std::size_t end = 0; end != std::string::npos;) {
      end = path.find('/', end + 1);
      if (followed(H5Lexists(from, path.substr(0, end).c_str(), access_)) == 0) return false;
    }
    return true;
  }

  template <typename Status>
  Status followed(Status status) const {
    if (met_external_link_) fail("it is behind a link to another file, which is not followed");
    return checked(status);
  }

  mutable bool met_external_link_ = false;
  Handle file_;
  Handle access_;
  Handle id_;
};

}  // namespace dpsinter::hdf5
