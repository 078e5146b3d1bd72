#include "train/refit.h"

#include <fmt/ranges.h>

#include "core/log.h"
#include "train/bias.h"
#include "train/value_bias.h"

namespace dpsinter::train {
namespace {

// Returns false if the sample has no energies.
bool fit_bias_to_sample(Model& model, const Settings& settings, const DataSet& data,
                        std::vector<std::size_t> fixed_types, int threads) {
  const std::vector<std::optional<double>>& preset = settings.model.preset_bias;
  std::vector<double> bias = energy_bias(model);
  for (std::size_t type = 0; type < preset.size(); ++type) {
    if (preset[type]) fixed_types.push_back(type);
    bias.at(type) = preset[type].value_or(bias.at(type));
  }
  if (!preset.empty()) set_energy_bias(model, bias);
  BiasFit fit{.rcond = settings.model.fitting.rcond,
              .fixed_types = std::move(fixed_types),
              .threads = threads};
  const std::size_t asked = settings.model.bias_frames;
  Sample sample;
  for (std::size_t i = 0; i < data.systems.size(); ++i) {
    if (data.probabilities[i] == 0) continue;
    const std::size_t first = sample.size();
    sample.add(data.systems[i], asked > 0 ? asked : data.systems[i].size());
    const std::size_t atoms = std::max<std::size_t>(data.systems[i].atoms(), 1);
    fit.weights.resize(sample.size(), data.probabilities[i] /
                                          static_cast<double>((sample.size() - first) * atoms));
  }
  if (!model.head().is_energy()) {
    fit_value_bias(model, settings.model.fitting, sample, threads);
    return true;
  }
  // The long-range part has already been taken out of the data's labels.
  std::optional<LongRange> long_range = std::exchange(model.long_range, {});
  const bool fitted = fit_energy_bias(model, sample, fit);
  model.long_range = std::move(long_range);
  return fitted;
}

void log_bias(const Model& model, bool fitted) {
  if (!model.head().is_energy()) return;
  if (fitted) {
    log_info("fitted the energy bias: {:.6f} eV", fmt::join(energy_bias(model), " "));
  } else {
    log_warning("the data has no energies, so the energy bias is not fitted");
  }
}

}  // namespace

void refit_bias(Model& model, const Settings& settings, const DataSet& data, bool keep_atom_ener,
                int threads) {
  std::vector<std::size_t> fixed_types;
  for (std::size_t type = 0; type < model.ntypes; ++type) {
    if (keep_atom_ener && model.head().subtracts_vacuum[type]) fixed_types.push_back(type);
  }
  log_bias(model, fit_bias_to_sample(model, settings, data, std::move(fixed_types), threads));
}

void refit_bias_for_finetune(Model& model, const Settings& settings, const DataSet& data,
                             const std::vector<std::size_t>& new_types,
                             const std::vector<std::size_t>& fixed_types, int threads) {
  if (!new_types.empty() && model.head().is_energy()) {
    std::vector<std::size_t> others = fixed_types;
    for (std::size_t type = 0; type < model.ntypes; ++type) {
      if (std::ranges::count(new_types, type) == 0) others.push_back(type);
    }
    fit_bias_to_sample(model, settings, data, std::move(others), threads);
  }
  log_bias(model, fit_bias_to_sample(model, settings, data, fixed_types, threads));
}

}  // namespace dpsinter::train
