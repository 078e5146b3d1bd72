// The input of a type embedding with `use_econf_tebd`.
#pragma once

#include <string_view>
#include <vector>

namespace dpsinter::dpmodel {

// For each of the 118 spin orbitals up to 7p, whether the element's ground state fills it, as a
// unit vector of equal parts with signs. Fails on a name that is no element's.
std::vector<double> electron_configuration(std::string_view symbol);

}  // namespace dpsinter::dpmodel
