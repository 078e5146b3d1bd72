// The se_e2_a descriptor block. docs/maths.md has the formulas, with the same symbols.
#pragma once

#include <cstddef>
#include <optional>
#include <variant>
#include <vector>

#include "model/network.h"
#include "model/spline.h"

namespace dpsinter {

// G(x): a network, or the table that `dp compress` left in its place.
using Embedding = std::variant<Network, Spline>;

// PyTorch's two ways to leave neighbours out. In both, the pair's empty slots still add to T₀.
enum class Exclusion {
  none,
  hidden,  // The neighbours count as empty slots: `pair_exclude_types`.
  erased,  // They take their slots, and add nothing: a descriptor's `exclude_types`.
};

// What a centre of one type sees of the neighbours of one type.
struct TypePair {
  // An index into the block's embeddings. An excluded pair has none, and adds nothing at all.
  std::optional<std::size_t> embedding;
  double mean = 0;        // avg[t,u,0]
  double scalar_std = 1;  // std[t,u,0]
  double vector_std = 1;  // std[t,u,1]
  // The channels of f and then those of g, as functions of s from 0 up. Closer pairs, with s at or
  // past its upper end, go through the embedding.
  std::optional<Spline> table;
  Exclusion exclusion = Exclusion::none;

  // Whether the neighbours' positions matter. If not, there is no table.
  bool interacts() const { return embedding && exclusion == Exclusion::none; }

  bool operator==(const TypePair&) const = default;
};

struct SeABlock {
  double rcut = 0;
  double rcut_smth = 0;
  double switch_width = 0;  // w: rcut - rcut_smth, as the source file rounds it.
  std::vector<std::size_t> sel;
  double normalization = 1;  // N: the sum of `sel` as first trained.
  std::size_t channels = 0;  // M: the width of every embedding's output.
  std::size_t axis_neuron = 0;
  std::vector<Embedding> embeddings;  // One-sided types share theirs between centre types.
  std::vector<TypePair> pairs;        // [centre type][neighbour type]
  double protection = 0;              // ε: `env_protection`

  std::size_t ntypes() const { return sel.size(); }
  std::size_t outputs() const { return channels * axis_neuron; }
  const TypePair& pair(std::size_t centre, std::size_t neighbor) const {
    return pairs[centre * ntypes() + neighbor];
  }

  bool operator==(const SeABlock&) const = default;
};

}  // namespace dpsinter
