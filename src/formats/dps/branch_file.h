// The checkpoint of a multi-task run is a .dps file that holds a whole checkpoint for each head.
#pragma once

#include "formats/branches.h"

namespace dpsinter::dps {

// There is one checkpoint for each branch.
std::string join_branches(const std::vector<Branch>& branches,
                          const std::vector<std::string>& checkpoints);

struct BranchFile {
  std::vector<Branch> branches;
  std::vector<std::string_view> checkpoints;  // These lie in the file's bytes.
};

// Any other .dps file gives no branches.
BranchFile split_branches(std::string_view bytes);

}  // namespace dpsinter::dps
