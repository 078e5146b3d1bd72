// se_e3, line by line as in docs/developers/maths.md.
#include <cmath>

#include "engine/pair_geometry.h"
#include "engine/reference/descriptor.h"
#include "model/pair_function.h"
#include "systems/neighbor_selection.h"

namespace dpsinter::reference {
namespace {

class ThreeBodyDescriptor final : public Descriptor {
 public:
  ThreeBodyDescriptor(const Block& block, const Environment& around) {
    NeighborSelection selection;
    overflowed = selection.select(around.sites, around.centre, around.neighbors, block.range(),
                                  block.sel, block.ntypes);
    std::vector<std::vector<std::size_t>> of_type(block.ntypes);
    for (std::size_t type = 0; type < block.ntypes; ++type) {
      const TypePair& types = block.pair(around.sites[around.centre].type, type);
      if (types.exclusion != Exclusion::none) continue;
      for (const Neighbor& neighbor : selection.of_type(type)) {
        of_type[type].push_back(pairs_.size());
        sites_.push_back(neighbor.site);
        pairs_.emplace_back(block, types, around.offset_to(neighbor));
      }
    }
    values.resize(block.channels);
    for (std::size_t index = 0; index < block.pairs.size(); ++index) {
      const std::size_t a = index / block.ntypes;
      const std::size_t b = index % block.ntypes;
      if (of_type[a].empty() || of_type[b].empty()) continue;
      const auto function = function_of(block, a, b);
      if (!function) continue;
      for (const std::size_t j : of_type[a])
        add_row(*function, block.pairs[index].table, j, of_type[b]);
    }
  }

  std::vector<PairGradient> backward(std::span<const double> by_value) const override {
    std::vector<Vec3> by_vector(pairs_.size());
    for (const auto& [j, k, slope] : triplets_) {
      double by_x = 0;
      for (std::size_t m = 0; m < slope.size(); ++m) by_x += by_value[m] * slope[m];
      by_vector[j] = add(by_vector[j], pairs_[k].vector(), by_x);
      by_vector[k] = add(by_vector[k], pairs_[j].vector(), by_x);
    }
    std::vector<PairGradient> gradients;
    for (std::size_t j = 0; j < pairs_.size(); ++j) {
      const auto [x, y, z] = by_vector[j];
      gradients.push_back({sites_[j], pairs_[j].offset, pairs_[j].backward({{0, x, y, z}})});
    }
    return gradients;
  }

 private:
  struct Triplet {
    std::size_t j;
    std::size_t k;
    std::vector<double> slope;  // Of the descriptor, by x_jk.
  };

  void add_row(const PairFunction& function, const std::optional<Spline>& table, std::size_t j,
               const std::vector<std::size_t>& others) {
    const auto product = [&](std::size_t k) { return dot(pairs_[j].vector(), pairs_[k].vector()); };
    std::vector<double> sizes(others.size());
    for (std::size_t i = 0; i < others.size(); ++i) sizes[i] = std::abs(product(others[i]));
    const Samples both_signs = function(sizes, table);
    for (std::size_t i = 0; i < others.size(); ++i) {
      const bool negative = product(others[i]) < 0;
      const std::size_t first = (2 * i + (negative ? 1 : 0)) * values.size();
      Triplet& triplet = triplets_.emplace_back(Triplet{j, others[i]});
      for (std::size_t m = 0; m < values.size(); ++m) {
        values[m] += both_signs.value[first + m];
        triplet.slope.push_back((negative ? -1 : 1) * both_signs.slope[first + m]);
      }
    }
  }

  std::vector<std::uint32_t> sites_;
  std::vector<PairGeometry> pairs_;
  std::vector<Triplet> triplets_;
};

}  // namespace

std::unique_ptr<Descriptor> describe(const Block& block, const SeT& /*family*/,
                                     const Environment& around) {
  return std::make_unique<ThreeBodyDescriptor>(block, around);
}

}  // namespace dpsinter::reference
