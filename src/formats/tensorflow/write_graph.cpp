#include "formats/tensorflow/write_graph.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/error.h"
#include "formats/tensorflow/match.h"
#include "formats/tensorflow/parse_graph.h"
#include "formats/tensorflow/read_graph.h"
#include "formats/tensorflow/trace.h"
#include "formats/tensorflow/unsupported.h"
#include "model/readout.h"
#include "model/transfer.h"
#include "model/validate.h"

namespace dpsinter {
namespace {

using namespace tensorflow;

// Without its scopes.
std::string_view short_name(const Node& node) {
  return std::string_view(node.name).substr(node.name.rfind('/') + 1);
}

class GraphWriter {
 public:
  GraphWriter(Model model, std::string_view raw)
      : model_(std::move(model)),
        raw_(raw),
        graph_(parse_nodes(raw)),
        output_(find_output(graph_)),
        path_(graph_.path_to(*output_.node)) {}

  std::string write(std::string_view old) {
    if (!old.empty()) copy_by_name(Graph(parse_nodes(old)));
    if (model_.head().is_energy()) {
      set_constants();
    } else {
      set_value_constants();
    }
    const MatchedModel labelled = read_labels();
    set_arrays(labelled.model);
    for (std::size_t index = 0; index < model_.blocks.size(); ++index)
      set_statistics(model_.blocks[index], *labelled.environments[index]);
    if (model_.head().is_energy()) settle_biases(read_graph(bytes()));
    std::string written = bytes();
    verify(read_graph(written));
    return written;
  }

 private:
  // The constant that a node only passes on, or null.
  const Node* constant_behind(const Node* node) const {
    while (node->op == "Identity" || node->op == "Cast" || node->op == "Reshape" ||
           node->op == "ReadVariableOp")
      node = &graph_.source(*node, 0);
    return node->op == "Const" ? node : nullptr;
  }

  const Node* named(std::string_view start) const {
    const auto found = std::ranges::find_if(path_, [&](const Node* node) {
      return node->op == "Const" && short_name(*node).starts_with(start);
    });
    return found == path_.end() ? nullptr : *found;
  }

  static std::vector<double> stored_values(const Node& node) {
    std::vector<double> values = node.tensor().decode().values;
    values.resize(element_count(node.tensor().shape(), model_limits::values), values.back());
    return values;
  }

  std::vector<double>& values_of(const Node& node) {
    const auto [entry, is_new] = changed_.try_emplace(&node);
    if (is_new) entry->second = stored_values(node);
    return entry->second;
  }

  // What does not fit is left for verify() to report.
  void set(const Node* node, const std::vector<double>& values) {
    if (node != nullptr && values_of(*node).size() == values.size()) values_of(*node) = values;
  }

  void copy_by_name(const Graph& old) {
    for (const Node* node : path_) {
      const auto is_named = [&](std::string_view start) {
        return short_name(*node).starts_with(start);
      };
      const Node* source = old.find(node->name);
      if (node->op != "Const" || source == nullptr || source->op != "Const" ||
          !std::ranges::any_of(std::array{"matrix", "bias", "idt"}, is_named))
        continue;
      if (source->tensor().shape() != node->tensor().shape()) {
        fail("{} has the shape {} in the old model and {} in the raw one", node->name,
             describe_shape(source->tensor().shape()), describe_shape(node->tensor().shape()));
      }
      set(node, stored_values(*source));
    }
  }

  void set_constants() {
    const Head& head = model_.head();
    if (const Node* scale = named("t_out_std")) {
      set(scale, stored_scale(head).values);
    } else {
      fold_scale();
    }
    set(named("t_out_bias"), head.bias.values);
    const std::optional<ShortRange>& table = model_.short_range;
    set(named("t_bias_atom_e"), table ? table->bias.values : head.inner_bias.values);
    if (table)
      set(named("t_tab_info"), {table->start, table->step, static_cast<double>(table->intervals()),
                                static_cast<double>(model_.ntypes)});
  }

  // A polarisability's shift is a variable only in some graphs, and verify() tells if it stayed.
  void set_value_constants() {
    const Head& head = model_.head();
    if (head.kind == Head::Kind::dos) {
      set(named("t_out_std"), head.scale.values);
      set(named("t_out_bias"), head.bias.values);
    }
    const Node* shift = named("t_constant_matrix");
    if (shift == nullptr || values_of(*shift).size() != model_.ntypes) return;
    // A graph with a net for each type counts only the selected types here.
    for (std::size_t type = 0, next = 0; type < model_.ntypes; ++type) {
      if (!head.excluded[type])
        values_of(*shift)[head.shares_net() && !model_.type_input.empty() ? type : next++] =
            head.bias[9 * type];
    }
  }

  void fold_scale() {
    Head& head = model_.head();
    if (head.shares_net()) return;
    for (std::size_t type = 0; type < model_.ntypes; ++type) {
      const double scale = readout_of(head, type).scale;
      head.scale.values[type] = 1;
      head.excluded[type] = false;
      Layer& last = head.nets[type].layers.back();
      for (double& weight : last.weight.values) weight *= scale;
      last.bias.values[0] *= scale;
      head.inner_bias.values[type] *= scale;
    }
  }

  // The graph's model, with each array full of a label of the node that it comes from.
  MatchedModel read_labels() const {
    Terms terms(raw_.size());
    terms.set_labels([&](const Node& node) {
      return first_label + static_cast<double>(&node - graph_.nodes().data());
    });
    return match_model(trace_outputs(graph_, path_, output_.summed, terms), output_.kind, terms);
  }

  void set_arrays(const Model& labelled) {
    std::map<std::string, const Node*> nodes;
    for_each_array(labelled, [&](const std::string& name, Role, const Array& array) {
      const double index = array[0] - first_label;
      if (index >= 0 && index < static_cast<double>(graph_.nodes().size()))
        nodes[name] = constant_behind(&graph_.nodes()[static_cast<std::size_t>(index)]);
    });
    Model spread = model_;
    spread.head().scale = stored_scale(model_.head());
    // Embeddings that were equal in the raw model are one there, and several here.
    for (std::size_t index = 0; index < spread.blocks.size(); ++index) {
      Block& block = spread.blocks[index];
      block.embeddings = labelled.blocks[index].embeddings;
      for (std::size_t pair = 0; pair < block.pairs.size(); ++pair) {
        const auto to = labelled.blocks[index].pairs[pair].embedding;
        if (const auto from = block.pairs[pair].embedding; from && to)
          block.embeddings[*to] = model_.blocks[index].embeddings[*from];
      }
    }
    // A type that is not selected has no net in the graph, and a copy of another's in the model.
    const auto is_copy = [&](const std::string& name) {
      for (std::size_t type = 0; type < model_.ntypes && !model_.head().shares_net(); ++type) {
        if (model_.head().skips(type) && name.starts_with(fmt::format("fitting.{}.", type)))
          return true;
      }
      return false;
    };
    for_each_array(spread, [&](const std::string& name, Role, const Array& array) {
      if (!is_copy(name)) set(nodes[name], array.values);
    });
    for (std::size_t type = 0; type < model_.ntypes; ++type)
      last_biases_.push_back(nodes[fmt::format("fitting.{}.layer.{}.bias", type,
                                               model_.head().net_of(type).layers.size() - 1)]);
  }

  void set_statistics(const Block& block, const Node& environment) {
    const Node* means = constant_behind(&graph_.source(environment, 5));
    const Node* deviations = constant_behind(&graph_.source(environment, 6));
    if (means == nullptr || deviations == nullptr) return;
    const std::size_t components = is_radial(environment) ? 1 : 4;
    for (std::size_t centre = 0, at = 0; centre < block.ntypes; ++centre) {
      for (std::size_t type = 0; type < block.sel.size(); ++type) {
        const TypePair& pair = block.pair(centre, type);
        for (std::size_t i = 0; i < components * block.sel[type]; ++i, ++at) {
          values_of(*means).at(at) = i % components == 0 ? pair.mean : 0;
          values_of(*deviations).at(at) = i % components == 0 ? pair.scalar_std : pair.vector_std;
        }
      }
    }
  }

  // Graphs differ in which of the three biases they have. What is still missing goes to the widest.
  void settle_biases(const Model& so_far) {
    const Node* outer = named("t_out_bias");
    const Node* inner = model_.short_range ? nullptr : named("t_bias_atom_e");
    for (std::size_t type = 0; type < model_.ntypes; ++type) {
      const double missing = total_bias(model_.head(), type) - total_bias(so_far.head(), type);
      const double scale = readout_of(so_far.head(), type).scale;
      const Node* by_type = outer != nullptr ? outer : inner;
      if (by_type != nullptr && values_of(*by_type).size() == model_.ntypes &&
          (outer != nullptr || scale != 0)) {
        values_of(*by_type)[type] += outer != nullptr ? missing : missing / scale;
      } else if (last_biases_[type] != nullptr && !model_.head().shares_net() && scale != 0) {
        values_of(*last_biases_[type]).at(0) += missing / scale;
      }
    }
  }

  std::string bytes() const {
    std::map<std::string, std::string> contents;
    for (auto [node, values] : changed_) {
      const Element element = node->tensor().element;
      if (element < Element::float16 || element > Element::float64)
        fail("{} is not of a floating-point type", node->name);
      for (double& value : values) value = round_to(element, value);
      if (std::ranges::any_of(values, [](double value) { return std::isinf(value); }))
        fail("{} cannot hold a value as large as the old model's", node->name);
      std::string packed = encode(dtype_holding(element), values);
      // A bfloat16 is the upper half of a float32.
      for (std::size_t i = 0; element == Element::bfloat16 && i < 2 * values.size(); ++i)
        packed[i] = packed[i / 2 * 4 + 2 + i % 2];
      if (element == Element::bfloat16) packed.resize(2 * values.size());
      contents[node->name] = std::move(packed);
    }
    return replace_constants(raw_, contents);
  }

  void verify(const Model& written) const {
    const Model expected = transfer_parameters(model_, written);
    std::map<std::string, const Array*> arrays;
    for_each_array(
        written, [&](const std::string& name, Role, const Array& array) { arrays[name] = &array; });
    // A graph may round its constants again, to bfloat16 at worst.
    const auto close = [](double a, double b, double share) {
      return std::abs(a - b) <= share * (std::abs(b) + 1e-3);
    };
    for_each_array(expected, [&](const std::string& name, Role role, const Array& array) {
      const bool bias =
          name.starts_with("energy.")
              ? name != "energy.out_scale"
              : name.starts_with("fitting.") && role == Role::exact && written.head().is_energy();
      const bool computed = name.ends_with(".types") || name.ends_with(".table");
      const double share = written.precision() == DType::float64 && !computed ? 1e-7 : 2e-2;
      const double slack = computed ? (written.precision() == DType::float64 ? 1e-5 : 2e-2) : 0;
      const auto same = [&](double a, double b) {
        return computed ? std::abs(a - b) <= slack : close(a, b, share);
      };
      if (!bias && !std::ranges::equal(arrays.at(name)->values, array.values, same)) {
        fail("{} cannot be written, because the raw graph does not hold it as a constant{}", name,
             computed ? "; the old model must be a graph too" : "");
      }
    });
    for (std::size_t index = 0; index < written.blocks.size(); ++index) {
      const auto same = [&](const TypePair& a, const TypePair& b) {
        if (!a.interacts() && a.mean == 0) return b.mean == 0;
        return close(a.mean, b.mean, 1e-6) && close(a.scalar_std, b.scalar_std, 1e-6) &&
               close(a.vector_std, b.vector_std, 1e-6);
      };
      if (!std::ranges::equal(written.blocks[index].pairs, expected.blocks[index].pairs, same))
        fail("the statistics of descriptor.{} cannot be written", index);
    }
    for (std::size_t type = 0; type < written.ntypes; ++type) {
      if (written.head().subtracts_vacuum[type] != model_.head().subtracts_vacuum[type])
        fail("only one of the models has an atom_ener for type {}", type);
      if (written.head().excluded[type] != model_.head().excluded[type])
        fail("only one of the models excludes type {}", type);
    }
  }

  static constexpr double first_label = 1e12;  // Larger than any parameter.

  Model model_;
  std::string_view raw_;
  Graph graph_;
  OutputNode output_;
  std::vector<const Node*> path_;
  std::map<const Node*, std::vector<double>> changed_;
  std::vector<const Node*> last_biases_;  // By type.
};

}  // namespace

std::string write_into_graph(const Model& model, std::string_view raw, std::string_view old) {
  return GraphWriter(model, raw).write(old);
}

}  // namespace dpsinter
