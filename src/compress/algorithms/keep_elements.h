#pragma once

#include <string>
#include <vector>

#include "compress/algorithm.h"

namespace dpsinter {

// Cuts a model down to these elements, which become its types in this order.
std::unique_ptr<Algorithm> make_keep_elements(std::vector<std::string> elements);

}  // namespace dpsinter
