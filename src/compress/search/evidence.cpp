#include "compress/search/evidence.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "compress/calibration.h"
#include "compress/private_paths.h"
#include "formats/json.h"
#include "systems/io/elements.h"

namespace dpsinter::search {

namespace {

CrystalProperties properties_of(const std::shared_ptr<const Model>& model, const Inputs& inputs,
                                std::optional<DType> precision) {
  const auto evaluator =
      quiet_evaluator(model, {.precision = precision, .threads = inputs.threads});
  return crystal_properties(field_of(*evaluator), inputs.systems[0].frames[0],
                            masses_of(model->type_map, model->ntypes));
}

}  // namespace

Verifier verifier_for(const CompressOptions& options, const Inputs& inputs, const FrameSets& frames,
                      const Sampling& sampling) {
  Systems seen = frames.sampled ? frames.learning : Systems();
  seen.insert(seen.end(), inputs.systems.begin(), inputs.systems.end());
  return {inputs.model, frames_to_check(inputs.systems, frames),
          seen,         budget_of(options.budget),
          sampling,     inputs.threads};
}

std::string why_frames_are_idle(const Verifier& verifier, const Budget& budget) {
  const double force = verifier.errors().rms_force();
  if (force > 2 * budget.force) return "";
  return fmt::format(
      "the frames' RMS force is only {:.2g} eV/Å, so almost any model is within {:g} eV/Å there; "
      "give a smaller budget, or frames in motion, which --structure samples",
      force, budget.force);
}

Verification verification_on(const Inputs& inputs, const FrameSets& frames,
                             const Sampling& sampling) {
  std::string origin = "every frame that was given";
  if (frames.sampled) {
    std::vector<std::string> heats;
    for (const double temperature : sampling.temperatures)
      heats.push_back(fmt::format("{:g} and {:g} K", temperature, 1.3 * temperature));
    origin +=
        fmt::format(", and separate runs of the original's dynamics at {}, with strains of 2%",
                    fmt::join(heats, ", at "));
  }
  if (frames.collapses > 0)
    origin += fmt::format(", of which {} collapsed and are cut short", frames.collapses);
  Verification verification{.checked_on = origin};
  for (const System& system : inputs.systems) verification.systems.push_back(system.name);
  return verification;
}

Speed measure_speed(const std::shared_ptr<const Model>& original,
                    const std::shared_ptr<const Model>& plain,
                    const std::shared_ptr<const Model>& compressed, const Systems& frames) {
  const Frame frame = timing_frame(frames);
  std::vector<std::unique_ptr<Evaluator>> timed;
  timed.push_back(quiet_evaluator(original, {.threads = 1}));
  if (compressed) timed.push_back(quiet_evaluator(plain, {.threads = 1}));
  if (compressed && compressed != plain)
    timed.push_back(quiet_evaluator(compressed, {.threads = 1}));
  const std::vector<double> seconds = seconds_per_atom(timed, frame);
  Speed speed{frame.real_atoms(), timed[0]->info().instruction_set, timed[0]->info().precision,
              1e6 * seconds[0]};
  if (compressed)
    speed.gain = Speed::Gain{timed[1]->info().precision, 1e6 * seconds[1], 1e6 * seconds.back()};
  return speed;
}

std::optional<Properties> original_properties(const CompressOptions& options,
                                              const Inputs& inputs) {
  if (!options.properties) return std::nullopt;
  if (options.data.empty()) fail("--properties needs a crystal; give --structure, or --data");
  return with_context("--properties: " + describe_frame(inputs.systems[0], 0), [&] {
    const Frame& crystal = inputs.systems[0].frames[0];
    require_crystal(crystal);
    for (const int type : types_in(crystal)) {
      if (const std::string name = element_name(*inputs.model, type); !atomic_mass(name))
        fail("phonons need masses, and {} is no element; add --name-types", name);
    }
    return Properties{inputs.model->type_map,
                      {properties_of(inputs.model, inputs, DType::float64)}};
  });
}

void add_compressed_properties(const std::shared_ptr<const Model>& compressed, const Inputs& inputs,
                               Properties& properties) {
  properties.values.compressed = with_context("--properties, with the compressed model", [&] {
    return properties_of(compressed, inputs, std::nullopt);
  });
}

std::string recipe_between(const Model& original, const Model& compressed) {
  const bool continues = compressed.history.size() >= original.history.size();
  return recorded_plan(without_paths(compressed), continues ? original.history.size() : 0);
}

Step SearchStep::to_step() const {
  const Budget limits = budget_of(budget);
  const nlohmann::ordered_json config = {{"max_force_error", limits.force},
                                         {"max_energy_error", limits.energy},
                                         {"max_stress_error", limits.stress},
                                         {"temperature", temperatures},
                                         {"fingerprint", fingerprint}};
  return {"search", config.dump()};
}

std::optional<SearchStep> SearchStep::of(const Model& model) {
  const auto step = std::find_if(model.history.rbegin(), model.history.rend(),
                                 [](const Step& one) { return one.algorithm == "search"; });
  if (step == model.history.rend()) return std::nullopt;
  return formats::with_json_errors("its search", [&] {
    const formats::Json config = formats::parse_json(step->config);
    const auto limit = [&](const char* key) {
      return config.contains(key) ? std::optional(config[key].get<double>()) : std::nullopt;
    };
    // A file of version 1 has one temperature, and no list.
    const formats::Json& heat = config.at("temperature");
    return SearchStep{
        {limit("max_force_error"), limit("max_energy_error"), limit("max_stress_error")},
        heat.is_array() ? heat.get<std::vector<double>>() : std::vector{heat.get<double>()},
        config.at("fingerprint").get<std::int64_t>()};
  });
}

}  // namespace dpsinter::search
