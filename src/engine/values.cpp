#include "engine/values.h"

#include <algorithm>

namespace dpsinter {
namespace {

double share_among(const Head& head, std::size_t selected) {
  return head.intensive ? 1 / static_cast<double>(std::max<std::size_t>(selected, 1)) : 1;
}

}  // namespace

std::size_t total_values(const Head& head, const NeighborSearch& search, Result& result) {
  const std::size_t width = head.width;
  std::size_t selected = 0;
  result.values.assign(width, 0);
  for (const std::uint32_t centre : search.centres()) {
    const Site& site = search.sites()[centre];
    double* own = &result.atomic_values[site.atom * width];
    if (head.skips(site.type)) {
      std::copy_n(&head.bias.values[site.type * width], width, own);
    } else {
      ++selected;
    }
    for (std::size_t k = 0; k < width; ++k) result.values[k] += own[k];
  }
  for (double& value : result.values) value *= share_among(head, selected);
  return selected;
}

std::size_t count_selected(const Head& head, const Frame& frame) {
  std::size_t selected = 0;
  for (std::size_t atom = 0; atom < frame.size(); ++atom)
    selected += frame.is_centre(atom) && !head.skips(frame.types[atom]) ? 1 : 0;
  return selected;
}

Model with_every_type_selected(Model model) {
  return with_original_changed(std::move(model), [](Model part) {
    if (!part.head().is_energy()) part.head().excluded.assign(part.ntypes, false);
    return part;
  });
}

double share_in_total(const Head& head, const Frame& frame) {
  return head.intensive ? share_among(head, count_selected(head, frame)) : 1;
}

std::vector<double> weights_of_component(const Head& head, const Frame& frame,
                                         std::size_t component) {
  const double share = share_in_total(head, frame);
  std::vector<double> weights(frame.size() * head.width);
  for (std::size_t atom = 0; atom < frame.size(); ++atom)
    weights[atom * head.width + component] = share;
  return weights;
}

}  // namespace dpsinter
