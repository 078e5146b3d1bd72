// A temporary folder in which programs are run, with no shell.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace dpsinter::plugin {

struct Outcome {
  // This is empty after success. Otherwise it ends a sentence, as in "exited with status 1".
  std::string failure;
  std::string output;  // Both streams, up to a limit.

  // A few lines that show the cause, each on a new line and indented.
  std::string excerpt() const;
};

class BuildFolder {
 public:
  // It is made inside `parent`, because a cluster's folder for temporary files may forbid programs.
  explicit BuildFolder(const std::filesystem::path& parent);
  BuildFolder(const BuildFolder&) = delete;
  BuildFolder& operator=(const BuildFolder&) = delete;
  ~BuildFolder();

  const std::filesystem::path& path() const { return folder_; }

  // The program starts in the folder, with no LAMMPS_PLUGIN_PATH. Fails if it cannot be started.
  Outcome run(std::vector<std::string> words) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace dpsinter::plugin
