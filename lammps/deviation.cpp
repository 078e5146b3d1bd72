#include "deviation.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <limits>
#include <numeric>
#include <string_view>

#include "atom.h"
#include "comm.h"
#include "fix.h"
#include "modify.h"

namespace dpsinter_lammps {
namespace {

// The RMS distance of the members' vectors from their mean. With a `level` it is divided by that
// plus the mean's length. `value` takes a member and a component.
template <typename Value>
double deviation(std::size_t members, int components, std::optional<double> level, Value value) {
  const auto count = static_cast<double>(members);
  double variance = 0;
  double mean_square = 0;
  for (int k = 0; k < components; ++k) {
    double mean = 0;
    for (std::size_t m = 0; m < members; ++m) mean += value(m, k);
    mean /= count;
    for (std::size_t m = 0; m < members; ++m) variance += std::pow(value(m, k) - mean, 2) / count;
    mean_square += mean * mean;
  }
  return std::sqrt(variance) / (level && variance > 0 ? std::sqrt(mean_square) + *level : 1);
}

std::optional<double> divided(std::optional<double> level, double unit) {
  return level ? std::optional(*level / unit) : std::nullopt;
}

double atom_count(const LAMMPS_NS::LAMMPS* lmp) {
  return static_cast<double>(std::max<LAMMPS_NS::bigint>(lmp->atom->natoms, 1));
}

// These fixes make their trials before the forces of a step, and only then set their next step.
bool is_making_trials(const LAMMPS_NS::LAMMPS* lmp) {
  constexpr std::array<std::string_view, 6> styles = {"gcmc",      "widom",    "charge/regulation",
                                                      "atom/swap", "mol/swap", "neighbor/swap"};
  return std::ranges::any_of(lmp->modify->get_fix_list(), [&](const LAMMPS_NS::Fix* fix) {
    return std::ranges::count(styles, fix->style) > 0 &&
           fix->next_reneighbor == lmp->update->ntimestep;
  });
}

}  // namespace

DeviationFile::DeviationFile(LAMMPS_NS::LAMMPS* lmp, DeviationSettings settings, bool append)
    : lmp_(lmp), settings_(std::move(settings)) {
  if (lmp->comm->me != 0) return;
  file_.emplace(lmp, settings_.file, append);
  if (append) return;
  std::string header = "#       step";
  for (const char* name :
       {"max_devi_v", "min_devi_v", "avg_devi_v", "max_devi_f", "min_devi_f", "avg_devi_f"}) {
    header += text(std::setw(19), name);
  }
  file_->write_line(settings_.atomic ? header + text(std::setw(19), "atm_devi_f(N)") : header);
}

bool DeviationFile::is_due() const {
  const LAMMPS_NS::Update& update = *lmp_->update;
  if (update.ntimestep % settings_.frequency != 0) return false;
  const bool is_dynamics = update.whichflag == 1;
  if (!is_dynamics) return true;
  if (update.setupflag == 0 && is_making_trials(lmp_)) return false;
  // Others, such as sgcmc and numdiff, come after the forces. rRESPA has several forces in a step.
  const bool has_one_force = std::string_view(update.integrate_style).starts_with("verlet");
  return !has_one_force || update.ntimestep != last_step_;
}

void DeviationFile::write_step(std::span<const Member> committee, const Units& units) {
  last_step_ = lmp_->update->ntimestep;
  const std::vector<double> own = atomic_deviations(committee, units);
  std::ostringstream line;
  line << std::scientific << std::setw(12) << lmp_->update->ntimestep;
  const auto add = [&](const auto& values) {
    for (const double value : values) line << std::setw(19) << value;
  };
  add(virial_columns(committee, units));
  add(force_columns(own));
  if (settings_.atomic) add(gather_by_id(own));
  if (file_) file_->write_line(line.str());
}

std::array<double, 3> DeviationFile::virial_columns(std::span<const Member> committee,
                                                    const Units& units) const {
  std::vector<double> own;
  for (const Member& member : committee) {
    for (const double value : member.outputs.virial) own.push_back(value / atom_count(lmp_));
  }
  std::vector<double> total(own.size());
  MPI_Allreduce(own.data(), total.data(), static_cast<int>(own.size()), MPI_DOUBLE, MPI_SUM,
                lmp_->world);
  std::array<double, 9> spread{};
  for (std::size_t i = 0; i < spread.size(); ++i) {
    spread[i] = units.energy *
                deviation(committee.size(), 1, divided(settings_.relative_virial, units.energy),
                          [&](std::size_t member, int) { return total[9 * member + i]; });
  }
  const auto [min, max] = std::minmax_element(spread.begin(), spread.end());
  return {*max, *min,
          std::sqrt(std::inner_product(spread.begin(), spread.end(), spread.begin(), 0.0) / 9)};
}

std::vector<double> DeviationFile::atomic_deviations(std::span<const Member> committee,
                                                     const Units& units) const {
  std::vector<double> own(lmp_->atom->nlocal);
  for (std::size_t i = 0; i < own.size(); ++i) {
    own[i] =
        units.force *
        deviation(committee.size(), 3, divided(settings_.relative_force, units.force),
                  [&](std::size_t m, int k) { return committee[m].outputs.forces[3 * i + k]; });
  }
  return own;
}

std::array<double, 3> DeviationFile::force_columns(const std::vector<double>& own) const {
  std::array<double, 3> part = {0, std::numeric_limits<double>::infinity(), 0};
  for (const double value : own) {
    part = {std::max(part[0], value), std::min(part[1], value), part[2] + value};
  }
  std::array<double, 3> all{};
  MPI_Allreduce(&part[0], &all[0], 1, MPI_DOUBLE, MPI_MAX, lmp_->world);
  MPI_Allreduce(&part[1], &all[1], 1, MPI_DOUBLE, MPI_MIN, lmp_->world);
  MPI_Allreduce(&part[2], &all[2], 1, MPI_DOUBLE, MPI_SUM, lmp_->world);
  return {all[0], std::min(all[0], all[1]), all[2] / atom_count(lmp_)};
}

// On the first rank, in rising order of atom ID. The IDs may have gaps.
std::vector<double> DeviationFile::gather_by_id(const std::vector<double>& own) const {
  int count = static_cast<int>(own.size());
  std::vector<int> counts(lmp_->comm->nprocs);
  MPI_Gather(&count, 1, MPI_INT, counts.data(), 1, MPI_INT, 0, lmp_->world);
  std::vector<int> starts(counts.size() + 1);
  std::partial_sum(counts.begin(), counts.end(), starts.begin() + 1);

  std::vector<LAMMPS_NS::tagint> ids(starts.back());
  std::vector<double> values(ids.size());
  MPI_Gatherv(lmp_->atom->tag, count, MPI_LMP_TAGINT, ids.data(), counts.data(), starts.data(),
              MPI_LMP_TAGINT, 0, lmp_->world);
  MPI_Gatherv(const_cast<double*>(own.data()), count, MPI_DOUBLE, values.data(), counts.data(),
              starts.data(), MPI_DOUBLE, 0, lmp_->world);
  std::vector<std::size_t> order(ids.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](auto a, auto b) { return ids[a] < ids[b]; });
  std::vector<double> sorted(order.size());
  std::transform(order.begin(), order.end(), sorted.begin(), [&](auto i) { return values[i]; });
  return sorted;
}

}  // namespace dpsinter_lammps
