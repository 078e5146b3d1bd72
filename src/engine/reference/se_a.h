#pragma once

#include <memory>

#include "engine/reference/descriptor.h"
#include "model/se_a.h"

namespace dpsinter::reference {

std::unique_ptr<Descriptor> describe(const SeABlock& block, const Environment& around);

}  // namespace dpsinter::reference
