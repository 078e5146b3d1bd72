#include "formats/dpmodel/read_block.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "formats/deepmd_table.h"
#include "formats/dpmodel/dpa4c.h"
#include "formats/refusal.h"
#include "model/checks.h"

namespace dpsinter::dpmodel {
namespace {

class BlockReader {
 public:
  BlockReader(Source& source, const Json& part, std::size_t ntypes)
      : source_(source),
        part_(part),
        ntypes_(ntypes),
        excluded_(pair_mask(member(part, "exclude_types"), ntypes)),
        block_{.family = family_named(part.at("type")),
               .ntypes = ntypes,
               .rcut = part.at("rcut"),
               .rcut_smth = part.at("rcut_smth")} {}

  Block read(const std::vector<bool>& hidden) {
    require_version(part_, "descriptor", block_.pooled() ? 4 : 3);
    if (is_set(member(member(part_, "env_mat"), "use_exp_switch")))
      fail("use_exp_switch is not supported");
    block_.switch_width = block_.rcut - block_.rcut_smth;
    block_.protection = part_.value("env_protection", 0.0);
    read_slots();
    read_statistics();
    const auto read_family = [this](auto& family) {
      if constexpr (requires { read_own(family); }) read_own(family);
    };
    std::visit(read_family, block_.family);
    for (std::size_t index = 0; index < block_.pairs.size(); ++index) {
      if (!block_.pairs[index].embedding || (!hidden[index] && !excluded_[index])) continue;
      block_.pairs[index].exclusion = hidden[index] ? Exclusion::hidden : Exclusion::erased;
    }
    return std::move(block_);
  }

 private:
  void read_slots() {
    const Json& sel = part_.at("sel");
    for (const Json& count : sel.is_array() ? sel : Json::array({sel}))
      block_.sel.push_back(std::min(formats::to_count(count), model_limits::sel + 1));
    const std::size_t slots = std::reduce(block_.sel.begin(), block_.sel.end());
    require_count("the sum of sel", slots, model_limits::sel);
    block_.normalization = static_cast<double>(slots);
    if (block_.pooled()) {
      block_.sel = {slots};
    } else if (block_.sel.size() != ntypes_) {
      fail("its descriptors differ in their number of types");
    }
  }

  // Both arrays are [centre type][slot][component], with the slots of each neighbour type in turn.
  void read_statistics() {
    const Array mean = source_.array(part_.at("@variables").at("davg"));
    const Array deviation = source_.array(part_.at("@variables").at("dstd"));
    const std::size_t components = std::holds_alternative<SeR>(block_.family) ? 1 : 4;
    const auto slots = static_cast<std::size_t>(block_.normalization);
    if (mean.size() != components * ntypes_ * slots || deviation.size() != mean.size()) {
      fail("its statistics have the shape {}, which does not fit sel", describe_shape(mean.shape));
    }
    block_.pairs.resize(ntypes_ * ntypes_);
    for (std::size_t index = 0, at = 0; index < block_.pairs.size(); ++index) {
      TypePair& pair = block_.pairs[index];
      const std::size_t neighbor = index % ntypes_;
      if (neighbor >= block_.sel.size()) {
        pair = block_.pairs[index - 1];
        continue;
      }
      for (std::size_t i = 0; i < components * block_.sel[neighbor]; ++i, ++at) {
        if (i == 0)
          pair = {.mean = mean[at],
                  .scalar_std = deviation[at],
                  .vector_std = deviation[at + components / 4]};
        const bool scalar = i % components == 0;
        if (mean[at] == (scalar ? pair.mean : 0) &&
            deviation[at] == (scalar ? pair.scalar_std : pair.vector_std))
          continue;
        fail(
            "statistics that differ between the slots or the directions of types {} and {} are not "
            "supported",
            index / ntypes_, neighbor);
      }
    }
  }

  const Json& networks() const { return part_.at("embeddings").at("networks"); }

  // From an index into the list of networks to one into the block's embeddings.
  std::size_t embedding(std::size_t index) {
    const auto [entry, is_new] = read_as_.emplace(index, block_.embeddings.size());
    if (!is_new) return entry->second;
    Network network = source_.network(networks().at(index));
    block_.channels = network.outputs();
    const Json& tables = member(member(part_, "compress"), "@variables");
    if (!tables.contains("compress_data")) {
      block_.embeddings.emplace_back(std::move(network));
      return entry->second;
    }
    std::optional<Spline> table =
        formats::read_deepmd_table(source_.array(tables["compress_data"].at(index)),
                                   source_.array(tables.at("compress_info").at(index)),
                                   block_.channels, std::holds_alternative<SeT>(block_.family));
    if (!table) fail("its table {} does not fit its range", index);
    block_.embeddings.emplace_back(*std::move(table));
    return entry->second;
  }

  // The centre's type runs fastest in a list of networks. Excluded pairs may have none.
  void read_by_neighbor(bool one_side, bool zero_row_adds) {
    for (std::size_t index = 0; index < block_.pairs.size(); ++index) {
      const std::size_t neighbor = index % ntypes_;
      const std::size_t network = one_side ? neighbor : neighbor * ntypes_ + index / ntypes_;
      const bool silent = !zero_row_adds && block_.pairs[index].mean == 0;
      if (block_.sel[neighbor] == 0 ||
          (excluded_[index] && (silent || networks().at(network).is_null())))
        continue;
      block_.pairs[index].embedding = embedding(network);
    }
  }

  void read_own(SeA& family) {
    family.axis_neuron = formats::to_count(part_.at("axis_neuron"));
    read_by_neighbor(part_.at("type_one_side"), false);
  }

  void read_own(SeR& /*family*/) { read_by_neighbor(part_.value("type_one_side", true), true); }

  void read_own(SeT& /*family*/) {
    for (std::size_t index = 0; index < block_.pairs.size(); ++index) {
      const std::size_t a = index / ntypes_;
      const std::size_t b = index % ntypes_;
      block_.pairs[index].embedding = embedding(std::max(a, b) * ntypes_ + std::min(a, b));
    }
  }

  void read_own(SeAtten& /*family*/) {
    for (TypePair& pair : block_.pairs) pair.embedding = embedding(0);
    read_atten(source_, part_, block_);
  }

  Source& source_;
  const Json& part_;
  std::size_t ntypes_;
  std::vector<bool> excluded_;
  Block block_;
  std::map<std::size_t, std::size_t> read_as_;
};

}  // namespace

Family family_named(const std::string& type) {
  static const std::map<std::string, Family> families = {
      {"se_e2_a", SeA{}},  {"se_a", SeA{}},
      {"se_e2_r", SeR{}},  {"se_r", SeR{}},
      {"se_e3", SeT{}},    {"se_at", SeT{}},
      {"se_a_3be", SeT{}}, {"se_atten", SeAtten{}},
      {"dpa1", SeAtten{}}, {"se_atten_v2", SeAtten{}},
      {"dpa4c", Dpa4c{}}};
  const auto found = families.find(type);
  if (found == families.end()) formats::refuse_descriptor(type);
  return found->second;
}

Block read_block(Source& source, const Json& part, std::size_t ntypes,
                 const std::vector<bool>& hidden) {
  if (part.at("type") == Dpa4c::name) return read_dpa4c(source, part, ntypes, hidden);
  return BlockReader(source, part, ntypes).read(hidden);
}

}  // namespace dpsinter::dpmodel
