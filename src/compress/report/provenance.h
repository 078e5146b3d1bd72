// What a reader needs in order to repeat a check, and to tell that it was of a given file.
#pragma once

#include <string>
#include <vector>

namespace dpsinter {

struct Provenance {
  std::string version;
  std::vector<std::string> command;
  std::string cpu;
  std::string original_sha256;
  std::string compressed_sha256;  // This is empty if there is no such file.
};

// The two paths are those of the models. The second may be empty.
Provenance provenance_of(std::vector<std::string> command, const std::string& original,
                         const std::string& compressed);

}  // namespace dpsinter
