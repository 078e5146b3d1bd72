#include <fmt/ranges.h>

#include "cli/common.h"
#include "core/text.h"
#include "tables/radial_table.h"

namespace dpsinter::cli {
namespace {

// In the words of DeePMD-kit's input file. `hidden` counts the layers to describe.
Json describe_network(const Network& network, std::size_t hidden) {
  Json json = {{"neuron", Json::array()}, {"activation_function", "linear"}, {"resnet_dt", false}};
  for (std::size_t index = 0; index < hidden; ++index) {
    const Layer& layer = network.layers[index];
    json["neuron"].push_back(layer.outputs());
    if (index == 0) json["activation_function"] = name_of(layer.activation.kind);
    if (!layer.timestep.empty()) json["resnet_dt"] = true;
  }
  return json;
}

Json describe_block(const SeABlock& block) {
  // Graphs hold cutoffs in float32, whose shortest decimal is the one that was typed.
  const auto typed = [](double length) {
    return std::stod(fmt::format("{}", static_cast<float>(length)));
  };
  Json json = {
      {"type", "se_e2_a"}, {"rcut", typed(block.rcut)},  {"rcut_smth", typed(block.rcut_smth)},
      {"sel", block.sel},  {"channels", block.channels}, {"axis_neuron", block.axis_neuron}};
  if (!block.embeddings.empty()) {
    const auto* network = std::get_if<Network>(&block.embeddings.front());
    json["embedding"] = network != nullptr ? "network" : "spline";
    if (network != nullptr) json.update(describe_network(*network, network->layers.size()));
  }
  if (block.protection != 0) json["env_protection"] = block.protection;
  json["embeddings"] = block.embeddings.size();
  json["exclude_types"] = Json::array();
  std::size_t tables = 0;
  std::size_t intervals = 0;
  double reach = 0;
  for (std::size_t index = 0; index < block.pairs.size(); ++index) {
    const TypePair& pair = block.pairs[index];
    if (!pair.embedding || pair.exclusion == Exclusion::erased)
      json["exclude_types"].push_back({index / block.ntypes(), index % block.ntypes()});
    if (pair.exclusion == Exclusion::hidden)
      json["pair_exclude_types"].push_back({index / block.ntypes(), index % block.ntypes()});
    if (!pair.table) continue;
    ++tables;
    intervals += pair.table->intervals();
    reach = std::max(reach, table_reach(block, *pair.table));
  }
  json["tables"] = tables;
  if (tables > 0)
    json.update(
        {{"table_intervals", intervals}, {"table_min_distance", std::ceil(reach * 1e3) / 1e3}});
  return json;
}

Json describe_fitting(const Model& model) {
  const Network& network = model.fittings.front().network;
  Json json = describe_network(network, network.layers.size() - 1);
  json.update({{"numb_fparam", model.fparam.size()},
               {"numb_aparam", model.aparam.size()},
               {"atom_ener", std::ranges::any_of(model.fittings, &Fitting::subtract_vacuum)}});
  return json;
}

Json describe_size(const ModelFile& file) {
  std::size_t parameters = 0;
  std::size_t table_values = 0;
  for_each_array(file.model, [&](const std::string&, Role role, const Array& array) {
    if (role == Role::weight || role == Role::vector) parameters += array.size();
    if (role == Role::table || role == Role::embedding) table_values += array.size();
  });
  // The last bias of each fitting net is a parameter too.
  return {{"parameters", parameters + file.model.ntypes()},
          {"table_values", table_values},
          {"bytes", file.bytes}};
}

std::string plain(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_null() || (value.is_array() && value.empty())) return "none";
  std::vector<std::string> parts;
  if (!value.is_array()) return value.dump();
  for (const Json& item : value) parts.push_back(item.is_string() ? plain(item) : item.dump());
  return fmt::format("{}", fmt::join(parts, " "));
}

std::string to_text(const Json& object, std::size_t indent) {
  std::string text;
  for (const auto& [key, value] : object.items()) {
    const std::string label = std::string(indent, ' ') + key;
    if (value.is_object()) {
      text += label + "\n" + to_text(value, indent + 2);
    } else if (value.is_array() && !value.empty() && value.front().is_object()) {
      for (const Json& item : value) text += label + "\n" + to_text(item, indent + 2);
    } else {
      text += fmt::format("{:<24}{}\n", label, plain(value));
    }
  }
  return text;
}

class Show final : public Command {
 public:
  Arguments arguments() override {
    return {{.names = "INPUT", .target = &input_, .help = "The model", .required = true},
            {"ATTRIBUTES",
             &parts_,
             "The parts to show (default: all)",
             {"type-map", "descriptor", "fitting-net", "size", "history"}},
            json_argument(json_)};
  }

  void run() override {
    const ModelFile file = open_model(find_model(input_));
    const Model& model = file.model;
    Json all = {{"format", file.format},
                {"precision", name_of(model.precision())},
                {"ntypes", model.ntypes()},
                {"type_map", model.type_map},
                {"min_nbor_dist",
                 model.min_neighbor_distance ? Json(*model.min_neighbor_distance) : Json()},
                {"descriptor", Json::array()},
                {"fitting_net", describe_fitting(model)},
                {"size", describe_size(file)},
                {"history", Json::array()}};
    for (const Block& block : model.blocks) {
      all["descriptor"].push_back(
          std::visit([](const auto& b) { return describe_block(b); }, block));
    }
    for (const Step& step : model.history) {
      all["history"].push_back(
          {{"algorithm", step.algorithm}, {"config", Json::parse(step.config)}});
    }
    Json shown = parts_.empty() ? all : Json::object();
    for (std::string part : parts_) {
      std::ranges::replace(part, '-', '_');
      shown[part] = all[part];
    }
    json_ ? print_json(shown) : print_text(to_text(shown, 0));
  }

 private:
  std::string input_;
  std::vector<std::string> parts_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_show() { return std::make_unique<Show>(); }

}  // namespace dpsinter::cli
