// The algorithms that a recipe file configures. docs/compression.md describes their keys.
#pragma once

#include "compress/algorithm.h"
#include "compress/narrowing.h"
#include "train/input/section.h"

namespace dpsinter {

class Configured : public Algorithm {
 public:
  Step step() const override { return recorded; }

  Step recorded;  // Whoever reads the recipe sets it, with the defaults filled in.
};

using train::Section;

std::unique_ptr<Configured> make_distil(Section& config);
std::unique_ptr<Configured> make_half(Section& config);
std::unique_ptr<Configured> make_low_rank(Section& config);
std::unique_ptr<Configured> make_prune(Section& config);
std::unique_ptr<Configured> make_quantize(Section& config);
std::unique_ptr<Configured> make_quantize_aware(Section& config);
std::unique_ptr<Configured> make_radial_rank(Section& config);
std::unique_ptr<Configured> make_refit_bias(Section& config);
std::unique_ptr<Configured> make_separate_nets(Section& config);

// A number or a list of them. Empty if the key is absent.
inline std::vector<std::size_t> read_sizes(Section& config, const std::string& key) {
  constexpr Section::Range range = {1, 1e6};
  if (!config.has({key})) return {};
  if (!config.value({key}).is_array()) return {config.count({key}, range)};
  if (config.value({key}).empty()) config.refuse(key, "is an empty list");
  return config.counts({key}, range);
}

// Entry `index` of `count`, where one number stands for all. It is at most `now`.
inline std::size_t size_for(const std::vector<std::size_t>& sizes, std::string_view key,
                            std::size_t index, std::size_t count, std::size_t now) {
  if (sizes.size() > 1 && sizes.size() != count)
    fail("{} has {} numbers, expected one or {}", key, sizes.size(), count);
  return sizes.empty() ? now : std::min(now, sizes[index % sizes.size()]);
}

inline Quantizer read_quantizer(Section& config) {
  return {config.count({"bits"}, {2, 8}, 8), config.flag({"per_channel"}, true),
          config.flag({"symmetric"}, true), config.flag({"narrow_range"}, true)};
}

}  // namespace dpsinter
