// Writing the head of a dipole, a polarisability, a density of states or a property.
#pragma once

#include "formats/dpmodel/sink.h"

namespace dpsinter::dpmodel {

// `description` is the Document's "model" as for an energy. This puts in all that differs.
void write_values(const Sink& sink, Json& description);

}  // namespace dpsinter::dpmodel
