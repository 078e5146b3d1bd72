#include "formats/conversion.h"

#include "formats/dpmodel/files.h"

namespace dpsinter {

void convert_to_dp(const Model& model, Conversion& conversion) {
  conversion.bytes = write_dp(model);
  conversion.after = as_in_dp(model);
  const auto normalises_otherwise = [](const Block& block) {
    const auto* atten = std::get_if<SeAtten>(&block.family);
    return atten != nullptr && !atten->layers.empty() && atten->least_norm != SeAtten{}.least_norm;
  };
  if (std::ranges::any_of(model.blocks, normalises_otherwise)) {
    conversion.changes.emplace_back(
        "a .dp normalises the shortest vectors of attention otherwise than a graph, which changes "
        "the forces wherever a neighbour is just inside the cutoff");
  }
}

}  // namespace dpsinter
