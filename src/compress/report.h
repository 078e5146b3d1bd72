// What compression did, for people and for programs.
#pragma once

#include <string>

#include "compress/compress_file.h"

namespace dpsinter {

std::string to_text(const CompressReport& report);
std::string to_json_text(const CompressReport& report);

}  // namespace dpsinter
