// What a tuned run tells its user: the lines in the log, the totals of each run, and two files.
#pragma once

#include "compress/report/provenance.h"
#include "core/log.h"
#include "tune/saved_model.h"
#include "tune/tally.h"

namespace dpsinter::tune {

struct Settings {
  double max_force_error = 0;
  // These name the files to write, and may be empty.
  std::string save;
  std::string report;
  Ranks ranks;
  // The first rank calls this with each line for the log.
  std::function<void(const std::string&)> inform = [](const std::string& line) {
    log_info("{}", line);
  };
};

// Every rank keeps the totals, and only the first logs and writes. No call is collective.
class Journal {
 public:
  // Fails if a file cannot be written, or must not be. `path` is that of the model's file.
  Journal(const ModelFile& file, std::string path, Settings settings, const Budget& budget);

  // `errors` are those of the model that ran. Without them, the steps wait for the next check.
  void add_steps(const Stretch& steps, const std::optional<SampleErrors>& errors);
  void add_check(const Record::Check& check);
  void add_switch(const Record::Switch& change);
  void inform(const std::string& line) const;

  const Tally& tally() const { return tally_; }
  // Logs the totals of this run and returns them. Those of another run then begin.
  Tally end_run();
  // Both leave the model's file as it is if there has been no check or switch since it was written.
  void write_files(const Model& guarded, const SampleStore& store);
  // A smaller model that an earlier job or run has saved stays, unless it has `failed` a check.
  void write_files_for_original(const Model& original, bool failed);

 private:
  void write_news(const std::function<void(SavedModel&)>& save);

  std::string path_;
  Settings settings_;
  Provenance provenance_;
  std::optional<SavedModel> saved_;
  Stretch unmeasured_;
  Tally tally_;
  Record record_;
  bool has_news_ = true;
};

}  // namespace dpsinter::tune
