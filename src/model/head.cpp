#include "model/head.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

namespace dpsinter {

void Head::set_nets(std::vector<Network> list) {
  nets = std::move(list);
  if (nets.size() == 1) {
    std::ranges::fill(net_index, 0);
  } else {
    std::iota(net_index.begin(), net_index.end(), 0);
  }
}

void Head::separate_nets() {
  if (shares_net()) set_nets(std::vector<Network>(ntypes(), nets[0]));
}

Head energy_head(std::size_t ntypes) {
  return {.name = "energy",
          .kind = Head::Kind::energy,
          .width = 1,
          .net_index = std::vector<std::size_t>(ntypes),
          .subtracts_vacuum = std::vector<bool>(ntypes),
          .excluded = std::vector<bool>(ntypes),
          .scale = Array::of(std::vector<double>(ntypes, 1)),
          .inner_bias = Array::of(std::vector<double>(ntypes)),
          .bias = Array::of(std::vector<double>(ntypes))};
}

Array stored_scale(const Head& head) {
  Array stored = head.scale;
  // An array of the wrong size is left for validate() to report.
  if (stored.size() != head.ntypes() * head.width) return stored;
  for (std::size_t type = 0; type < head.ntypes(); ++type) {
    if (head.excluded[type]) std::fill_n(&stored.values[type * head.width], head.width, 0.0);
  }
  return stored;
}

void set_stored_scale(Head& head, Array stored) {
  head.scale = std::move(stored);
  // An array of the wrong size is left for validate() to report.
  if (head.scale.size() != head.ntypes() * head.width) return;
  for (std::size_t type = 0; type < head.ntypes(); ++type) {
    const std::span<double> row(&head.scale.values[type * head.width], head.width);
    head.excluded[type] = std::ranges::all_of(row, [](double scale) { return scale == 0; });
    if (head.excluded[type]) std::ranges::fill(row, 1);
  }
}

}  // namespace dpsinter
