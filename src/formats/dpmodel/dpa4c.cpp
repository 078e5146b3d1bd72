#include "formats/dpmodel/dpa4c.h"

#include <fmt/ranges.h>

#include <numeric>

#include "formats/refusal.h"
#include "model/checks.h"
#include "model/dpa4c.h"

namespace dpsinter::dpmodel {
namespace {

// The table of charges starts this far below zero.
constexpr double least_charge = -100;

// Returns row · matrix.
std::vector<double> row_times(const std::vector<double>& row, const Array& matrix) {
  if (matrix.shape.size() != 2 || matrix.shape[0] != row.size())
    fail("a matrix of its charge embedding has the shape {}", describe_shape(matrix.shape));
  std::vector<double> out(matrix.shape[1]);
  for (std::size_t i = 0; i < matrix.size(); ++i)
    out[i % out.size()] += row[i / out.size()] * matrix[i];
  return out;
}

class Dpa4cReader {
 public:
  Dpa4cReader(Source& source, const Json& part) : source_(source), part_(part) {}

  Block read(std::size_t ntypes) {
    require_version(part_, "descriptor", 1);
    if (!member(part_, "use_spin").is_null()) formats::refuse_feature("a model with spin");
    const std::string basis = part_.at("basis_type");
    if (basis != "bessel" && basis != "gaussian")
      formats::refuse_feature(fmt::format("the basis_type {}", quote(basis)));
    Block block = dpa4c::make_block({.channels = formats::to_count(part_.at("channels")),
                                     .lmax = formats::to_count(part_.at("lmax")),
                                     .basis_size = formats::to_count(part_.at("n_radial")),
                                     .modes = formats::to_count(part_.at("radial_modes")),
                                     .gaussian = basis == "gaussian"},
                                    ntypes, part_.at("rcut"));
    auto& family = std::get<Dpa4c>(block.family);
    std::vector<std::size_t> rows(ntypes);
    std::iota(rows.begin(), rows.end(), 0);
    const Array table = table_of(part_.at("type_embedding"));
    require_shape("the type embedding", table, {ntypes + 1, family.channels});
    block.types.values = take(table, rows);
    read_weights(family);
    if (is_set(member(part_, "add_chg_spin_ebd"))) fold_charge_state(family);
    return block;
  }

 private:
  Array variable(const Json& owner, const char* name) {
    return owner.is_null() ? Array() : source_.array(owner.at("@variables").at(name));
  }
  Array table_of(const Json& embedding) { return variable(embedding, "adam_type_embedding"); }

  void read_weights(Dpa4c& family) {
    family.frequencies = variable(part_.at("radial_basis"), "adam_freqs");
    family.frequencies.shape = {family.frequencies.size()};
    family.radial_in = variable(part_.at("radial_embedding"), "0.matrix");
    family.radial_out = variable(part_.at("radial_embedding"), "1.matrix");
    family.modes_out = variable(member(part_, "radial_mode_head"), "w");
    family.pair_in = variable(part_.at("pair_film").at("network"), "0.matrix");
    family.pair_out = variable(part_.at("pair_film").at("network"), "1.matrix");
    for (std::size_t i = 0; i < 2; ++i) {
      family.alignment[i] = variable(part_.at("readout").at("channel_alignment").at(i), "w");
      family.probes[i] = variable(part_.at("readout").at("probe_projections").at(i), "w");
    }
    family.mean = Array::of(variable(part_, "mean").values);
    family.deviation = Array::of(variable(part_, "stddev").values);
  }

  // A state shifts the centre's type embedding and the pair net's hidden layer, and nothing else.
  void fold_charge_state(Dpa4c& family) {
    const Json& state = member(part_, "default_chg_spin");
    if (state.is_null()) formats::refuse_feature("add_chg_spin_ebd with no default_chg_spin");
    const Json& embedding = part_.at("charge_spin_embedding");
    std::vector<double> input;
    const auto append_row = [&](const char* name, double row) {
      const Array table = table_of(embedding.at(name));
      if (table.shape.size() != 2 || !(row >= 0 && row < static_cast<double>(table.shape[0])))
        fail("its default_chg_spin {} is outside its tables", formats::to_text(state));
      const Array own = take(table, std::array{static_cast<std::size_t>(row)});
      input.insert(input.end(), own.values.begin(), own.values.end());
    };
    append_row("charge_embedding", state.at(0).get<double>() - least_charge);
    append_row("spin_embedding", state.at(1).get<double>());
    std::vector<double> hidden = row_times(input, variable(embedding.at("network"), "0.matrix"));
    const std::size_t width = hidden.size() / 2;
    for (std::size_t i = 0; i < width; ++i)
      hidden[i] = activate({Activation::Kind::silu}, hidden[i]).value * hidden[width + i];
    hidden.resize(width);
    const std::vector<double> shifts =
        row_times(hidden, variable(embedding["network"], "1.matrix"));
    require_shape("the mean", family.mean, {family.size()});
    if (shifts.size() <= family.channels) fail("its charge embedding has too few outputs");
    for (std::size_t c = 0; c < family.channels; ++c)
      family.mean.values[family.size() - family.channels + c] -= shifts[c];
    family.pair_bias = Array::of({shifts.data() + family.channels, shifts.data() + shifts.size()});
  }

  Source& source_;
  const Json& part_;
};

}  // namespace

Block read_dpa4c(Source& source, const Json& part, std::size_t ntypes,
                 const std::vector<bool>& hidden) {
  Block block = Dpa4cReader(source, part).read(ntypes);
  const std::vector<bool> excluded = pair_mask(member(part, "exclude_types"), ntypes);
  for (std::size_t index = 0; index < block.pairs.size(); ++index) {
    if (hidden[index] || excluded[index]) block.pairs[index].exclusion = Exclusion::hidden;
  }
  return block;
}

std::optional<std::string> charge_caveat(const Json& part) {
  if (!is_set(member(part, "add_chg_spin_ebd"))) return std::nullopt;
  return fmt::format(
      "it runs every frame at its default_chg_spin of {}, as a model that DeePMD-kit has "
      "compressed "
      "does",
      part.at("default_chg_spin").get<std::vector<double>>());
}

Json write_dpa4c(const Sink& sink, const Block& block) {
  const auto& family = std::get<Dpa4c>(block.family);
  const std::string_view precision = name_of(sink.dtype);
  const char* basis = family.gaussian ? "gaussian" : "bessel";
  const auto module = [&](const char* name, Json json) {
    json.update({{"@class", name}, {"@version", 1}, {"precision", precision}, {"trainable", true}});
    return json;
  };
  const auto table = [&](const char* name, Json config, const char* key, const Array& array) {
    config["precision"] = precision;
    return Json{{"@class", name},
                {"@version", 1},
                {"config", config},
                {"@variables", {{key, sink.rounded(array)}}}};
  };
  const auto gated = [&](const Array& in, const Array& out, double scale) {
    return module(
        "SwiGLUMLP",
        {{"mlp_layers", {in.shape[0], out.shape[0], out.shape[1]}},
         {"output_scale", scale},
         {"@variables", {{"0.matrix", sink.rounded(in)}, {"1.matrix", sink.rounded(out)}}}});
  };
  const auto linear = [&](const Array& matrix, bool residual) {
    return matrix.empty() ? Json() : sink.layer({.weight = matrix, .residual = residual});
  };
  Json probes = Json::array({linear(family.probes[0], false), linear(family.probes[1], false)});
  while (probes.size() < family.lmax) probes.push_back(nullptr);
  Array types = block.types.values;
  types.values.resize(++types.shape[0] * family.channels);
  Array frequencies = family.frequencies;
  frequencies.shape = {1, family.basis_size};

  Json json = module("Descriptor", {{"type", Dpa4c::name},
                                    {"rcut", block.rcut},
                                    {"ntypes", block.ntypes},
                                    {"channels", family.channels},
                                    {"lmax", family.lmax},
                                    {"basis_type", basis},
                                    {"n_radial", family.basis_size},
                                    {"radial_modes", family.modes},
                                    {"type_map", sink.model.type_map},
                                    {"spin_channels", nullptr},
                                    {"charge_spin_embedding", nullptr}});
  json["type_embedding"] =
      table("SeZMTypeEmbedding",
            {{"ntypes", block.ntypes}, {"embed_dim", family.channels}, {"padding", true}},
            "adam_type_embedding", types);
  json["radial_basis"] = table("RadialBasis",
                               {{"rcut", block.rcut},
                                {"basis_type", basis},
                                {"n_radial", family.basis_size},
                                {"exponent", 5},
                                {"apply_envelope", false}},
                               "adam_freqs", frequencies);
  json["radial_embedding"] = gated(family.radial_in, family.radial_out, 1);
  json["radial_mode_head"] = linear(family.modes_out, false);
  json["pair_film"] =
      module("OrderedPairFiLM",
             {{"channels", family.channels},
              {"radial_modes", family.modes},
              {"spin_channels", 0},
              {"network", gated(family.pair_in, family.pair_out, dpa4c::pair_net_scale)},
              {"@variables", Json::object()}});
  json["readout"] =
      module("InvariantReadout",
             {{"channels", family.channels},
              {"lmax", family.lmax},
              {"channel_alignment",
               Json::array({linear(family.alignment[0], true), linear(family.alignment[1], true)})},
              {"probe_projections", probes}});
  json["@variables"] = {{"mean", sink.rounded(family.mean)},
                        {"stddev", sink.rounded(family.deviation)}};
  return json;
}

}  // namespace dpsinter::dpmodel
