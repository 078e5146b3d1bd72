#include "formats/branches.h"

#include <fmt/ranges.h>
#include <strings.h>

#include <algorithm>

#include "formats/json.h"

namespace dpsinter {

std::string describe_branches(const std::vector<Branch>& branches) {
  std::vector<std::string> names(branches.size());
  std::ranges::transform(branches, names.begin(),
                         [](const Branch& one) { return quote(one.name); });
  return fmt::format("{}", fmt::join(names, ", "));
}

std::size_t choose_branch(const std::vector<Branch>& branches, std::string_view head) {
  if (branches.empty()) fail("its list of heads is empty");
  if (head == any_branch) return 0;
  const auto is_alike = [&](const std::string& name) {
    return ::strcasecmp(name.c_str(), std::string(head).c_str()) == 0;
  };
  auto found = std::ranges::find(branches, head, &Branch::name);
  if (found == branches.end()) {
    found = std::ranges::find_if(branches, [&](const Branch& one) {
      return is_alike(one.name) || std::ranges::any_of(one.aliases, is_alike);
    });
  }
  if (found != branches.end() && !head.empty()) return found - branches.begin();
  formats::Json outline = {{"supported", true}};
  for (const Branch& one : branches)
    outline["heads"].push_back({{"name", one.name}, {"aliases", one.aliases}});
  const std::string names = describe_branches(branches);
  throw Unsupported(head.empty() ? fmt::format("it has the heads {}; choose one with --head or "
                                               "head=, or take one out with dpsinter freeze --head",
                                               names)
                                 : fmt::format("it has no head {} (it has {})", quote(head), names),
                    formats::to_text(outline));
}

}  // namespace dpsinter
