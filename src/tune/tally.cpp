#include "tune/tally.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace dpsinter::tune {
namespace {

constexpr std::size_t most_recorded = 2000;

}  // namespace

Stretch& Stretch::operator+=(const Stretch& other) {
  atom_steps += other.atom_steps;
  on_original += other.on_original;
  seconds += other.seconds;
  original_seconds += other.original_seconds;
  return *this;
}

void Tally::add(const Stretch& stretch, const SampleErrors& latest) {
  steps_ += stretch;
  square_sum_ += stretch.atom_steps * latest.force * latest.force;
  open_atom_steps_ += stretch.atom_steps;
  open_error_ = latest.force;
  if (stretch.atom_steps > 0) largest_ = std::max(largest_, latest.largest);
}

void Tally::add_check(const SampleErrors& errors) {
  ++checks_;
  largest_ = std::max(largest_, errors.largest);
  const double growth = errors.force * errors.force - open_error_ * open_error_;
  square_sum_ += std::exchange(open_atom_steps_, 0) * growth / 2;
}

void Tally::add_switch() {
  ++switches_;
  open_atom_steps_ = 0;
}

double Tally::force_error() const {
  return steps_.atom_steps > 0 ? std::sqrt(square_sum_ / steps_.atom_steps) : 0;
}

std::string Tally::describe() const {
  if (checks_ == 0 && (largest_ == 0 || steps_.share_on_original() == 1)) {
    const std::string rounding =
        fmt::format(", in float32 with a force error {:.2e} eV/Angstrom RMS", force_error());
    return fmt::format(
        "every step ran on the original{}; a run tunes only once its steps have cost as much as "
        "that does",
        largest_ == 0 ? "" : rounding);
  }
  return fmt::format(
      "force error {:.2e} eV/Angstrom RMS and {:.2e} at most, from {} check{}; {:.3g}% of the "
      "atom-steps on the original; {:.2f} times as fast as the original",
      force_error(), largest_, checks_, checks_ == 1 ? "" : "s", 100 * steps_.share_on_original(),
      steps_.gain());
}

void Record::add(const Check& check) {
  total.add_check(check.errors);
  if (checks.size() == most_recorded) {
    for (std::size_t i = 0; i < most_recorded / 2; ++i)
      checks[i] = std::ranges::max(checks[2 * i], checks[2 * i + 1], {},
                                   [](const Check& one) { return one.errors.force; });
    checks.resize(most_recorded / 2);
  }
  checks.push_back(check);
}

void Record::add(Switch change) {
  total.add_switch();
  if (switches.size() == most_recorded) switches.erase(switches.begin());
  switches.push_back(std::move(change));
}

}  // namespace dpsinter::tune
