#include "failure.h"

#include "comm.h"
#include "error.h"
#include "utils.h"

namespace dpsinter_lammps {

void stop_if_any(LAMMPS_NS::LAMMPS* lmp, std::string message) {
  int rank = message.empty() ? lmp->comm->nprocs : lmp->comm->me;
  int first = 0;
  MPI_Allreduce(&rank, &first, 1, MPI_INT, MPI_MIN, lmp->world);
  if (first == lmp->comm->nprocs) return;
  message = from_rank(lmp, first, message);
  lmp->error->all("dpsinter/lammps/failure.cpp", __LINE__, "dpsinter: " + message);
}

std::string from_rank(LAMMPS_NS::LAMMPS* lmp, int rank, std::string message) {
  int size = static_cast<int>(message.size());
  MPI_Bcast(&size, 1, MPI_INT, rank, lmp->world);
  message.resize(size);
  MPI_Bcast(message.data(), size, MPI_CHAR, rank, lmp->world);
  return message;
}

void warn(LAMMPS_NS::LAMMPS* lmp, const std::string& message) {
  if (lmp->comm->me == 0)
    lmp->error->warning("dpsinter/lammps/failure.cpp", __LINE__, "dpsinter: " + message);
}

void inform(LAMMPS_NS::LAMMPS* lmp, const std::string& message) {
  if (lmp->comm->me == 0) LAMMPS_NS::utils::logmesg(lmp, message + "\n");
}

}  // namespace dpsinter_lammps
