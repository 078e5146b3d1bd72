// For a LAMMPS with no MPI. With one rank, each collective call is at most a copy.
#pragma once

#include <cstring>

// LAMMPS's own stand-in for MPI defines this too.
#define MPI_STUBS

namespace dpsinter_one_rank {

inline int copy(const void* from, void* to, int count, MPI_Datatype type) {
  const std::size_t size = (type >> 8) & 0xff;
  if (from != MPI_IN_PLACE && count > 0) std::memcpy(to, from, size * count);
  return 0;
}

inline int MPI_Allgather(const void* from, int count, MPI_Datatype type, void* to, ...) {
  return copy(from, to, count, type);
}
inline int MPI_Allreduce(const void* from, void* to, int count, MPI_Datatype type, ...) {
  return copy(from, to, count, type);
}
inline int MPI_Bcast(...) { return 0; }

inline constexpr auto MPI_Allgatherv = MPI_Allgather;
inline constexpr auto MPI_Gather = MPI_Allgather;
inline constexpr auto MPI_Gatherv = MPI_Allgather;

}  // namespace dpsinter_one_rank

using namespace dpsinter_one_rank;
