#include "formats/dpmodel/document.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>

#include "formats/deepmd_table.h"
#include "model/validate.h"

namespace dpsinter::dpmodel {
namespace {

using formats::to_count;
using formats::to_list;

// Null for a key that is absent.
const Json& member(const Json& object, const char* key) {
  static const Json none;
  return object.contains(key) ? object[key] : none;
}

bool is_set(const Json& value) { return !value.is_null() && value != false && value != 0; }

void require_version(const Json& object, std::string_view what, std::size_t newest) {
  const std::size_t version = to_count(object.value("@version", Json(1U)));
  if (version <= newest) return;
  fail("its {} has DeePMD-kit's format version {}, and this dpsinter reads up to {}", what, version,
       newest);
}

Activation read_activation(const Json& value) {
  std::string name = value.is_null() ? "none" : value.get<std::string>();
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  if (name.starts_with("silut") || name.starts_with("custom_silu")) {
    const std::size_t colon = name.rfind(':');
    const auto threshold = colon == std::string::npos ? 3.0 : to_double(name.substr(colon + 1));
    if (!threshold) fail("the activation {} has no number for its threshold", quote(name));
    const Dual joint = activate({Activation::Kind::silu}, *threshold);
    return {Activation::Kind::silut, *threshold, joint.slope, joint.value};
  }
  // Only TensorFlow rounds the constant of `gelu_tf`.
  const auto kind = activation_named(name == "none" ? "linear" : name == "gelu_tf" ? "gelu" : name);
  if (!kind) fail("the activation {} is not supported", quote(name));
  return {*kind};
}

// The pairs that a list names, in either order: [centre][neighbour].
std::vector<bool> pair_mask(const Json& list, std::size_t ntypes) {
  std::vector<bool> mask(ntypes * ntypes);
  if (list.is_null()) return mask;
  for (const Json& pair : to_list(list)) {
    const std::size_t a = to_count(pair.at(0));
    const std::size_t b = to_count(pair.at(1));
    if (a < ntypes && b < ntypes) mask[a * ntypes + b] = mask[b * ntypes + a] = true;
  }
  return mask;
}

bool lists(const Json& list, std::size_t type) {
  return !list.is_null() && std::ranges::count(to_list(list), Json(type)) > 0;
}

class Reader {
 public:
  explicit Reader(const Document& document)
      : document_(document), values_left_((1U << 23) + 4 * document.file_bytes) {}

  Model read() {
    const Json& source = document_.tree.at("model");
    require_supported(source);
    // DeePMD-kit drops some parts of a graph when it converts it, and only the script still tells.
    const Json& script = member(document_.tree, "model_def_script");
    if (script.contains("descriptor")) require_supported(script);
    require_version(source, "model", 2);
    read_descriptor(source.at("descriptor"), member(source, "pair_exclude_types"));
    read_fitting(source.at("fitting"));

    // Unlike a graph, these models do not apply their `out_std`.
    model_.out_bias = per_type(member(member(source, "@variables"), "out_bias"));
    for (std::size_t type = 0; type < ntypes_; ++type) {
      if (!lists(member(source, "atom_exclude_types"), type)) continue;
      model_.out_scale.values[type] = model_.out_bias.values[type] = 0;
    }
    if (const Json& names = member(source, "type_map"); !names.is_null())
      names.get_to(model_.type_map);
    read_hints();
    validate(model_);
    if (member(document_.tree, "backend") == "TensorFlow" && back_ends_disagree(model_)) {
      model_.caveats.emplace_back(
          "DeePMD-kit adds skip connections when it converts a graph with these fitting widths, so "
          "this is not the model that was trained; use the .pb");
    }
    return std::move(model_);
  }

 private:
  Array array(const Json& reference) {
    Array found = document_.array(reference);
    if (found.size() > values_left_) fail("it refers to far more values than the file holds");
    values_left_ -= found.size();
    return found;
  }

  Array flat(const Json& reference) {
    return reference.is_null() ? Array{} : Array::of(array(reference).values);
  }

  Array per_type(const Json& reference) {
    Array values = reference.is_null() ? Array::of(std::vector<double>(ntypes_)) : flat(reference);
    if (values.size() != ntypes_)
      fail("it has {} energy biases for {} types", values.size(), ntypes_);
    return values;
  }

  Network read_network(const Json& source) {
    Network network;
    if (to_list(source.at("layers")).size() > model_limits::layers)
      fail("a network has too many layers");
    for (const Json& item : to_list(source.at("layers"))) {
      require_version(item, "layer", 2);
      const Json& variables = item.at("@variables");
      Layer layer{.weight = array(variables.at("w")),
                  .activation = read_activation(item.at("activation_function"))};
      if (layer.weight.shape.size() != 2 || layer.weight.empty())
        fail("a layer's weight is not a matrix");
      layer.bias = member(variables, "b").is_null()
                       ? Array::of(std::vector<double>(layer.outputs()), layer.weight.dtype)
                       : array(variables["b"]);
      if (!member(variables, "idt").is_null()) layer.timestep = array(variables["idt"]);
      layer.residual = item.at("resnet").get<bool>() &&
                       (layer.outputs() == layer.inputs() || layer.outputs() == 2 * layer.inputs());
      network.layers.push_back(std::move(layer));
    }
    if (network.layers.empty()) fail("a network has no layers");
    return network;
  }

  void read_descriptor(const Json& source, const Json& hidden_pairs) {
    const bool hybrid = source.at("type") == "hybrid";
    const Json parts = hybrid ? source.at("list") : Json::array({source});
    if (parts.empty() || parts.size() > model_limits::blocks)
      fail("it has {} descriptors", parts.size());
    ntypes_ = to_list(parts.at(0).at("sel")).size();
    if (ntypes_ > model_limits::types)
      fail("its {} types are past the limit of {}", ntypes_, model_limits::types);
    std::vector<std::size_t> widest(ntypes_);
    for (const Json& part : parts) {
      SeABlock block = read_se_a(part, pair_mask(hidden_pairs, ntypes_));
      for (std::size_t type = 0; type < ntypes_; ++type)
        widest[type] = std::max(widest[type], block.sel[type]);
      model_.blocks.emplace_back(std::move(block));
    }
    model_.max_neighbors = std::accumulate(widest.begin(), widest.end(), std::size_t{0});
    for (const Block& block : model_.blocks)
      std::visit([&](const auto& b) { check_erased(b); }, block);
  }

  void check_erased(const SeABlock& block) {
    if (std::ranges::count(block.pairs, Exclusion::erased, &TypePair::exclusion) == 0) return;
    // There DeePMD-kit also counts the neighbours between the two cutoffs.
    if (block.rcut < model_.rcut())
      fail("exclude_types without set_davg_zero is not supported in the shorter part of a hybrid");
    model_.caveats = {
        "it has exclude_types without set_davg_zero, so as in DeePMD-kit its energy jumps when an "
        "excluded neighbour crosses the cutoff"};
  }

  SeABlock read_se_a(const Json& source, const std::vector<bool>& hidden) {
    require_version(source, "descriptor", 3);
    if (is_set(member(member(source, "env_mat"), "use_exp_switch")))
      fail("use_exp_switch is not supported");
    SeABlock block{.rcut = source.at("rcut"), .rcut_smth = source.at("rcut_smth")};
    block.switch_width = block.rcut - block.rcut_smth;
    block.protection = source.value("env_protection", 0.0);
    block.axis_neuron = to_count(source.at("axis_neuron"));
    for (const Json& count : to_list(source.at("sel"))) {
      block.sel.push_back(std::min(to_count(count), model_limits::sel + 1));
    }
    if (block.sel.size() != ntypes_) fail("its descriptors differ in their number of types");
    block.normalization = std::accumulate(block.sel.begin(), block.sel.end(), 0.0);
    block.pairs.resize(ntypes_ * ntypes_);
    read_statistics(source.at("@variables"), block);

    // The centre's type runs fastest in a list of networks. Excluded pairs may have none.
    const bool one_side = source.at("type_one_side");
    const std::vector<bool> excluded = pair_mask(member(source, "exclude_types"), ntypes_);
    std::vector<std::optional<std::size_t>> read_as(ntypes_ * ntypes_);
    for (std::size_t index = 0; index < block.pairs.size(); ++index) {
      const std::size_t neighbor = index % ntypes_;
      TypePair& pair = block.pairs[index];
      const std::size_t network = one_side ? neighbor : neighbor * ntypes_ + index / ntypes_;
      const bool adds_nothing =
          pair.mean == 0 || source.at("embeddings").at("networks").at(network).is_null();
      if (block.sel[neighbor] == 0 || (excluded[index] && adds_nothing)) continue;
      if (!read_as[network]) {
        read_as[network] = block.embeddings.size();
        block.embeddings.push_back(read_embedding(source, network, block.channels));
      }
      pair.embedding = read_as[network];
      pair.exclusion = hidden[index]     ? Exclusion::hidden
                       : excluded[index] ? Exclusion::erased
                                         : Exclusion::none;
    }
    return block;
  }

  Embedding read_embedding(const Json& source, std::size_t index, std::size_t& channels) {
    Network network = read_network(source.at("embeddings").at("networks").at(index));
    channels = network.outputs();
    if (member(source, "compress").is_null()) return network;
    const Json& tables = source["compress"].at("@variables");
    std::optional<Spline> table =
        formats::read_deepmd_table(array(tables.at("compress_data").at(index)),
                                   array(tables.at("compress_info").at(index)), channels);
    if (!table) fail("its table {} does not fit its range", index);
    return *std::move(table);
  }

  // Both arrays are [centre type][slot][4], with the slots of each neighbour type in turn.
  void read_statistics(const Json& variables, SeABlock& block) {
    const Array mean = array(variables.at("davg"));
    const Array deviation = array(variables.at("dstd"));
    const auto slots = static_cast<std::size_t>(block.normalization);
    if (mean.size() != 4 * ntypes_ * slots || deviation.size() != mean.size()) {
      fail("its statistics have the shape {}, which does not fit sel", describe_shape(mean.shape));
    }
    for (std::size_t index = 0, at = 0; index < block.pairs.size(); ++index) {
      TypePair& pair = block.pairs[index];
      for (std::size_t slot = 0; slot < block.sel[index % ntypes_]; ++slot, at += 4) {
        if (slot == 0)
          pair = {.mean = mean[at], .scalar_std = deviation[at], .vector_std = deviation[at + 1]};
        for (std::size_t k = 0; k < 4; ++k) {
          if (mean[at + k] == (k == 0 ? pair.mean : 0) &&
              deviation[at + k] == (k == 0 ? pair.scalar_std : pair.vector_std)) {
            continue;
          }
          fail(
              "statistics that differ between the slots or the directions of types {} and {} are "
              "not supported",
              index / ntypes_, index % ntypes_);
        }
      }
    }
  }

  void read_fitting(const Json& source) {
    require_version(source, "fitting net", 4);
    for (const char* key : {"mixed_types", "tot_ener_zero", "use_aparam_as_mask"}) {
      if (is_set(member(source, key))) fail("{} is not supported with this descriptor", key);
    }
    const Json& variables = source.at("@variables");
    if (is_set(member(source, "numb_fparam"))) {
      model_.fparam = {flat(variables.at("fparam_avg")), flat(variables.at("fparam_inv_std"))};
    }
    if (is_set(member(source, "numb_aparam"))) {
      model_.aparam = {flat(variables.at("aparam_avg")), flat(variables.at("aparam_inv_std"))};
    }
    model_.atom_bias = per_type(member(variables, "bias_atom_e"));

    // Once any type has an `atom_ener`, so have those past the end of that list.
    const Json given = member(source, "atom_ener").is_null() ? Json::array() : source["atom_ener"];
    const bool any =
        std::ranges::any_of(to_list(given), [](const Json& x) { return !x.is_null(); });
    const Array head =
        is_set(member(source, "dim_case_embd")) ? flat(variables.at("case_embd")) : Array{};
    std::vector<double> scale;
    for (std::size_t type = 0; type < ntypes_; ++type) {
      Network network = read_network(source.at("nets").at("networks").at(type));
      fold_last_inputs(head, network.layers.front());
      model_.fittings.push_back(
          {std::move(network), any && (type >= given.size() || !given[type].is_null())});
      scale.push_back(lists(member(source, "exclude_types"), type) ? 0 : 1);
    }
    model_.out_scale = Array::of(std::move(scale));
  }

  // Inputs that never change become part of the bias.
  static void fold_last_inputs(const Array& values, Layer& layer) {
    if (values.empty()) return;
    if (layer.residual || values.size() >= layer.inputs() || layer.bias.size() != layer.outputs()) {
      fail("dim_case_embd is not supported with a first fitting layer of this width");
    }
    const std::size_t kept = (layer.inputs() - values.size()) * layer.outputs();
    for (std::size_t i = kept; i < layer.weight.size(); ++i) {
      layer.bias.values[i % layer.outputs()] +=
          values[(i - kept) / layer.outputs()] * layer.weight[i];
    }
    layer.bias.cast(layer.bias.dtype);
    layer.weight.values.resize(kept);
    layer.weight.shape[0] -= values.size();
  }

  void read_hints() {
    const Json& script = member(document_.tree, "model_def_script");
    if (script.is_object() && !script.empty())
      model_.training_script = formats::to_text({{"model", script}});
    const Json& reference = member(member(document_.tree, "@variables"), "min_nbor_dist");
    const Array distance =
        reference.is_number() ? Array::of({reference.get<double>()}) : flat(reference);
    if (distance.size() == 1 && std::isfinite(distance[0]) && distance[0] > 0) {
      model_.min_neighbor_distance = distance[0];
    }
  }

  const Document& document_;
  std::size_t values_left_;
  std::size_t ntypes_ = 0;
  Model model_;
};

void require_supported_descriptor(const Json& descriptor, bool nested) {
  const auto type = descriptor.value("type", "se_e2_a");
  if (type == "hybrid" && !nested) {
    for (const Json& part : to_list(descriptor.at("list")))
      require_supported_descriptor(part, true);
    return;
  }
  if (is_set(member(descriptor, "spin"))) fail("a model with spin is not supported");
  if (type == "se_e2_a" || type == "se_a") return;
  fail("descriptor {} is not supported (supported: se_e2_a)", quote(type));
}

}  // namespace

void require_supported(const Json& model) {
  if (model.contains("model_dict"))
    fail("a multi-task model is not supported: freeze one of its heads");
  const auto type = model.value("type", "standard");
  if (is_set(member(model, "spin")) || model.contains("backbone_model"))
    fail("a model with spin is not supported");
  if (is_set(member(model, "use_srtab")) || type == "zbl")
    fail("a short-range table (use_srtab) is not supported");
  if (is_set(member(model, "modifier"))) fail("a model with a modifier (DPLR) is not supported");
  if (type != "standard") fail("model type {} is not supported (supported: ener)", quote(type));
  for (const char* key : {"fitting", "fitting_net"}) {
    const Json& kind = member(member(model, key), "type");
    if (kind.is_null() || kind == "ener") continue;
    fail("model type {} is not supported (supported: ener)", quote(kind.get<std::string>()));
  }
  require_supported_descriptor(model.at("descriptor"), false);
}

bool back_ends_disagree(const Model& model) {
  const std::vector<Layer>& layers = model.fittings.front().network.layers;
  for (std::size_t index = 0; index + 1 < layers.size(); ++index) {
    const Layer& layer = layers[index];
    if (layer.outputs() == 2 * layer.inputs() || (index == 0 && layer.outputs() == layer.inputs()))
      return true;
  }
  return false;
}

Model read_document(const Document& document) {
  return formats::with_json_errors("its description", [&] { return Reader(document).read(); });
}

}  // namespace dpsinter::dpmodel
