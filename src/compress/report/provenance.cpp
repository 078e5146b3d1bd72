#include "compress/report/provenance.h"

#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <array>
#include <fstream>

#include "core/file.h"
#include "core/text.h"
#include "model/validate.h"

namespace dpsinter {
namespace {

std::string sha256_of(const std::string& path) {
  const std::string bytes = read_file(path, model_limits::file_bytes);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

// Virtual machines often give only a brand as the name, and Arm gives no name at all.
std::string cpu_name() {
  std::vector<std::string> parts;
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line) && !line.empty();) {
    const std::size_t colon = line.find(':');
    const std::string_view key = trim(std::string_view(line).substr(0, colon));
    const std::string_view value = trim(std::string_view(line).substr(colon + 1));
    if (key == "model name") parts.emplace(parts.begin(), value);
    if (key == "cpu family" || key == "model" || key == "CPU implementer" || key == "CPU part")
      parts.push_back(fmt::format("{} {}", key, value));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

Provenance provenance_of(std::vector<std::string> command, const std::string& original,
                         const std::string& compressed) {
  return {DPSINTER_VERSION, std::move(command), cpu_name(), sha256_of(original),
          compressed.empty() ? "" : sha256_of(compressed)};
}

}  // namespace dpsinter
