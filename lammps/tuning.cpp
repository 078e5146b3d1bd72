#include "tuning.h"

#include <utility>

#include "comm.h"
#include "domain.h"
#include "failure.h"
#include "modify.h"
#include "update.h"

namespace dpsinter_lammps {
namespace {

// Each call is collective, so it is not made on every step.
constexpr int steps_between_calls = 10;

LAMMPS_NS::LAMMPS* host_of(void* data) { return static_cast<LAMMPS_NS::LAMMPS*>(data); }

}  // namespace

dpsinter_tuning tuning_for(LAMMPS_NS::LAMMPS* lmp, const TuningSettings& settings) {
  return {.size = sizeof(dpsinter_tuning),
          .max_force_error = settings.max_force_error / Units::of(lmp).force,
          .save = settings.save.c_str(),
          .report = settings.report.c_str(),
          .inform = [](const char* line,
                       void* data) { inform(host_of(data), text("dpsinter: ", line)); },
          .rank = static_cast<std::size_t>(lmp->comm->me),
          .ranks = static_cast<std::size_t>(lmp->comm->nprocs),
          .sum =
              [](double* values, std::size_t count, void* data) {
                MPI_Allreduce(MPI_IN_PLACE, values, static_cast<int>(count), MPI_DOUBLE, MPI_SUM,
                              host_of(data)->world);
              },
          .broadcast =
              [](void* bytes, std::size_t count, void* data) {
                MPI_Bcast(bytes, static_cast<int>(count), MPI_BYTE, 0, host_of(data)->world);
              },
          .data = lmp};
}

Box::Box(const LAMMPS_NS::LAMMPS* lmp, const Units& units) {
  const LAMMPS_NS::Domain& domain = *lmp->domain;
  vectors = {domain.xprd, 0, 0, domain.xy, domain.yprd, 0, domain.xz, domain.yz, domain.zprd};
  for (double& value : vectors) value /= units.length;
  periodic = {domain.xperiodic, domain.yperiodic, domain.zperiodic};
}

bool TuningClock::is_due(const LAMMPS_NS::LAMMPS* lmp) {
  const LAMMPS_NS::Update& update = *lmp->update;
  const bool is_new_step = std::exchange(last_step_, update.ntimestep) != update.ntimestep;
  if (!is_new_step || update.whichflag != 1 || update.setupflag != 0) return false;
  // A trial of hybrid Monte Carlo lasts for many steps.
  return ++steps_ % steps_between_calls == 0 && lmp->modify->get_fix_by_style("^hmc").empty();
}

}  // namespace dpsinter_lammps
