#include "compress/search/evidence.h"

#include "compress/private_paths.h"
#include "compress/search/presentation.h"
#include "core/error.h"
#include "formats/outputs.h"
#include "systems/read_system.h"

namespace dpsinter::search {

Budget budget_of(const CheckOptions& options) {
  const double force = options.max_force_error.value_or(1e-3);
  const Budget budget{force, options.max_energy_error.value_or(force / 10),
                      options.max_stress_error};
  for (const double limit : {budget.force, budget.energy, budget.stress.value_or(1)}) {
    if (!(limit > 0 && std::isfinite(limit)))
      fail("an error budget is {}, expected above 0", limit);
  }
  return budget;
}

std::string why_frames_are_idle(const Verifier& verifier, const Budget& budget) {
  const double force = verifier.errors().rms_force();
  if (force > 2 * budget.force) return "";
  return fmt::format(
      "the frames' RMS force is only {:.2g} eV/Å, so almost any model is within {:g} eV/Å there; "
      "give a smaller budget, or frames in motion, which --structure samples",
      force, budget.force);
}

ReportFile::ReportFile(const std::string& path, const std::vector<std::string>& precious) {
  if (path.empty()) return;
  const auto place = [](const std::string& name) {
    std::error_code unknown;
    return std::filesystem::weakly_canonical(std::filesystem::absolute(name), unknown);
  };
  for (const std::string& name : precious) {
    if (place(name) == place(path)) fail("{}: the report needs a name of its own", path);
    protect(name, path);
  }
  require_output(path, Output::report);
  file_.emplace(path);
}

Verdict ReportFile::finish(Findings findings, std::string failure) {
  findings["passed"] = failure.empty();
  if (!failure.empty()) findings["failure"] = failure;
  if (file_) {
    file_->write(to_html(findings));
    file_->commit();
  }
  return {to_text(findings),
          findings.dump(1, ' ', false, Findings::error_handler_t::replace) + "\n",
          std::move(failure)};
}

std::vector<std::string> names_of(std::vector<std::string> files, const Systems& systems) {
  for (const System& system : systems) files.push_back(system.name);
  return files;
}

std::string origin_of(const FrameSets& frames, double temperature) {
  std::string origin = "every frame that was given";
  if (frames.sampled) {
    origin += fmt::format(
        ", and separate runs of the original's dynamics at {:g} and {:g} K, with strains of 2%",
        temperature, 1.3 * temperature);
  }
  if (frames.collapses > 0)
    origin += fmt::format(", of which {} collapsed and are cut short", frames.collapses);
  return origin;
}

Findings measure_speed(const std::shared_ptr<const Model>& original,
                       const std::shared_ptr<const Model>& plain,
                       const std::shared_ptr<const Model>& compressed, const Systems& frames) {
  const Frame frame = timing_frame(frames);
  std::vector<std::unique_ptr<Evaluator>> timed;
  timed.push_back(quiet_evaluator(original, {.threads = 1}));
  if (compressed) timed.push_back(quiet_evaluator(plain, {.threads = 1}));
  if (compressed && compressed != plain)
    timed.push_back(quiet_evaluator(compressed, {.threads = 1}));
  const std::vector<double> seconds = seconds_per_atom(timed, frame);
  Findings speed = {{"atoms", frame.real_atoms()},
                    {"instruction_set", timed[0]->info().instruction_set},
                    {"original_precision", name_of(timed[0]->info().precision)},
                    {"original", 1e6 * seconds[0]}};
  if (!compressed) return speed;
  speed["plain_precision"] = name_of(timed[1]->info().precision);
  speed["plain"] = 1e6 * seconds[1];
  speed["compressed"] = 1e6 * seconds.back();
  speed["gain_over_plain"] = seconds[1] / seconds.back();
  return speed;
}

Findings recipe_between(const Model& original, const Model& compressed) {
  const bool continues = compressed.history.size() >= original.history.size();
  return Findings::parse(
      recorded_plan(without_paths(compressed), continues ? original.history.size() : 0));
}

std::int64_t fingerprint(const Systems& systems) {
  std::int64_t sum = 0;
  for (const System& system : systems) {
    for (const Frame& frame : system.frames) {
      for (const Vec3& position : frame.positions)
        sum = (31 * sum + std::llround(1e4 * position[0])) % 1'000'000'007;
    }
  }
  return sum;
}

Step search_step(const Budget& budget, const Systems& systems, double temperature) {
  Findings config = {{"max_force_error", budget.force},
                     {"max_energy_error", budget.energy},
                     {"temperature", temperature},
                     {"fingerprint", fingerprint(systems)}};
  if (budget.stress) config["max_stress_error"] = *budget.stress;
  return {"search", config.dump(-1, ' ', false, Findings::error_handler_t::replace)};
}

}  // namespace dpsinter::search
