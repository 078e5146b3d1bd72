#include "formats/dpmodel/write_values.h"

#include <algorithm>

#include "formats/dpmodel/representable.h"
#include "model/readout.h"

namespace dpsinter::dpmodel {
namespace {

Json polar_settings(const Sink& sink, Array& bias) {
  const Head& head = sink.model.head();
  const std::size_t ntypes = head.ntypes();
  Array scale{{ntypes, 1}};
  for (std::size_t i = 0; i < bias.size(); ++i) {
    const std::size_t first = i / 9 * 9;
    if (i == first) scale.values.push_back(head.scale[i]);
    if (head.scale[i] != head.scale[first] || bias[i] != (i % 9 % 4 == 0 ? bias[first] : 0))
      cannot_represent("its scale or its shift is not isotropic");
  }
  for (std::size_t i = 0; i < bias.size(); ++i) bias.values[i] /= head.scale[i];
  return {{"@version", 5},
          {"var_name", "polar"},
          {"fit_diag", !head.full_matrix},
          {"shift_diag", true},
          {"@variables",
           {{"scale", sink.store(scale)},
            {"constant_matrix", sink.store(Array::of(std::vector<double>(ntypes)))}}}};
}

}  // namespace

void write_values(const Sink& sink, Json& description) {
  const Model& model = sink.model;
  const Head& head = model.head();
  const std::vector<std::size_t> shape = {1, model.ntypes, head.width};
  Array bias{shape};
  for (std::size_t i = 0; i < head.bias.size(); ++i)
    bias.values.push_back(readout_of(head, i / head.width, i % head.width).value(0, 0));
  const auto is_zero = [](double value) { return value == 0; };
  for (std::size_t type = 0; type < model.ntypes; ++type) {
    if (head.excluded[type] &&
        std::ranges::all_of(std::span(bias.values).subspan(type * head.width, head.width), is_zero))
      description["atom_exclude_types"].push_back(type);
  }

  Json& fitting = description["fitting"];
  const std::size_t outputs = model.net_outputs();
  fitting.update({{"type", name_of(head.kind)},
                  {"var_name", head.name},
                  {"dim_out", outputs},
                  {"atom_ener", nullptr}});
  fitting["@variables"]["bias_atom_e"] =
      sink.store({{model.ntypes, outputs}, std::vector<double>(model.ntypes * outputs)});
  if (head.takes_vectors()) {
    for (const char* key : {"dim_out", "atom_ener"}) fitting.erase(key);
    fitting["embedding_width"] = model.vector_channels();
  }
  const bool is_scaled =
      std::ranges::any_of(head.scale.values, [](double scale) { return scale != 1; });
  if (head.kind == Head::Kind::polar) {
    fitting.update(polar_settings(sink, bias), /*merge_objects=*/true);
  } else if (head.kind == Head::Kind::property) {
    fitting.update({{"@version", 6},
                    {"task_dim", head.width},
                    {"intensive", head.intensive},
                    {"distinguish_types", true}});
  } else if (is_scaled ||
             (head.kind == Head::Kind::dipole && !std::ranges::all_of(bias.values, is_zero))) {
    cannot_represent(fmt::format("it scales or shifts {}", describe_output(head)));
  }
  description["@variables"] = {{"out_bias", sink.store(bias)},
                               {"out_std", sink.store({shape, head.scale.values})}};
}

}  // namespace dpsinter::dpmodel
