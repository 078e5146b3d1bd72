#include "systems/io/lammps_atoms.h"

#include <limits>
#include <numeric>

#include "systems/io/fields.h"

namespace dpsinter {

std::int64_t atom_id(std::string_view word) {
  return integer_within(word, 1, std::numeric_limits<std::int64_t>::max(), "the atom ID");
}

double image_flag(std::string_view word) {
  constexpr std::int64_t max_image = 1'000'000'000;
  return static_cast<double>(integer_within(word, -max_image, max_image, "an image flag"));
}

void sort_by_id(std::span<const std::int64_t> ids, Frame& frame) {
  if (std::adjacent_find(ids.begin(), ids.end(), std::greater_equal<>()) == ids.end()) return;
  std::vector<std::uint32_t> order(ids.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](auto a, auto b) { return ids[a] < ids[b]; });
  const Frame unsorted = frame;
  for (std::size_t place = 0; place < order.size(); ++place) {
    const std::size_t atom = order[place];
    if (place > 0 && ids[atom] == ids[order[place - 1]])
      fail("two atoms have the ID {}", ids[atom]);
    frame.types[place] = unsorted.types[atom];
    frame.positions[place] = unsorted.positions[atom];
    if (frame.labels.forces.empty()) continue;
    std::copy_n(&unsorted.labels.forces[3 * atom], 3, &frame.labels.forces[3 * place]);
  }
}

std::vector<std::string> with_placeholders(std::vector<std::string> elements) {
  for (std::size_t type = 0; type < elements.size(); ++type) {
    if (elements[type].empty()) elements[type] = fmt::format("type_{}", type + 1);
  }
  return elements;
}

}  // namespace dpsinter
