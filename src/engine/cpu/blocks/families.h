// Each family of descriptors has an encoder. An encoder refers to its block, and to what the
// context refers to.
#pragma once

#include "engine/cpu/blocks/encoder.h"

namespace dpsinter::cpu {

template <typename T>
std::unique_ptr<Encoder<T>> make_radial(const Block& block, const EncoderContext<T>& context);
template <typename T>
std::unique_ptr<Encoder<T>> make_three_body(const Block& block, const EncoderContext<T>& context);
template <typename T>
std::unique_ptr<Encoder<T>> make_attention(const Block& block, const SeAtten& family,
                                           const EncoderContext<T>& context);
template <typename T>
std::unique_ptr<Encoder<T>> make_dpa4c(const Block& block, const EncoderContext<T>& context);

template <typename T>
std::unique_ptr<Encoder<T>> make_encoder(const Block& block, const EncoderContext<T>& context) {
  if (block.is_dpa4c()) return make_dpa4c(block, context);
  if (std::holds_alternative<SeT>(block.family)) return make_three_body(block, context);
  const auto* atten = std::get_if<SeAtten>(&block.family);
  if (atten != nullptr && !atten->layers.empty()) return make_attention(block, *atten, context);
  return make_radial(block, context);
}

}  // namespace dpsinter::cpu
