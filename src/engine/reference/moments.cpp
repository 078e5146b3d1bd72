#include "engine/reference/moments.h"

#include "model/slots.h"

namespace dpsinter::reference {

MomentDescriptor::MomentDescriptor(const Block& block, Readout readout, const Environment& around)
    : block_(block), centre_type_(around.sites[around.centre].type), readout_(readout) {
  overflowed = selection_.select(around.sites, around.centre, around.neighbors, block.range(),
                                 block.sel, block.ntypes);
  t_.fill(std::vector<double>(block.channels));
  const auto add_share = [&](const std::vector<double>& share, std::size_t count) {
    for (std::size_t i = 0; i < share.size(); ++i)
      t_[i / block.channels][i % block.channels] += static_cast<double>(count) * share[i];
  };
  add_share(vacuum_sums(block, centre_type_), 1);
  for (std::size_t type = 0; type < block.ntypes; ++type)
    add_share(exclusion_change(block, centre_type_, type), selection_.of_type(type).size());
}

void MomentDescriptor::finish() {
  if (readout_.axes == 0) values = t_[0];
  for (std::size_t m = 0; m < block_.channels; ++m) {
    for (std::size_t a = 0; a < readout_.axes; ++a) {
      values.push_back(0);
      for (const auto& t : t_) values.back() += t[m] * t[a];
    }
  }
  for (std::size_t m = 0; m < block_.vector_channels(); ++m)
    vectors.push_back({t_[1][m], t_[2][m], t_[3][m]});
  for (std::size_t i = 0; readout_.appends_type && i < block_.types.width(); ++i)
    values.push_back(block_.types.values[centre_type_ * block_.types.width() + i]);
}

Moments MomentDescriptor::gradient_by_moments(std::span<const double> by_value) const {
  const std::size_t axes = readout_.axes;
  Moments by_t;
  by_t.fill(std::vector<double>(block_.channels));
  if (axes == 0) by_t[0].assign(by_value.begin(), by_value.end());
  for (std::size_t i = 0; values.size() + i < by_value.size(); ++i)
    by_t[1 + i % 3][i / 3] = by_value[values.size() + i];
  for (int k = 0; k < 4; ++k) {
    for (std::size_t m = 0; m < block_.channels; ++m) {
      for (std::size_t a = 0; a < axes; ++a) {
        by_t[k][m] += by_value[m * axes + a] * t_[k][a];
        by_t[k][a] += by_value[m * axes + a] * t_[k][m];
      }
    }
  }
  return by_t;
}

}  // namespace dpsinter::reference
