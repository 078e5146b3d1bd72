#include "tune/journal.h"

#include "core/file.h"
#include "formats/outputs.h"
#include "tune/report.h"

namespace dpsinter::tune {

Journal::Journal(const ModelFile& file, std::string path, Settings settings, const Budget& budget)
    : path_(std::move(path)), settings_(std::move(settings)), record_{budget} {
  inform(fmt::format("the budget for the RMS force error is {:.3g} eV/Angstrom", budget.force));
  if (!settings_.ranks.is_first() || (settings_.save.empty() && settings_.report.empty())) return;
  provenance_ = provenance_of({"max_force_error", fmt::format("{}", budget.force)}, path_, "");
  provenance_.original_sha256 = source_of(file.model).value_or(provenance_.original_sha256);
  if (!settings_.save.empty())
    saved_.emplace(settings_.save, file.model, provenance_.original_sha256);
  if (settings_.report.empty()) return;
  require_output(settings_.report, Output::report);
  const AtomicFile writable(settings_.report);
}

void Journal::add_steps(const Stretch& steps, const std::optional<SampleErrors>& errors) {
  unmeasured_ += steps;
  if (!errors) return;
  tally_.add(unmeasured_, *errors);
  record_.total.add(std::exchange(unmeasured_, {}), *errors);
}

void Journal::add_check(const Record::Check& check) {
  if (unmeasured_.atom_steps > 0) add_steps({}, check.errors);
  tally_.add_check(check.errors);
  record_.add(check);
  has_news_ = true;
}

void Journal::add_switch(const Record::Switch& change) {
  tally_.add_switch();
  record_.add(change);
  has_news_ = true;
  inform(fmt::format(
      "step {}: switched to {}, because {}; force error {:.2e} eV/Angstrom, jump in energy {:.1e} "
      "eV per atom",
      change.step, change.model, change.reason, change.force_error, change.energy_jump));
}

void Journal::inform(const std::string& line) const {
  if (settings_.ranks.is_first()) settings_.inform(path_ + ": " + line);
}

Tally Journal::end_run() {
  if (const Stretch steps = std::exchange(unmeasured_, {}); steps.atom_steps > 0) {
    inform(fmt::format(
        "{:.3g}% of the atom-steps on the original; the error is measured only in dynamics",
        100 * steps.share_on_original()));
  } else if (tally_.steps().atom_steps > 0) {
    inform(tally_.describe());
  }
  return std::exchange(tally_, {});
}

void Journal::write_files(const Model& guarded, const SampleStore& store) {
  write_news([&](SavedModel& saved) { saved.write(guarded, store); });
}

void Journal::write_files_for_original(const Model& original, bool failed) {
  write_news([&](SavedModel& saved) {
    if (failed || !saved.is_of_this_original()) saved.write(original, {});
  });
}

// A file that cannot be written is no reason to lose the run.
void Journal::write_news(const std::function<void(SavedModel&)>& save) try {
  if (!settings_.ranks.is_first()) return;
  if (saved_ && has_news_) save(*saved_);
  if (!settings_.report.empty())
    write_file(settings_.report,
               to_html(record_, std::filesystem::path(path_).filename(), provenance_));
  has_news_ = false;
} catch (const std::exception& error) {
  log_warning("{}", error.what());
}

}  // namespace dpsinter::tune
