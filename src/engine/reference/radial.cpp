// se_e2_a, se_e2_r and se_atten without attention, line by line as in docs/developers/maths.md.
#include "model/radial.h"

#include "engine/reference/moments.h"
#include "model/pair_function.h"

namespace dpsinter::reference {
namespace {

class RadialDescriptor final : public MomentDescriptor {
 public:
  RadialDescriptor(const Block& block, Readout readout, const Environment& around)
      : MomentDescriptor(block, readout, around) {
    for (std::size_t type = 0; type < block.ntypes; ++type) {
      if (!selection_.of_type(type).empty()) add_type(around, type);
    }
    finish();
  }

  std::vector<PairGradient> backward(std::span<const double> by_value) const override {
    const Moments by_t = gradient_by_moments(by_value);
    const std::size_t channels = block_.channels;
    std::vector<PairGradient> gradients;
    for (const auto& [pairs, radial] : groups_) {
      for (std::size_t j = 0; j < pairs.size(); ++j) {
        const Pair& pair = pairs[j];
        const std::size_t f = j * radial.channels;
        double by_z = 0;
        Vec3 by_direction{};
        for (std::size_t m = 0; m < channels; ++m) by_z += by_t[0][m] * radial.slope[f + m];
        for (std::size_t m = 0; channels + m < radial.channels; ++m) {
          const Vec3 by_vector = {by_t[1][m], by_t[2][m], by_t[3][m]};
          by_z += dot(by_vector, pair.direction) * radial.slope[f + channels + m];
          by_direction = add(by_direction, by_vector, radial.value[f + channels + m]);
        }
        const double by_r = by_z * pair.z_slope - dot(by_direction, pair.direction) / pair.shifted;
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
    double z_slope;
  };
  struct Group {
    std::vector<Pair> pairs;
    Samples radial;  // f, and then g if the family has one.
  };

  void add_type(const Environment& around, std::size_t type) {
    const auto function = function_of(block_, centre_type_, type);
    if (!function) return;
    std::vector<Pair> pairs;
    std::vector<double> z;
    for (const Neighbor& neighbor : selection_.of_type(type)) {
      const Vec3 offset = around.offset_to(neighbor);
      const double shifted = norm(offset) + block_.protection;
      const Dual variable = table_variable(block_, norm(offset));
      pairs.push_back(
          {neighbor.site, offset, scaled(offset, 1 / shifted), shifted, variable.slope});
      z.push_back(variable.value);
    }
    Samples radial = (*function)(z, block_.pair(centre_type_, type).table);
    const std::size_t channels = block_.channels;
    for (std::size_t j = 0; j < pairs.size(); ++j) {
      const double* f = &radial.value[j * radial.channels];
      for (std::size_t m = 0; m < channels; ++m) t_[0][m] += f[m];
      for (std::size_t m = 0; channels + m < radial.channels; ++m) {
        for (int k = 0; k < 3; ++k) t_[k + 1][m] += f[channels + m] * pairs[j].direction[k];
      }
    }
    groups_.push_back({std::move(pairs), std::move(radial)});
  }

  std::vector<Group> groups_;  // One per neighbour type that is not excluded.
};

}  // namespace

std::unique_ptr<Descriptor> describe_radial(const Block& block, Readout readout,
                                            const Environment& around) {
  return std::make_unique<RadialDescriptor>(block, readout, around);
}

std::unique_ptr<Descriptor> describe(const Block& block, const SeA& family,
                                     const Environment& around) {
  return describe_radial(block, {family.axis_neuron}, around);
}

std::unique_ptr<Descriptor> describe(const Block& block, const SeR& /*family*/,
                                     const Environment& around) {
  return describe_radial(block, {}, around);
}

}  // namespace dpsinter::reference
