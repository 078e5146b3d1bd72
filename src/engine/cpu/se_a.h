#pragma once

#include "engine/cpu/descriptor.h"

namespace dpsinter::cpu {

// Refers to the block, and to what the context refers to.
template <typename T>
std::unique_ptr<Descriptor<T>> make_descriptor(const SeABlock& block,
                                               const DescriptorContext<T>& context);

}  // namespace dpsinter::cpu
