// The parts of DPA-4C that depend on no direction, in plain float64. docs/developers/maths.md has
// the formulas, with the same symbols.
#pragma once

#include <functional>

#include "model/block.h"
#include "model/harmonics.h"

namespace dpsinter::dpa4c {

// This is added to each sum of envelopes before its root divides the moments.
inline constexpr double mass_floor = 0.25;
// The outputs of the pair net are multiplied by this.
inline constexpr double pair_net_scale = 0.1;

// These limit a table.
inline constexpr std::size_t most_pieces = 64;
inline constexpr std::size_t most_terms = 56;

// The block has no exclusions, and all its arrays are empty.
Block make_block(const Dpa4c& family, std::size_t ntypes, double rcut);

// Visits each of the family's arrays with its name and the shape that its sizes call for, which is
// empty if it must be absent.
void for_each_weight(
    Dpa4c& family,
    const std::function<void(std::string_view, Array&, const std::vector<std::size_t>&)>& visit);

// Returns χ.
Dual envelope(const Block& block, double r);

// Returns the radial basis, and in `by_frequency` the derivative of each value by its own
// frequency.
Samples radial_basis(const Block& block, std::span<const double> r,
                     std::vector<double>* by_frequency = nullptr);
// Both return the radial net's channels, and then its modes. The second reads a table if it can.
Samples exact_profiles(const Block& block, std::span<const double> r);
Samples radial_profiles(const Block& block, std::span<const double> r);

// A pair of types turns the profiles into its own amplitudes with these.
struct PairMixing {
  std::vector<double> scale;
  std::vector<double> shift;
  std::vector<double> of_modes;  // This is [channel][mode].

  // Returns one amplitude, without its shift. `profiles` is a row of radial_profiles().
  double mix(std::size_t channel, const double* profiles) const;
};
PairMixing pair_mixing(const Block& block, std::size_t centre, std::size_t neighbor);

// A bispectrum entry couples one probe of each of three degrees. Entries that are equal by symmetry
// are kept once, and multiplied by the root of their number.
struct BispectrumEntry {
  Triple probes;
  double factor;
};
std::vector<BispectrumEntry> bispectrum_entries(const Dpa4c& family, const Triple& degrees);

}  // namespace dpsinter::dpa4c
