// A descriptor block: what all families share. docs/developers/maths.md has the formulas, with the
// same symbols.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <variant>
#include <vector>

#include "model/families.h"
#include "model/spline.h"

namespace dpsinter {

// G(x): a network, or the table that `dp compress` left in its place.
using Embedding = std::variant<Network, Spline>;

// Ways to leave neighbours out, in all of which the pair's empty slots still add to T.
enum class Exclusion {
  none,
  hidden,  // The neighbours count as empty slots: `pair_exclude_types`.
  erased,  // They take their slots, with a row of zeros: a descriptor's `exclude_types`.
  filled,  // With the mean in all four places of the row: that of a graph's smooth se_atten.
};

// What a centre of one type sees of the neighbours of one type.
struct TypePair {
  // An index into the block's embeddings. A pair with none adds nothing at all.
  std::optional<std::size_t> embedding;
  double mean = 0;        // avg[t,u,0]
  double scalar_std = 1;  // std[t,u,0]
  double vector_std = 1;  // std[t,u,1]
  // Of the pair's PairFunction, from 0 up. At or past its upper end the embedding is used.
  std::optional<Spline> table;
  Exclusion exclusion = Exclusion::none;

  // Whether the neighbours' positions matter.
  bool interacts() const { return embedding && exclusion == Exclusion::none; }

  bool operator==(const TypePair&) const = default;
};

enum class TypeMode {
  none,
  concat,  // The embedding takes x and then the types' values.
  strip,   // It takes x alone, and is multiplied by 1 + w · gate.
};

// How types enter an embedding that they share. The type `ntypes` is that of an empty slot.
struct TypeEmbedding {
  TypeMode mode = TypeMode::none;
  bool two_sided = false;  // Whether the centre's values follow the neighbour's.
  Array values;            // [ntypes, width]. An empty slot's are zeros.
  // One of these gives the gate: a network of the types' values, or [ntypes, ntypes + 1, channels].
  Network gate_network;
  Array gate_table;

  std::size_t width() const { return values.shape.size() == 2 ? values.shape[1] : 0; }
  std::size_t inputs() const { return (two_sided ? 2 : 1) * width(); }

  bool operator==(const TypeEmbedding&) const = default;
};

// The weight w with which a neighbour's type term and attention fade towards the cutoff.
enum class Damping {
  none,     // 1
  quintic,  // The switch of s, as in PyTorch.
  cubic,    // 1 - (1 - damping_length · s)³, as in graphs.
};

struct Block {
  Family family;
  std::size_t ntypes = 0;
  double rcut = 0;
  double rcut_smth = 0;
  double switch_width = 0;            // rcut - rcut_smth, as the source file rounds it.
  std::vector<std::size_t> sel;       // For each type of neighbour, or one number for all together.
  double normalization = 1;           // N: the sum of `sel` as first trained.
  std::size_t channels = 0;           // M: the width of T.
  std::vector<Embedding> embeddings;  // Pairs can share one.
  std::vector<TypePair> pairs;        // [centre type][neighbour type]
  double protection = 0;              // ε: `env_protection`
  TypeEmbedding types;
  Damping damping = Damping::none;
  double damping_length = 0;
  // If above rcut, neighbours this near still take slots, with s = 0, as in PyTorch's hybrids.
  double slot_cutoff = 0;
  // [ntypes, channels], or empty: what the slots of types that were cut out add to T₀.
  Array background;
  // [ntypes, embedded, channels], or empty: for each type of centre, the matrix that takes the
  // embedding's outputs, after any gate, to fewer channels.
  Array projection;

  // The width of every embedding's output.
  std::size_t embedded() const { return projection.empty() ? channels : projection.shape[1]; }

  double range() const { return std::max(rcut, slot_cutoff); }
  bool is_dpa4c() const { return std::holds_alternative<Dpa4c>(family); }
  // Whether all types of neighbour share the slots.
  bool pooled() const { return std::holds_alternative<SeAtten>(family) || is_dpa4c(); }
  // Returns how many channels of T have a vector part.
  std::size_t vector_channels() const { return axes_of(family) > 0 ? channels : 0; }
  std::size_t outputs() const {
    return std::visit([&](const auto& own) { return own.outputs(*this); }, family);
  }
  std::string_view name() const {
    return std::visit([](const auto& own) { return own.name; }, family);
  }
  const TypePair& pair(std::size_t centre, std::size_t neighbor) const {
    return pairs[centre * ntypes + neighbor];
  }
  // Whether the positions of such neighbours matter.
  bool sees(std::size_t centre, std::size_t neighbor) const {
    const TypePair& own = pair(centre, neighbor);
    return (own.embedding || is_dpa4c()) && own.exclusion == Exclusion::none;
  }

  bool operator==(const Block&) const = default;
};

}  // namespace dpsinter
