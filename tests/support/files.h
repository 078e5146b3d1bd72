// Where tests find their inputs and put their outputs, and how they look at errors.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "core/error.h"

namespace dpsinter::test {

// A path under tests/fixtures.
std::filesystem::path fixture(const std::string& name);

// The folder of other people's models and data: DPSINTER_SHARED, or ../shared beside the checkout.
std::filesystem::path shared_folder();

#define SKIP_WITHOUT_SHARED()                                                 \
  if (!std::filesystem::exists(::dpsinter::test::shared_folder() / "corpus")) \
  GTEST_SKIP() << "there is no corpus; set DPSINTER_SHARED"

// A fresh folder that is removed with everything in it.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// The message of the Error that `work` throws.
template <typename Work>
std::string error_of(Work work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "(no error)";
}

}  // namespace dpsinter::test
