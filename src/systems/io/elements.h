// The symbols of the elements, and type maps built from names as they are met.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dpsinter {

inline constexpr int last_element = 118;

std::string_view element_symbol(int atomic_number);  // From 1 to last_element.
// In atomic mass units.
std::optional<double> atomic_mass(std::string_view symbol);
bool is_element_symbol(std::string_view word);  // Case matters.

class TypeMapBuilder {
 public:
  int type_of(std::string_view name);  // A new name gets the next type.
  std::vector<std::string> names() const;

 private:
  std::map<std::string, int, std::less<>> types_;
};

}  // namespace dpsinter
