// The families of descriptors: what each adds to a Block, and how it uses one.
// docs/developers/maths.md has the formulas, with the same symbols.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <variant>
#include <vector>

#include "model/network.h"

namespace dpsinter {

struct Block;
struct PairFunction;

// A row R of the environment matrix: x, and then the vector part.
using EnvironmentRow = std::array<double, 4>;

enum class Reduction { none, by_centre, jointly };

// Every family has these members:
//
//   name      As in DeePMD-kit's input file.
//   outputs   The width of the descriptor.
//   validate  Fails unless the family's own settings and arrays fit the block.
//   shape     Turns the pair's G into what its table holds, or returns false if it has none.
//   share     What a slot with this row and this G adds to T without attention: [4][channel].
//   reduction Whether T may have a projection, and whether that may differ between centres.
//
// A family whose descriptor is made of products of T also has `axis_neuron`.

struct SeA {
  static constexpr std::string_view name = "se_e2_a";
  std::size_t axis_neuron = 0;

  static Reduction reduction() { return Reduction::by_centre; }
  std::size_t outputs(const Block& block) const;
  void validate(const Block& block) const;
  static bool shape(std::size_t centre, std::size_t neighbor, PairFunction& function);
  static std::vector<double> share(const Block& block, const EnvironmentRow& row,
                                   const std::vector<double>& embedded);
  bool operator==(const SeA&) const = default;
};

struct SeR {
  static constexpr std::string_view name = "se_e2_r";

  static Reduction reduction() { return Reduction::by_centre; }
  static std::size_t outputs(const Block& block);
  static void validate(const Block& block);
  static bool shape(std::size_t centre, std::size_t neighbor, PairFunction& function);
  static std::vector<double> share(const Block& block, const EnvironmentRow& row,
                                   const std::vector<double>& embedded);
  bool operator==(const SeR&) const = default;
};

// Its embeddings belong to two types of neighbour, whatever the centre. So pair(a, b) and
// pair(b, a) name the embedding of a and b, and the first with a ≤ b has their table. Statistics
// and exclusions go by centre and neighbour, as in the other families.
struct SeT {
  static constexpr std::string_view name = "se_e3";

  static Reduction reduction() { return Reduction::jointly; }
  static std::size_t outputs(const Block& block);
  static void validate(const Block& block);
  static bool shape(std::size_t first, std::size_t second, PairFunction& function);
  static std::vector<double> share(const Block& block, const EnvironmentRow& row,
                                   const std::vector<double>& embedded);
  bool operator==(const SeT&) const = default;
};

struct AttentionLayer {
  Layer query, key, value, out;  // All plainly linear.
  Array scale, shift;            // Of the layer normalisation: [channel].

  bool operator==(const AttentionLayer&) const = default;
};

// se_atten and se_atten_v2. All types of neighbour share its slots.
struct SeAtten {
  static constexpr std::string_view name = "se_atten";
  static constexpr double score_shift = 20;  // Minus the score of a slot whose weight w is 0.

  std::size_t axis_neuron = 0;
  bool appends_type = false;  // Whether the centre's type embedding ends the descriptor.
  std::vector<AttentionLayer> layers;
  double score_scale = 1;
  bool smooth = false;         // Whether w damps the attention. If not, empty slots are left out.
  bool normalize = true;       // Whether queries, keys and values are made unit vectors.
  bool angular = true;         // `attn_dotr`
  bool mask_diagonal = false;  // `attn_mask`
  double least_norm = 1e-12;   // A shorter vector is divided by this, and not by its length.
  double norm_epsilon = 1e-5;  // `ln_eps`

  Reduction reduction() const { return layers.empty() ? Reduction::by_centre : Reduction::none; }
  std::size_t outputs(const Block& block) const;
  void validate(const Block& block) const;
  bool shape(std::size_t centre, std::size_t neighbor, PairFunction& function) const;
  std::vector<double> share(const Block& block, const EnvironmentRow& row,
                            std::vector<double> embedded) const;
  bool operator==(const SeAtten&) const = default;
};

// DPA-4C. It has no slots and no embedding of s, and its T is its descriptor. model/dpa4c.h has the
// rest of it.
struct Dpa4c {
  static constexpr std::string_view name = "dpa4c";
  static constexpr std::size_t most_functions = 256;  // This limits the basis and the modes.

  std::size_t channels = 0;
  std::size_t lmax = 0;
  std::size_t basis_size = 0;  // `n_radial`
  std::size_t modes = 0;       // `radial_modes`
  bool gaussian = false;       // Otherwise the basis is Bessel's.
  Array frequencies;           // For a Gaussian basis, these are the centres.
  // These are the matrices of the radial net and of the pair net. Both nets are gated.
  Array radial_in, radial_out, modes_out;
  Array pair_in, pair_out;
  // If present, this is added to the pair net's hidden layer. It stands for a fixed charge state.
  Array pair_bias;
  // These mix the channels of degrees 1 and 2. A degree with as many probes as channels has none.
  std::array<Array, 2> alignment, probes;
  // The descriptor is the invariants less their mean, over their deviation.
  Array mean, deviation;
  // If present, this Chebyshev table stands for the radial net. The series are
  // [piece, term, profile], and end with zeros where a piece has fewer terms than another.
  Array knots, series;

  std::size_t width_of(std::size_t degree) const;
  std::size_t probes_of(std::size_t degree) const;
  std::size_t size() const;  // This is the width of the descriptor.
  void validate_sizes() const;

  static Reduction reduction() { return Reduction::none; }
  static std::size_t outputs(const Block& block);
  void validate(const Block& block) const;
  static bool shape(std::size_t /*centre*/, std::size_t /*neighbor*/, PairFunction& /*function*/) {
    return false;
  }
  static std::vector<double> share(const Block& /*block*/, const EnvironmentRow& /*row*/,
                                   const std::vector<double>& /*embedded*/) {
    return {};
  }
  bool operator==(const Dpa4c&) const = default;
};

using Family = std::variant<SeA, SeR, SeT, SeAtten, Dpa4c>;

Reduction reduction_of(const Family& family);
// Zero for a family with none, which set_axes() leaves as it is.
std::size_t axes_of(const Family& family);
void set_axes(Family& family, std::size_t axes);

}  // namespace dpsinter
