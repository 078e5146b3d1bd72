#include "formats/torch/archive.h"

#include <zip.h>

#include "core/error.h"
#include "core/text.h"

namespace dpsinter::torch {
namespace {

zip_t* open_zip(std::string_view bytes) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error);
  zip_t* opened = source != nullptr ? zip_open_from_source(source, ZIP_RDONLY, &error) : nullptr;
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (opened != nullptr) return opened;
  zip_source_free(source);
  fail("the zip archive is cut short or corrupt: {}", cause);
}

}  // namespace

Archive::Archive(std::string_view bytes)
    : zip_(open_zip(bytes), zip_discard), bytes_left_((std::size_t{64} << 20) + 8 * bytes.size()) {
  const char* first = zip_get_name(zip_.get(), 0, ZIP_FL_ENC_RAW);
  const std::string_view name = first != nullptr ? first : "";
  folder_ = name.substr(0, name.find('/') + 1);
}

bool Archive::contains(const std::string& name) const {
  return zip_name_locate(zip_.get(), (folder_ + name).c_str(), ZIP_FL_ENC_RAW) >= 0;
}

std::string Archive::read(const std::string& name, std::size_t max_bytes) {
  const zip_int64_t index = zip_name_locate(zip_.get(), (folder_ + name).c_str(), ZIP_FL_ENC_RAW);
  zip_stat_t about;
  if (index < 0 || zip_stat_index(zip_.get(), index, 0, &about) != 0) {
    fail("the archive has no entry {}", quote(name));
  }
  if (about.size > max_bytes) {
    fail("its entry {} has {} bytes, past the limit of {}", quote(name), about.size, max_bytes);
  }
  if (about.size > bytes_left_) fail("it unpacks to far more than the file's size");
  bytes_left_ -= about.size;

  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> entry(
      zip_fopen_index(zip_.get(), index, 0), zip_fclose);
  std::string bytes(about.size + 1, '\0');
  // The checksum is compared only by a read that finds the end.
  if (!entry ||
      zip_fread(entry.get(), bytes.data(), about.size) != static_cast<zip_int64_t>(about.size) ||
      zip_fread(entry.get(), &bytes.back(), 1) != 0) {
    fail("its entry {} is corrupt: {}", quote(name),
         entry ? zip_file_strerror(entry.get()) : zip_strerror(zip_.get()));
  }
  bytes.pop_back();
  return bytes;
}

}  // namespace dpsinter::torch
