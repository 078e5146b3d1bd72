#include "train/input/read_output.h"

#include "model/validate.h"

namespace dpsinter::train {
namespace {

constexpr Section::Range loss_weights = {0, 1e30};

void read_selection(Section& section, const std::string& alias, FittingSettings& fitting) {
  const Section::Key key = {"sel_type", alias};
  constexpr Section::Range any_type = {0, model_limits::types - 1};
  if (!section.has(key)) return;
  fitting.selected_types = section.value(key).is_array()
                               ? section.counts(key, any_type)
                               : std::vector{section.count(key, any_type)};
  if (fitting.selected_types->empty()) section.refuse("sel_type", "is empty");
}

void read_polar(Section& section, FittingSettings& fitting) {
  constexpr Section::Range factors = {1e-30, 1e30};
  read_selection(section, "pol_type", fitting);
  fitting.full_matrix = !section.flag({"fit_diag"}, true);
  fitting.shifts_diagonal = section.flag({"shift_diag"}, true);
  fitting.scale = section.value({"scale"}, 1.0).is_array()
                      ? section.numbers({"scale"}, factors)
                      : std::vector{section.number({"scale"}, factors, 1.0)};
}

void read_property(Section& section, FittingSettings& fitting) {
  fitting.name = section.text({"property_name"});
  if (fitting.name.empty() || fitting.name.find('/') != std::string::npos)
    section.refuse("property_name", "must be the name of an array, such as band_gap");
  fitting.width = section.count({"task_dim"}, {1, model_limits::width}, 1);
  fitting.intensive = section.flag({"intensive"}, false);
  fitting.bias_by_type = section.flag({"distinguish_types"}, true);
}

void read_tensor_loss(Section& section, LossSettings::Values& loss) {
  section.choice({"type"}, {"tensor"}, "tensor");
  const auto constant = [&](const char* key) {
    const double weight = section.number({key}, loss_weights);
    return LossSettings::Prefactor{weight, weight};
  };
  loss.global = constant("pref");
  loss.atomic = constant("pref_atomic");
  if (!loss.global.used() && !loss.atomic.used())
    section.refuse("pref", "and pref_atomic are both 0");
  loss.weighs_atoms = section.flag({"enable_atomic_weight"}, false);
}

void read_dos_loss(Section& section, LossSettings::Values& loss) {
  section.choice({"type"}, {"dos"}, "dos");
  const auto prefactor = [&](const std::string& name, double usual) {
    return LossSettings::Prefactor{section.number({"start_pref_" + name}, loss_weights, usual),
                                   section.number({"limit_pref_" + name}, loss_weights, usual)};
  };
  loss.global = prefactor("dos", 0);
  loss.global_sums = prefactor("cdf", 0);
  loss.atomic = prefactor("ados", 1);
  loss.atomic_sums = prefactor("acdf", 0);
}

void read_property_loss(Section& section, LossSettings::Values& loss) {
  const std::vector<std::string> functions = {"smooth_mae", "mae", "mse", "rmse", "mape"};
  section.choice({"type"}, {"property"}, "property");
  loss.global = {1, 1};
  loss.function = section.choice({"loss_func"}, functions, "smooth_mae");
  loss.beta = section.number({"beta"}, loss_weights, 1.0);
  for (const Json& name :
       section.to_list("metric", section.value({"metric"}, Json::array({"mae"})))) {
    if (!name.is_string() || std::ranges::count(functions, name.get<std::string>()) == 0)
      section.refuse("metric", "must be a list of smooth_mae, mae, mse, rmse and mape");
    loss.metrics.push_back(name);
  }
}

}  // namespace

void read_output(Section& section, FittingSettings& fitting) {
  using enum Head::Kind;
  fitting.kind =
      head_kind_named(
          section.choice({"type"}, {"ener", "dipole", "polar", "dos", "property"}, "ener"))
          .value_or(energy);
  const Head usual = make_head(fitting.kind, 1);
  fitting.name = usual.name;
  fitting.width = usual.width;
  if (fitting.kind == dipole) read_selection(section, "dipole_type", fitting);
  if (fitting.kind == polar) read_polar(section, fitting);
  if (fitting.kind == dos)
    fitting.width = section.count({"numb_dos"}, {1, model_limits::width}, 300);
  if (fitting.kind == property) read_property(section, fitting);
}

ModifierSettings read_modifier(Section section) {
  constexpr Section::Range charges = {-1e3, 1e3};
  section.choice({"type"}, {"dipole_charge"});
  ModifierSettings modifier{
      section.text({"model_name"}), section.numbers({"model_charge_map"}, charges),
      section.numbers({"sys_charge_map"}, charges), section.number({"ewald_h"}, {1e-3, 1e3}, 1.0),
      section.number({"ewald_beta"}, {1e-3, 1e3}, 0.4)};
  section.finish();
  return modifier;
}

LossSettings read_value_loss(Section section, const FittingSettings& fitting, Backend backend) {
  LossSettings::Values loss{
      .kind = fitting.kind, .name = fitting.name, .per_atom = backend == Backend::tensorflow};
  if (fitting.kind == Head::Kind::dos) {
    read_dos_loss(section, loss);
  } else if (fitting.kind == Head::Kind::property) {
    read_property_loss(section, loss);
  } else {
    read_tensor_loss(section, loss);
  }
  section.finish();
  return {.values = std::move(loss)};
}

}  // namespace dpsinter::train
