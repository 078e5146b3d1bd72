#include "train/input/read_learning.h"

namespace dpsinter::train {
namespace {

constexpr Section::Range memories = {0, 0.999999};

MuonSettings read_muon(Section& section) {
  // The modes differ only for arrays of three or more axes, and no model here has one.
  section.choice({"muon_mode"}, {"2d", "flat", "slice"}, "slice");
  section.flag({"flash_muon"}, true);
  section.only("muon_2d_only", true);
  section.only("min_2d_dim", 1);
  return {.momentum = section.number({"momentum", "muon_momentum"}, memories, 0.95),
          .adam_divisor = section.number({"lr_adjust"}, {-1e30, 1e30}, 0.0),
          .step_size = section.number({"lr_adjust_coeff"}, {0, 1e30}, 0.18),
          .gram = section.flag({"enable_gram"}, true),
          .magma = section.flag({"magma_muon"}, true)};
}

}  // namespace

LossSettings read_loss(Section section) {
  section.choice({"type"}, {"ener", "ener_hess"}, "ener");
  const auto prefactor = [&](const std::string& name, double start, double limit) {
    return LossSettings::Prefactor{section.number({"start_pref_" + name}, {0, 1e30}, start),
                                   section.number({"limit_pref_" + name}, {0, 1e30}, limit)};
  };
  LossSettings loss{.energy = prefactor("e", 0.02, 1),
                    .force = prefactor("f", 1000, 1),
                    .virial = prefactor("v", 0, 0),
                    .atomic_energy = prefactor("ae", 0, 0),
                    .intensive = section.flag({"intensive_ener_virial"}, false)};
  if (section.has({"relative_f"})) loss.relative_force = section.number({"relative_f"}, {0, 1e30});
  const Json& delta = section.value({"huber_delta"}, 0.01);
  if (section.flag({"use_huber"}, false)) {
    if (loss.relative_force) section.refuse("use_huber", "cannot go with relative_f");
    if (delta.is_array() && delta.size() != 3)
      section.refuse("huber_delta", "must be one number or three");
    loss.huber.emplace();
    for (std::size_t i = 0; i < 3; ++i)
      (*loss.huber)[i] =
          section.to_number("huber_delta", delta.is_array() ? delta[i] : delta, {1e-30, 1e30});
  }
  loss.weighs_atoms = section.flag({"enable_atom_ener_coeff"}, false);
  loss.generalized_force = prefactor("gf", 0, 0);
  const bool generalized = loss.generalized_force.used();
  loss.generalized_coordinates =
      section.count({"numb_generalized_coord"}, {generalized ? 1.0 : 0.0, 1e6}, 0);
  if (generalized && loss.huber) section.refuse("use_huber", "cannot go with the gf loss");
  loss.weighted_force = prefactor("pf", 0, 0);
  loss.default_force_weights = section.flag({"use_default_pf"}, false);
  if (loss.weighted_force.used() && loss.huber)
    section.refuse("use_huber", "cannot go with the pf loss");
  // DeePMD-kit has no such keys, so they must not appear among the defaults in out.json.
  if (section.has({"start_pref_rep"}) || section.has({"limit_pref_rep"}))
    loss.repulsion = prefactor("rep", 0, 0);
  section.only("start_pref_h", 0);
  section.only("limit_pref_h", 0);
  loss.absolute = section.choice({"loss_func"}, {"mse", "mae"}, "mse") == "mae";
  loss.force_lengths = section.flag({"f_use_norm"}, false);
  if (loss.force_lengths && !loss.absolute && !loss.huber)
    section.refuse("f_use_norm", "goes only with use_huber, or with the loss_func mae");
  section.finish();
  return loss;
}

OptimizerSettings read_optimizer(Section section) {
  const std::string type =
      section.choice({"type"}, {"Adam", "AdamW", "HybridMuon", "SOAP"}, "Adam");
  const bool is_muon = type == "HybridMuon";
  const bool is_soap = type == "SOAP";
  OptimizerSettings optimizer{
      .beta1 = section.number({"adam_beta1"}, memories, is_soap ? 0.95 : 0.9),
      .beta2 = section.number({"adam_beta2"}, memories, is_muon || is_soap ? 0.95 : 0.999),
      // DeePMD-kit's manual gives AdamW a default of 0.001, but its runs take 0.
      .weight_decay = section.number({"weight_decay"}, {0, 1e30}, is_muon ? 0.001 : 0.0),
      .decoupled = type != "Adam"};
  if (is_muon) optimizer.muon = read_muon(section);
  if (is_soap) optimizer.soap_axes = section.count({"max_rank"}, {1, 4096}, 128);
  section.finish();
  return optimizer;
}

}  // namespace dpsinter::train
