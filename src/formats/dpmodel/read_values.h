// Reading the head of a dipole, a polarisability, a density of states or a property.
#pragma once

#include "formats/dpmodel/source.h"

namespace dpsinter::dpmodel {

// `description` is the Document's "model". The model must have its blocks, and an energy head with
// the nets and the excluded types of the description, which this turns into one of `kind`.
void read_values(Source& source, const Json& description, Head::Kind kind, Model& model);

}  // namespace dpsinter::dpmodel
