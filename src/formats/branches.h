// A multi-task checkpoint holds several models, of which a user chooses one. DeePMD-kit calls them
// heads or branches.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dpsinter {

struct Branch {
  std::string name;
  std::vector<std::string> aliases;  // `model_branch_alias`

  bool operator==(const Branch&) const = default;
};

// This stands for the name of a head where any will do. No user can give it.
inline constexpr std::string_view any_branch("\0", 1);

// Returns the index of the branch with this name or alias, in any case of letters. Otherwise it
// lists them in an Unsupported, whose outline has them under "heads".
std::size_t choose_branch(const std::vector<Branch>& branches, std::string_view head);

// Returns their names as a list for a message.
std::string describe_branches(const std::vector<Branch>& branches);

}  // namespace dpsinter
