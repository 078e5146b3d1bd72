// se_e2_a, line by line as in docs/maths.md.
#include "engine/reference/se_a.h"

#include <array>

#include "model/radial.h"
#include "systems/neighbor_selection.h"

namespace dpsinter::reference {
namespace {

// T_k[m], with k = 0 for the scalar part and 1 to 3 for x, y and z.
using Moments = std::array<std::vector<double>, 4>;

class SeADescriptor final : public Descriptor {
 public:
  SeADescriptor(const SeABlock& block, const Environment& around)
      : channels_(block.channels), axes_(block.axis_neuron) {
    t_.fill(std::vector<double>(channels_));
    NeighborSelection selection;
    overflowed =
        selection.select(around.sites, around.centre, around.neighbors, block.rcut, block.sel);
    for (std::size_t type = 0; type < block.ntypes(); ++type) {
      add_type(block, around, type, selection.of_type(type));
    }
    values.resize(channels_ * axes_);
    for (std::size_t m = 0; m < channels_; ++m) {
      for (std::size_t a = 0; a < axes_; ++a) {
        for (const auto& t : t_) values[m * axes_ + a] += t[m] * t[a];
      }
    }
  }

  std::vector<PairGradient> backward(std::span<const double> by_value) const override {
    Moments by_t;
    by_t.fill(std::vector<double>(channels_));
    for (int k = 0; k < 4; ++k) {
      for (std::size_t m = 0; m < channels_; ++m) {
        for (std::size_t a = 0; a < axes_; ++a) {
          by_t[k][m] += by_value[m * axes_ + a] * t_[k][a];
          by_t[k][a] += by_value[m * axes_ + a] * t_[k][m];
        }
      }
    }
    std::vector<PairGradient> gradients;
    for (const Group& group : groups_) {
      for (std::size_t j = 0; j < group.pairs.size(); ++j) {
        const Pair& pair = group.pairs[j];
        const double* f_slope = &group.radial.slope[2 * j * channels_];
        const double* g_slope = f_slope + channels_;
        const double* g = &group.radial.value[(2 * j + 1) * channels_];
        double by_s = 0;
        Vec3 by_direction{};
        for (std::size_t m = 0; m < channels_; ++m) {
          const Vec3 by_vector = {by_t[1][m], by_t[2][m], by_t[3][m]};
          by_s += by_t[0][m] * f_slope[m] + dot(by_vector, pair.direction) * g_slope[m];
          by_direction = add(by_direction, by_vector, g[m]);
        }
        const double by_r = by_s * pair.s_slope - dot(by_direction, pair.direction) / pair.shifted;
        gradients.push_back(
            {pair.site, pair.offset,
             add(scaled(pair.offset, by_r / norm(pair.offset)), by_direction, 1 / pair.shifted)});
      }
    }
    return gradients;
  }

 private:
  struct Pair {
    std::uint32_t site;
    Vec3 offset;
    Vec3 direction;  // offset / shifted
    double shifted;  // r + ε

    double s_slope;
  };
  struct Group {
    std::vector<Pair> pairs;
    Samples radial;
  };

  void add_type(const SeABlock& block, const Environment& around, std::size_t type,
                std::span<const Neighbor> neighbors) {
    const Site& centre = around.sites[around.centre];
    const TypePair& types = block.pair(centre.type, type);
    if (!types.embedding) return;

    std::vector<Pair> pairs;
    std::vector<double> s;
    for (const Neighbor& neighbor : neighbors.first(types.interacts() ? neighbors.size() : 0)) {
      const Vec3 offset = add(around.sites[neighbor.site].position, centre.position, -1);
      const double r = norm(offset);
      const double shifted = r + block.protection;
      const Dual switched = switched_inverse(block, r);
      pairs.push_back(
          {neighbor.site, offset, scaled(offset, 1 / shifted), shifted, switched.slope});
      s.push_back(switched.value);
    }
    const RadialFunction function(block, types);
    Samples radial = function(s);
    const std::size_t erased = types.exclusion == Exclusion::erased ? neighbors.size() : 0;

    for (std::size_t m = 0; m < channels_; ++m) {
      t_[0][m] += static_cast<double>(block.sel[type] - erased) * function.empty_slot()[m];
      for (std::size_t j = 0; j < pairs.size(); ++j) {
        t_[0][m] += radial.value[2 * j * channels_ + m];
        const double g = radial.value[(2 * j + 1) * channels_ + m];
        for (int k = 0; k < 3; ++k) t_[k + 1][m] += g * pairs[j].direction[k];
      }
    }
    groups_.push_back({std::move(pairs), std::move(radial)});
  }

  std::size_t channels_;
  std::size_t axes_;
  Moments t_;
  std::vector<Group> groups_;  // One per neighbour type that is not excluded.
};

}  // namespace

std::unique_ptr<Descriptor> describe(const SeABlock& block, const Environment& around) {
  return std::make_unique<SeADescriptor>(block, around);
}

}  // namespace dpsinter::reference
