// What a task did, as plain data. The text, the JSON and the HTML page only print it.
#pragma once

#include <string>
#include <variant>

#include "compress/comparison.h"
#include "compress/report/provenance.h"
#include "compress/search/findings.h"
#include "measure/crystal.h"

namespace dpsinter {

// The evidence for a model that had no budget.
struct Compression {
  std::size_t bytes_before = 0;
  std::size_t bytes_after = 0;
  bool changed = false;
  bool held_out = false;  // Whether the comparison is on frames that a plan did not see.
  Comparison comparison;
};

// The evidence for a student of a teacher that is not a model.
struct Distillation {
  std::size_t frames = 0;  // The student was not trained on these.
  Errors errors;           // These are differences from the teacher.
};

// CPU times on one thread, in µs per atom.
struct Speed {
  struct Gain {
    DType plain_precision = DType::float32;
    double plain = 0;  // The time of the original after plain `compress`.
    double compressed = 0;

    double over_plain() const { return plain / compressed; }
  };

  std::size_t atoms = 0;
  std::string instruction_set;
  DType original_precision = DType::float64;
  double original = 0;
  std::optional<Gain> gain;  // Empty if a search found nothing.
};

struct SearchRecord {
  struct Candidate {
    std::string summary;
    double microseconds_per_atom;
    double force_error;  // This is on the frames that steered the search.
    bool admissible;
    bool chosen;
  };

  double max_force_error = 0;
  std::vector<Candidate> candidates;
  std::string summary;            // This describes the chosen model, if there is one.
  std::string unreduced_because;  // This is empty unless the chosen model is the unreduced one.
  double seconds = 0;
};

struct Properties {
  std::vector<std::string> elements;  // These name the types.
  search::Both<CrystalProperties> values;
};

// The evidence for a model that is held to a budget, by a search or by `verify`.
struct Verification {
  // These are of the chosen model, or else of the last that a search checked, if it checked any.
  std::optional<search::Findings> findings;
  std::string checked_on;            // This says in words which frames were checked.
  std::vector<std::string> systems;  // The names of the systems that were given.
  Speed speed;
  std::string recipe;  // The steps that made the model, as JSON. Empty if there is no model.
  std::optional<SearchRecord> search;
  std::optional<Properties> properties;
  Provenance provenance;
};

// These are the errors of a model whose output is no energy, on one system or in one condition.
struct ValueCheck {
  std::string name;
  bool is_condition = false;
  std::size_t frames = 0;
  Errors errors;
  double worst_frame = 0;  // This is the largest RMS error of the atoms' values in one frame.
  double share_on_original = 0;
  double share_of_limit = 0;  // The check fails above 1.
};

// The evidence for such a model that is held to `--max-error`.
struct ValueVerification {
  double max_error = 0;
  double rms_value = 0;
  std::vector<ValueCheck> checks;
  Speed speed;
  std::string summary;
  std::string recipe;
  Provenance provenance;
};

struct Report {
  std::string input;
  std::string output;
  bool written = false;
  std::string failure;  // This says why a model missed its budget. It is empty if all is well.
  std::variant<Compression, Distillation, Verification, ValueVerification> evidence;
  // The evidence for DPLR is about one half. This is the RMS change in the whole model's forces.
  std::optional<double> whole_force_error;
};

std::string to_text(const Report& report);
// docs/commands.md and docs/compression.md describe the keys.
std::string to_json_text(const Report& report);
// The report must hold one of the two verifications. The page has no scripts and loads nothing. It
// is meant to be passed on, so it names files without their folders.
std::string to_html(Report report);

}  // namespace dpsinter
