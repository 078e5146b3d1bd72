#include "electrons.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "domain.h"
#include "failure.h"

namespace dpsinter_lammps {
namespace {

// The fix keeps its grid private, and an installed LAMMPS lacks its header. But on the first rank
// it writes the grid for restart files: an int, and then as doubles nx, ny, nz, a seed and the
// cells.
std::vector<double> restart_record(LAMMPS_NS::LAMMPS* lmp, LAMMPS_NS::Fix& fix) {
  char* bytes = nullptr;
  std::size_t size = 0;
  std::FILE* stream = ::open_memstream(&bytes, &size);
  if (stream != nullptr) {
    fix.write_restart(stream);
    std::fclose(stream);
  }
  std::vector<double> record(size / sizeof(double));
  if (size > sizeof(int))
    std::memcpy(record.data(), bytes + sizeof(int), (size - sizeof(int)) / 8 * 8);
  std::free(bytes);
  int count = static_cast<int>(record.size());
  MPI_Bcast(&count, 1, MPI_INT, 0, lmp->world);
  record.resize(count);
  MPI_Bcast(record.data(), count, MPI_DOUBLE, 0, lmp->world);
  return record;
}

}  // namespace

Electrons::Electrons(LAMMPS_NS::LAMMPS* lmp, LAMMPS_NS::Fix& fix) : lmp_(lmp) {
  if (std::strcmp(fix.style, "ttm") != 0) {
    fail("ttm: fix ", fix.id, " has the style ", fix.style, ", expected ttm");
  }
  const std::vector<double> record = restart_record(lmp, fix);
  if (record.size() < 5 ||
      record[0] * record[1] * record[2] + 4 != static_cast<double>(record.size())) {
    fail("ttm: this LAMMPS stores the grid of fix ", fix.id, " in a way that is not known");
  }
  for (int axis = 0; axis < 3; ++axis) cells_[axis] = static_cast<std::size_t>(record[axis]);
  temperatures_.assign(record.begin() + 4, record.end());
}

double Electrons::mean_temperature() const {
  const std::size_t cells =
      temperatures_.size() - std::count(temperatures_.begin(), temperatures_.end(), 0.0);
  return std::accumulate(temperatures_.begin(), temperatures_.end(), 0.0) /
         static_cast<double>(std::max<std::size_t>(cells, 1));
}

double Electrons::temperature_at(const double* position) const {
  std::size_t index = 0;
  for (int axis = 2; axis >= 0; --axis) {
    double fraction = (position[axis] - lmp_->domain->boxlo[axis]) / lmp_->domain->prd[axis];
    fraction = std::isfinite(fraction) ? fraction - std::floor(fraction) : 0;
    const auto cell = static_cast<std::size_t>(fraction * static_cast<double>(cells_[axis]));
    index = index * cells_[axis] + std::min(cell, cells_[axis] - 1);
  }
  return temperatures_[index];
}

}  // namespace dpsinter_lammps
