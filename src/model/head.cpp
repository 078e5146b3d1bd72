#include "model/head.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <utility>

namespace dpsinter {
namespace {

struct KindWords {
  std::string_view type, label, phrase;
};

constexpr auto kind_words =
    std::to_array<KindWords>({{"ener", "energy", "an energy"},
                              {"dipole", "dipole", "a dipole"},
                              {"polar", "polarizability", "a polarisability"},
                              {"dos", "dos", "a density of states"},
                              {"property", "property", "the property "}});

const KindWords& words_of(Head::Kind kind) { return kind_words.at(static_cast<std::size_t>(kind)); }

}  // namespace

std::string_view name_of(Head::Kind kind) { return words_of(kind).type; }

std::optional<Head::Kind> head_kind_named(std::string_view name) {
  const auto* found = std::ranges::find(kind_words, name, &KindWords::type);
  if (found == kind_words.end()) return std::nullopt;
  return static_cast<Head::Kind>(found - kind_words.begin());
}

std::string describe_output(const Head& head) {
  return std::string(words_of(head.kind).phrase) +
         (head.kind == Head::Kind::property ? head.name : "");
}

std::size_t Head::net_outputs(std::size_t channels) const {
  if (!takes_vectors()) return width;
  return full_matrix ? channels * channels : channels;
}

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

Head make_head(Head::Kind kind, std::size_t ntypes, std::size_t width) {
  if (kind == Head::Kind::dipole) width = 3;
  if (kind == Head::Kind::polar) width = 9;
  const auto filled = [&](double value) {
    Array array = Array::of(std::vector<double>(ntypes * width, value));
    if (width > 1) array.shape = {ntypes, width};
    return array;
  };
  return {.name = std::string(words_of(kind).label),
          .kind = kind,
          .width = width,
          .net_index = std::vector<std::size_t>(ntypes),
          .subtracts_vacuum = std::vector<bool>(ntypes),
          .excluded = std::vector<bool>(ntypes),
          .scale = filled(1),
          .inner_bias = filled(0),
          .bias = filled(0)};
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
  if (head.scale.empty() || head.width > head.scale.size() ||
      head.scale.size() != head.ntypes() * head.width)
    return;
  for (std::size_t type = 0; type < head.ntypes(); ++type) {
    const std::span<double> row(&head.scale.values[type * head.width], head.width);
    head.excluded[type] = std::ranges::all_of(row, [](double scale) { return scale == 0; });
    if (head.excluded[type]) std::ranges::fill(row, 1);
  }
}

}  // namespace dpsinter
