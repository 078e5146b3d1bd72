// The plugin's sources, which every installation of dpsinter carries.
#pragma once

#include <filesystem>
#include <string>

namespace dpsinter::plugin {

class Sources {
 public:
  // Fails if the installation lacks them.
  Sources();

  const std::filesystem::path& folder() const { return folder_; }
  // This is libdpsinter, which the styles call.
  const std::filesystem::path& library() const { return library_; }

  // Returns a C++ file that includes all sources of the styles, each under `prefix`.
  std::string as_one_file(const std::string& prefix) const;

  // Fills `target` with the files that go into LAMMPS's own source folder.
  void write_for_compiling_in(const std::filesystem::path& target) const;

 private:
  std::filesystem::path folder_;
  std::filesystem::path library_;
};

}  // namespace dpsinter::plugin
