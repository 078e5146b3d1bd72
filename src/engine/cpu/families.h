// The CPU engine's code for each family of descriptors. What is made refers to the block, and to
// what the context refers to.
#pragma once

#include "engine/cpu/descriptor.h"

namespace dpsinter::cpu {

// T is a sum of each neighbour's own f and g. With no axes the descriptor is T₀ itself.
template <typename T>
std::unique_ptr<Descriptor<T>> make_radial(const Block& block, const DescriptorContext<T>& context,
                                           std::size_t axes, bool appends_type);
template <typename T>
std::unique_ptr<Descriptor<T>> make_three_body(const Block& block,
                                               const DescriptorContext<T>& context);
template <typename T>
std::unique_ptr<Descriptor<T>> make_attention(const Block& block, const SeAtten& family,
                                              const DescriptorContext<T>& context);

template <typename T>
auto make_descriptor(const Block& block, const SeA& family, const DescriptorContext<T>& context) {
  return make_radial(block, context, family.axis_neuron, false);
}

template <typename T>
auto make_descriptor(const Block& block, const SeR& /*family*/,
                     const DescriptorContext<T>& context) {
  return make_radial(block, context, 0, false);
}

template <typename T>
auto make_descriptor(const Block& block, const SeT& /*family*/,
                     const DescriptorContext<T>& context) {
  return make_three_body(block, context);
}

template <typename T>
auto make_descriptor(const Block& block, const SeAtten& family,
                     const DescriptorContext<T>& context) {
  return family.layers.empty()
             ? make_radial(block, context, family.axis_neuron, family.appends_type)
             : make_attention(block, family, context);
}

}  // namespace dpsinter::cpu
