#include "formats/dpmodel/document.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "formats/dpmodel/dpa4c.h"
#include "formats/dpmodel/read_block.h"
#include "formats/dpmodel/read_values.h"
#include "formats/dpmodel/supported.h"
#include "formats/refusal.h"
#include "model/checks.h"
#include "model/jumps.h"

namespace dpsinter::dpmodel {
namespace {

using formats::to_list;

bool lists(const Json& list, std::size_t type) {
  return !list.is_null() && std::ranges::count(to_list(list), Json(type)) > 0;
}

// Whether a neighbour that is just past the cutoff, but still takes a slot, is unlike an empty
// slot.
bool counts_distant_neighbors(const Block& block) {
  const auto* atten = std::get_if<SeAtten>(&block.family);
  const auto erased = [](const TypePair& pair) {
    return pair.exclusion == Exclusion::erased && pair.mean != 0;
  };
  if (atten != nullptr && !atten->layers.empty() && !atten->smooth) return true;
  return !std::holds_alternative<SeT>(block.family) && std::ranges::any_of(block.pairs, erased);
}

class Reader {
 public:
  explicit Reader(const Document& document) : tree_(document.tree), source_(document) {}

  Model read() {
    const Json& outer = tree_.at("model");
    require_supported(outer);
    const bool tabled = member(outer, "type") == "zbl" || outer.contains("models");
    // DeePMD-kit drops some parts of a graph when it converts it, and only the script still tells.
    const Json& script = member(tree_, "model_def_script");
    if (script.contains("descriptor")) require_supported(script);
    if (!tabled && is_set(member(script, "use_srtab")))
      fail(
          "its short-range table (use_srtab) was lost when DeePMD-kit converted it; use the "
          "original");

    const Json& inner = tabled ? outer.at("models").at(0) : outer;
    require_version(outer, "model", 2);
    require_version(inner, "model", 2);
    read_descriptor(inner.at("descriptor"), member(outer, "pair_exclude_types"));
    const Json& type = member(inner.at("fitting"), "type");
    const Head::Kind kind = head_kind_named(type.is_null() ? "ener" : type.get<std::string>())
                                .value_or(Head::Kind::energy);
    read_fitting(inner["fitting"], kind);
    if (kind != Head::Kind::energy && !tabled) {
      read_values(source_, outer, kind, model_);
    } else {
      read_energy(outer, inner);
    }
    if (const Json& names = member(outer, "type_map"); !names.is_null())
      names.get_to(model_.type_map);
    read_hints();
    validate(model_);
    note_jumps(model_);
    if (member(tree_, "backend") == "TensorFlow") refuse_changed_graph();
    return std::move(model_);
  }

 private:
  Array per_type(const Json& reference) {
    Array values = reference.is_null() ? Array::of(std::vector<double>(model_.ntypes))
                                       : source_.flat(reference);
    if (values.size() != model_.ntypes)
      fail("it has {} energy biases for {} types", values.size(), model_.ntypes);
    return values;
  }

  // The two differ for a model with a short-range table.
  void read_energy(const Json& outer, const Json& inner) {
    model_.head().inner_bias = per_type(member(inner["fitting"]["@variables"], "bias_atom_e"));
    if (&inner != &outer) {
      finish_energy(inner);
      read_short_range(outer);
    }
    finish_energy(outer);
  }

  Array out_bias_of(const Json& source) {
    return per_type(member(member(source, "@variables"), "out_bias"));
  }

  // Unlike a graph, these models do not apply their `out_std`.
  void finish_energy(const Json& source) {
    const Array bias = out_bias_of(source);
    Head& head = model_.head();
    std::optional<ShortRange>& table = model_.short_range;
    for (std::size_t type = 0; type < model_.ntypes; ++type) {
      head.bias.values[type] += bias[type];
      if (table) table->bias.values[type] += bias[type];
      if (!lists(member(source, "atom_exclude_types"), type)) continue;
      head.excluded[type] = true;
      head.bias.values[type] = 0;
      if (!table) continue;
      const std::size_t count = table->coefficients.size() / model_.ntypes;
      std::fill_n(&table->coefficients.values[type * count], count, 0.0);
      table->bias.values[type] = 0;
    }
  }

  void read_short_range(const Json& outer) {
    const Json& inner = outer["models"][0];
    const Json& pairs = outer["models"].at(1);
    const auto as_usual = [&](const Json& part) {
      return member(part, "pair_exclude_types").empty() &&
             part.value("type_map", member(outer, "type_map")) == member(outer, "type_map");
    };
    const auto pooled = std::ranges::find_if(model_.blocks, &Block::pooled);
    if (pooled == model_.blocks.end() || !as_usual(inner) || !as_usual(pairs) ||
        !member(pairs, "atom_exclude_types").empty() ||
        pairs.value("rcut", model_.rcut()) != model_.rcut() ||
        pairs.value("sel", Json(*model_.max_neighbors)) != *model_.max_neighbors) {
      formats::refuse_feature(
          "a short-range table with other types or neighbours than those of se_atten");
    }
    const Json& variables = pairs.at("tab").at("@variables");
    const Array info = source_.flat(variables.at("tab_info"));
    Array coefficients = source_.flat(variables.at("tab_data"));
    const std::size_t intervals = coefficients.size() / (4 * model_.ntypes * model_.ntypes);
    if (info.size() != 4 || info[2] != static_cast<double>(intervals) || intervals == 0 ||
        coefficients.size() != 4 * model_.ntypes * model_.ntypes * intervals)
      fail("its short-range table does not fit its {} types", model_.ntypes);
    coefficients.shape = {model_.ntypes, model_.ntypes, intervals, 4};
    model_.short_range = {.block = static_cast<std::size_t>(pooled - model_.blocks.begin()),
                          .alpha = outer.at("smin_alpha"),
                          .inner = outer.at("sw_rmin"),
                          .outer = outer.at("sw_rmax"),
                          .start = info[0],
                          .step = info[1],
                          .coefficients = std::move(coefficients),
                          .bias = out_bias_of(pairs)};
  }

  void read_descriptor(const Json& source, const Json& hidden_pairs) {
    const Json parts = source.at("type") == "hybrid" ? source.at("list") : Json::array({source});
    require_count("the number of descriptors", parts.size(), model_limits::blocks);
    model_.ntypes = parts[0].contains("ntypes") ? formats::to_count(parts[0]["ntypes"])
                                                : to_list(parts[0].at("sel")).size();
    require_count("the number of types", model_.ntypes, model_limits::types);
    for (const Json& part : parts)
      model_.blocks.push_back(
          read_block(source_, part, model_.ntypes, pair_mask(hidden_pairs, model_.ntypes)));

    if (const auto caveat = charge_caveat(parts[0])) model_.caveats.push_back(*caveat);

    // All blocks take their neighbours from one list.
    std::vector<std::size_t> widest(model_.ntypes);
    for (Block& block : model_.blocks) {
      const std::vector<std::size_t> sel =
          pooled() ? std::vector{std::reduce(block.sel.begin(), block.sel.end())} : block.sel;
      for (std::size_t type = 0; type < sel.size(); ++type)
        widest[type] = std::max(widest[type], sel[type]);
      if (block.rcut < model_.rcut() && counts_distant_neighbors(block))
        block.slot_cutoff = model_.rcut();
    }
    model_.max_neighbors = std::reduce(widest.begin(), widest.end());
  }

  bool pooled() const { return std::ranges::any_of(model_.blocks, &Block::pooled); }

  // PyTorch computes with the tensor, which fine-tuning can leave unlike the setting.
  std::vector<double> default_fparam(const Json& fitting) {
    const Json& tensor = member(fitting.at("@variables"), "default_fparam_tensor");
    if (!tensor.is_null()) return source_.flat(tensor).values;
    const Json& setting = member(fitting, "default_fparam");
    return setting.is_null() ? std::vector<double>() : setting.get<std::vector<double>>();
  }

  void read_fitting(const Json& source, Head::Kind kind) {
    require_version(source, "fitting net",
                    kind == Head::Kind::property ? 6
                    : kind == Head::Kind::polar  ? 5
                                                 : 4);
    for (const char* key : {"tot_ener_zero", "use_aparam_as_mask", "vacuum_ref"}) {
      if (is_set(member(source, key))) formats::refuse_feature(key);
    }
    const Json& variables = source.at("@variables");
    if (is_set(member(source, "numb_fparam"))) {
      model_.fparam = {source_.flat(variables.at("fparam_avg")),
                       source_.flat(variables.at("fparam_inv_std")), default_fparam(source)};
    }
    if (is_set(member(source, "numb_aparam"))) {
      model_.aparam = {source_.flat(variables.at("aparam_avg")),
                       source_.flat(variables.at("aparam_inv_std"))};
    }
    Head& head = model_.heads.emplace_back(make_head(Head::Kind::energy, model_.ntypes));

    // Once any type has an `atom_ener`, so have those past the end of that list.
    const Json given = member(source, "atom_ener").is_null() ? Json::array() : source["atom_ener"];
    const bool any =
        std::ranges::any_of(to_list(given), [](const Json& x) { return !x.is_null(); });
    const Array case_embedding =
        is_set(member(source, "dim_case_embd")) ? source_.flat(variables.at("case_embd")) : Array{};

    const bool shared = source.value("mixed_types", pooled());
    std::vector<Network> nets;
    for (std::size_t type = 0; type < model_.ntypes; ++type) {
      head.subtracts_vacuum[type] =
          any && (shared || type >= given.size() || !given[type].is_null());
      head.excluded[type] = lists(member(source, "exclude_types"), type);
      if (shared && type > 0) continue;
      // A type outside a graph's `sel_type` has no net, and any other will do for it.
      const Json::array_t& networks = to_list(source.at("nets").at("networks"));
      const auto some = std::ranges::find_if_not(networks, &Json::is_null);
      const Json& own = source["nets"]["networks"].at(type);
      nets.push_back(source_.network(
          own.is_null() && head.excluded[type] && some != networks.end() ? *some : own));
      Layer& first = nets.back().layers.front();
      if (case_embedding.size() >= first.inputs() ||
          !fold_inputs(first, first.inputs() - case_embedding.size(), case_embedding.values))
        fail("dim_case_embd is not supported with a first fitting layer of this width");
    }
    head.set_nets(std::move(nets));
  }

  void refuse_changed_graph() const {
    const auto refuse = [](std::string_view change) {
      fail(
          "DeePMD-kit {}, so this is not the model that was trained; use the .pb that it came "
          "from, "
          "or take the changed model on purpose, as a .pth from \"dp convert-backend\"",
          change);
    };
    if (back_ends_disagree(model_))
      refuse("adds skip connections when it converts a graph with these fitting widths");
    if (std::ranges::count(model_.blocks, Damping::quintic, &Block::damping) > 0)
      refuse("changes the switch of a smooth type embedding when it converts a graph");
  }

  void read_hints() {
    const Json& script = member(tree_, "model_def_script");
    if (script.is_object() && !script.empty())
      model_.training_script = formats::to_text({{"model", script}});
    const Json& reference = member(member(tree_, "@variables"), "min_nbor_dist");
    const Array distance =
        reference.is_number() ? Array::of({reference.get<double>()}) : source_.flat(reference);
    if (distance.size() == 1 && std::isfinite(distance[0]) && distance[0] > 0) {
      model_.min_neighbor_distance = distance[0];
    }
  }

  const Json& tree_;
  Source source_;
  Model model_;
};

}  // namespace

bool back_ends_disagree(const Model& model) {
  const std::vector<Layer>& layers = model.head().nets.front().layers;
  for (std::size_t index = 0; index + 1 < layers.size(); ++index) {
    const Layer& layer = layers[index];
    if (layer.outputs() == 2 * layer.inputs() || (index == 0 && layer.outputs() == layer.inputs()))
      return true;
  }
  return false;
}

Model read_document(const Document& document) {
  const Json& script = member(document.tree, "model_def_script");
  return formats::with_outline(script.empty() ? member(document.tree, "model") : script, [&] {
    return formats::with_json_errors("its description", [&] { return Reader(document).read(); });
  });
}

}  // namespace dpsinter::dpmodel
