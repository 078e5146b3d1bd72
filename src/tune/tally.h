// What a tuned run says of itself: its measured error, its gain and its switches.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tune/sample.h"

namespace dpsinter::tune {

// Some steps of all ranks together.
struct Stretch {
  double atom_steps = 0;
  double on_original = 0;       // So many of those ran on the original, wholly or in part.
  double seconds = 0;           // This is CPU time, with that of checks and tuning.
  double original_seconds = 0;  // The original alone would have taken this long.

  Stretch& operator+=(const Stretch& other);
  double share_on_original() const { return atom_steps > 0 ? on_original / atom_steps : 0; }
  double gain() const { return seconds > 0 ? original_seconds / seconds : 1; }
};

// The totals of one run. A step between two checks of one model counts with the mean square of
// their errors, and any other with the error that was measured last.
class Tally {
 public:
  void add(const Stretch& stretch, const SampleErrors& latest);
  void add_check(const SampleErrors& errors);
  void add_switch();

  const Stretch& steps() const { return steps_; }
  double force_error() const;
  double largest_error() const { return largest_; }
  std::size_t checks() const { return checks_; }
  std::size_t switches() const { return switches_; }
  std::string describe() const;

 private:
  Stretch steps_;
  double square_sum_ = 0;
  // These atom-steps have been counted since the last check or switch, with this error.
  double open_atom_steps_ = 0;
  double open_error_ = 0;
  double largest_ = 0;
  std::size_t checks_ = 0;
  std::size_t switches_ = 0;
};

// The evidence of all runs so far, for the report.
struct Record {
  struct Check {
    std::int64_t step;
    std::size_t atoms;  // These are the atoms whose forces were compared.
    SampleErrors errors;
    double share_on_original;
  };
  struct Switch {
    std::int64_t step;
    std::string model;
    std::string reason;
    double force_error;  // This is of the new model, on the newest sample.
    double energy_jump;  // This is in eV per atom.
  };

  // A long run keeps the worse of each two neighbouring checks, and only its latest switches.
  void add(const Check& check);
  void add(Switch change);

  Budget budget;
  Tally total;
  std::vector<Check> checks;
  std::vector<Switch> switches;
};

}  // namespace dpsinter::tune
