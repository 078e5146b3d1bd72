#include "formats/dpmodel/read_values.h"

#include <algorithm>

namespace dpsinter::dpmodel {
namespace {

class ValueReader {
 public:
  ValueReader(Source& source, const Json& description, Model& model)
      : source_(source),
        description_(description),
        fitting_(description.at("fitting")),
        model_(model) {}

  void read(Head::Kind kind) {
    Head given = std::move(model_.head());
    const std::size_t outputs = given.nets[0].outputs();
    Head& head = model_.head() = make_head(kind, model_.ntypes, outputs);
    head.excluded = given.excluded;
    head.set_nets(std::move(given.nets));
    const std::vector<double> net_bias = rows(fitting_, "bias_atom_e", outputs, 0);
    if (head.takes_vectors()) {
      add_to_last_layers(net_bias, outputs);
    } else {
      head.inner_bias.values = net_bias;
      head.bias.values = rows(description_, "out_bias", outputs, 0);
    }
    if (kind == Head::Kind::polar) read_polar(head);
    if (kind == Head::Kind::property) read_property(head);
    for (const Json& type : member(description_, "atom_exclude_types")) {
      if (formats::to_count(type) >= model_.ntypes) continue;
      head.excluded[type] = true;
      std::fill_n(&head.bias.values[formats::to_count(type) * head.width], head.width, 0.0);
    }
  }

 private:
  // Returns [type][width]. A checkpoint's script may have plain numbers in the place of an array.
  std::vector<double> rows(const Json& owner, const char* name, std::size_t width, double absent) {
    const Json& given = member(member(owner, "@variables"), name);
    const std::size_t count = model_.ntypes * width;
    if (given.is_null() || given.is_number())
      return std::vector<double>(count, given.is_null() ? absent : given.get<double>());
    std::vector<double> values =
        given.is_array() ? given.get<std::vector<double>>() : source_.flat(given).values;
    if (values.size() != count)
      fail("its {} has {} values, expected {}", name, values.size(), count);
    return values;
  }

  void add_to_last_layers(const std::vector<double>& bias, std::size_t outputs) {
    if (std::ranges::all_of(bias, [](double value) { return value == 0; })) return;
    Head& head = model_.head();
    head.separate_nets();
    for (std::size_t type = 0; type < model_.ntypes; ++type) {
      Array& own = head.nets[type].layers.back().bias;
      own.dtype = DType::float64;
      for (std::size_t i = 0; i < std::min(own.size(), outputs); ++i)
        own.values[i] += bias[type * outputs + i];
    }
  }

  // Only the mean of the diagonal of `out_bias` counts, and it is scaled like the rest.
  void read_polar(Head& head) {
    head.full_matrix = !fitting_.value("fit_diag", true);
    const std::vector<double> scale = rows(fitting_, "scale", 1, 1);
    const std::vector<double> constant = rows(fitting_, "constant_matrix", 1, 0);
    const std::vector<double> bias = rows(description_, "out_bias", 9, 0);
    for (std::size_t type = 0; type < model_.ntypes; ++type) {
      std::fill_n(&head.scale.values[9 * type], 9, scale[type]);
      if (!fitting_.value("shift_diag", true)) continue;
      const double shift =
          constant[type] + (bias[9 * type] + bias[9 * type + 4] + bias[9 * type + 8]) / 3;
      for (const std::size_t k : {0, 4, 8}) head.bias.values[9 * type + k] = scale[type] * shift;
    }
  }

  void read_property(Head& head) {
    head.name = fitting_.value("var_name", fitting_.value("property_name", head.name));
    head.intensive = fitting_.value("intensive", false);
    // DeePMD-kit 3.0.0 has this setting, and no scale.
    if (const Json& method = member(fitting_, "bias_method"); !method.is_null()) {
      if (method != "normal") std::ranges::fill(head.bias.values, 0);
      return;
    }
    head.scale.values = rows(description_, "out_std", head.width, 1);
    if (fitting_.value("distinguish_types", true)) return;
    for (Array* array : {&head.scale, &head.bias}) {
      for (std::size_t i = head.width; i < array->size(); ++i)
        array->values[i] = (*array)[i % head.width];
    }
  }

  Source& source_;
  const Json& description_;
  const Json& fitting_;
  Model& model_;
};

}  // namespace

void read_values(Source& source, const Json& description, Head::Kind kind, Model& model) {
  ValueReader(source, description, model).read(kind);
}

}  // namespace dpsinter::dpmodel
