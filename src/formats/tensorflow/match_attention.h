// Recognising the attention layers of se_atten.
#pragma once

#include <array>

#include "formats/tensorflow/match.h"

namespace dpsinter::tensorflow {

// One layer, with its constants not yet copied.
struct MatchedAttention {
  std::array<MatchedLayer, 4> linear;  // Query, key, value and out.
  const Term* scale;
  const Term* shift;
  SeAtten settings;  // With no layers.

  AttentionLayer copy(Terms& terms) const;
  bool operator==(const MatchedAttention&) const = default;
};

// What a layer takes. Each has one value or row for each slot.
struct AttentionInputs {
  const Term* x = nullptr;
  const Term* weight =
      nullptr;  // w if the layer is smooth, and otherwise 1 for the slots that count.
  const Term* vectors = nullptr;  // Null without `attn_dotr`.
};

// Empty if `output` is not that of a layer normalisation. Fails if it is, but not after attention.
std::optional<MatchedAttention> match_attention(const Term* output, std::size_t slots,
                                                AttentionInputs& inputs);

}  // namespace dpsinter::tensorflow
