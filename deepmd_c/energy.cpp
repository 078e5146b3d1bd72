// DeePMD-kit's DeepPot and DeepPotModelDevi: one energy model, and a committee of them.
#include <cstdio>
#include <utility>

#include "handle.h"

namespace deepmd_c {
namespace {

template <typename T>
struct Results {
  double* energy;
  T* forces;
  T* virial;
  T* atomic_energy;
  T* atomic_virial;
};

template <typename T>
struct Frames {
  int count = 1;
  Frame<T> first;
  bool mixed_types = false;  // Whether each frame has types of its own.
  const T* charge_spin = nullptr;
  bool needs_list = false;

  Frame<T> at(std::size_t index, const dpsinter_description& about) const {
    const auto later = [&](auto* values, std::size_t size) {
      return values != nullptr ? values + index * size : nullptr;
    };
    Frame<T> frame = first;
    frame.positions = later(first.positions, 3 * as_size(first.atoms));
    frame.types = later(first.types, mixed_types ? as_size(first.atoms) : 0);
    frame.cell = later(first.cell, 9);
    frame.fparam = later(first.fparam, about.dim_fparam);
    frame.aparam = later(first.aparam, about.dim_aparam * as_size(first.atoms - first.ghosts));
    return frame;
  }
};

// The caller has one list of types and one set of parameters for all members.
void require_alike(const Member& first, const Member& other) {
  const dpsinter_description& a = first.about();
  const dpsinter_description& b = other.about();
  const bool named = a.type_map != nullptr && b.type_map != nullptr;
  if (a.types != b.types || (named && first.type_map() != other.type_map()))
    fail(other.path(), ": its types are not those of ", first.path(), ", in the same order");
  if (a.dim_fparam != b.dim_fparam || a.dim_aparam != b.dim_aparam)
    fail(other.path(), ": it takes other fparam or aparam than ", first.path());
  if (b.rcut > a.rcut)
    fail(other.path(), ": its cutoff is longer than that of ", first.path(), "; put it first");
}

Handle* open_committee(const char* const* paths, int count, const char* const* contents = nullptr,
                       const int* sizes = nullptr, int content_count = 0) {
  return Handle::open([&](Handle& handle) {
    if (count <= 0 || paths == nullptr) fail("no model is given");
    if (content_count != 0 && (content_count != count || contents == nullptr || sizes == nullptr))
      fail("there are ", count, " models, but the contents of ", content_count);
    for (int i = 0; i < count; ++i) {
      const bool in_memory = content_count != 0 && contents[i] != nullptr;
      handle.members.emplace_back(paths[i],
                                  in_memory ? std::string_view(contents[i], as_size(sizes[i])) : "",
                                  "short_range");
      require_alike(handle.members.front(), handle.members.back());
    }
  });
}

// A caller with its own list is one like LAMMPS, which adds the long-range part by itself.
void warn_of_long_range(Handle& handle) {
  if (handle.about().ewald_beta == 0 || std::exchange(handle.warned_of_long_range, true)) return;
  std::fprintf(stderr,
               "dpsinter: warning: %s is a DPLR model, and as in DeePMD-kit this interface gives "
               "only its short-range part\n",
               handle.members.front().path().c_str());
}

// The results are [member][frame], and one of the two is always single.
template <typename T>
void compute(Handle* handle, const Frames<T>& frames, const Results<T>& results) {
  const std::size_t atoms = as_size(frames.first.atoms);
  const std::size_t rows = as_size(frames.count) * std::max<std::size_t>(handle->members.size(), 1);
  const Output<double> energy(results.energy, rows);
  const Output<T> forces(results.forces, rows * 3 * atoms);
  const Output<T> virial(results.virial, rows * 9);
  const Output<T> atomic_energy(results.atomic_energy, rows * atoms);
  const Output<T> atomic_virial(results.atomic_virial, rows * 9 * atoms);
  const auto work = [&] {
    if (frames.count < 0 || (frames.count != 1 && handle->members.size() > 1))
      fail("there are ", frames.count, " frames, but a committee takes one at a time");
    if (frames.charge_spin != nullptr) fail("a charge and spin cannot be given at run time");
    if (frames.needs_list && frames.first.list == nullptr) fail("the neighbour list is NULL");
    if (!frames.needs_list) warn_of_long_range(*handle);
    for (std::size_t row = 0; row < rows; ++row) {
      Member& member = handle->members[row / frames.count];
      member.set_frame(frames.at(row % frames.count, member.about()));
      member.compute({.energy = results.energy != nullptr ? results.energy + row : nullptr,
                      .forces = forces.room(handle->forces, 3 * atoms),
                      .virial = virial.room(handle->virial, 9),
                      .atomic_energy = atomic_energy.room(handle->atomic_energy, atoms),
                      .atomic_virial = atomic_virial.room(handle->atomic_virial, 9 * atoms)});
      forces.set(row, handle->forces);
      virial.set(row, handle->virial);
      atomic_energy.set(row, handle->atomic_energy);
      atomic_virial.set(row, handle->atomic_virial);
    }
  };
  handle->attempt(work, energy, forces, virial, atomic_energy, atomic_virial);
}

}  // namespace
}  // namespace deepmd_c

using deepmd_c::Handle;
using deepmd_c::NeighborList;

// DeePMD-kit has each function in two precisions, where `f` marks float32, and in three
// generations. The second adds frames and parameters, and the third a charge and spin. The argument
// `ago` says whether the list is new, which is of no use here because the list is never copied.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define DEEPMD_C_ATOMS(T) int atoms, const T *positions, const int *types, const T *cell
#define DEEPMD_C_LIST int ghosts, const NeighborList *list, int /*ago*/
#define DEEPMD_C_RESULTS(T) double *energy, T *forces, T *virial, T *atomic_energy, T *atomic_virial
#define DEEPMD_C_RUN(T, ...) \
  deepmd_c::compute<T>(model, {__VA_ARGS__}, {energy, forces, virial, atomic_energy, atomic_virial})

#define DEEPMD_C_COMPUTE(Class, T, f)                                                             \
  void DP_##Class##Compute##f(Handle* model, DEEPMD_C_ATOMS(T), DEEPMD_C_RESULTS(T)) {            \
    DEEPMD_C_RUN(T, 1, {atoms, positions, types, cell});                                          \
  }                                                                                               \
  void DP_##Class##Compute##f##2(Handle * model, int frames, DEEPMD_C_ATOMS(T), const T* fparam,  \
                                 const T* aparam, DEEPMD_C_RESULTS(T)) {                          \
    DEEPMD_C_RUN(T, frames, {atoms, positions, types, cell, 0, nullptr, fparam, aparam});         \
  }                                                                                               \
  void DP_##Class##Compute##f##3(Handle * model, int frames, DEEPMD_C_ATOMS(T), const T* fparam,  \
                                 const T* aparam, const T* charge_spin, DEEPMD_C_RESULTS(T)) {    \
    DEEPMD_C_RUN(T, frames, {atoms, positions, types, cell, 0, nullptr, fparam, aparam}, false,   \
                 charge_spin);                                                                    \
  }                                                                                               \
  void DP_##Class##ComputeMixedType##f(Handle* model, int frames, DEEPMD_C_ATOMS(T),              \
                                       const T* fparam, const T* aparam, DEEPMD_C_RESULTS(T)) {   \
    DEEPMD_C_RUN(T, frames, {atoms, positions, types, cell, 0, nullptr, fparam, aparam}, true);   \
  }                                                                                               \
  void DP_##Class##ComputeNList##f(Handle* model, DEEPMD_C_ATOMS(T), DEEPMD_C_LIST,               \
                                   DEEPMD_C_RESULTS(T)) {                                         \
    DEEPMD_C_RUN(T, 1, {atoms, positions, types, cell, ghosts, list}, false, nullptr, true);      \
  }                                                                                               \
  void DP_##Class##ComputeNList##f##2(Handle * model, int frames, DEEPMD_C_ATOMS(T),              \
                                      DEEPMD_C_LIST, const T* fparam, const T* aparam,            \
                                      DEEPMD_C_RESULTS(T)) {                                      \
    DEEPMD_C_RUN(T, frames, {atoms, positions, types, cell, ghosts, list, fparam, aparam}, false, \
                 nullptr, true);                                                                  \
  }                                                                                               \
  void DP_##Class##ComputeNList##f##3(Handle * model, int frames, DEEPMD_C_ATOMS(T),              \
                                      DEEPMD_C_LIST, const T* fparam, const T* aparam,            \
                                      const T* charge_spin, DEEPMD_C_RESULTS(T)) {                \
    DEEPMD_C_RUN(T, frames, {atoms, positions, types, cell, ghosts, list, fparam, aparam}, false, \
                 charge_spin, true);                                                              \
  }
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {

DEEPMD_C_COMPUTE(DeepPot, double, )
DEEPMD_C_COMPUTE(DeepPot, float, f)
DEEPMD_C_COMPUTE(DeepPotModelDevi, double, )
DEEPMD_C_COMPUTE(DeepPotModelDevi, float, f)

Handle* DP_NewDeepPot(const char* path) { return deepmd_c::open_committee(&path, 1); }

// A model has zero bytes in it, so this form cannot take one from memory.
Handle* DP_NewDeepPotWithParam(const char* path, int /*gpu*/, const char* contents) {
  if (contents == nullptr || *contents == '\0') return DP_NewDeepPot(path);
  return Handle::open(
      [](Handle&) { deepmd_c::fail("to load a model from memory, use DP_NewDeepPotWithParam2"); });
}

Handle* DP_NewDeepPotWithParam2(const char* path, int /*gpu*/, const char* contents, int size) {
  return deepmd_c::open_committee(&path, 1, &contents, &size, 1);
}

Handle* DP_NewDeepPotModelDevi(const char** paths, int count) {
  return deepmd_c::open_committee(paths, count);
}

Handle* DP_NewDeepPotModelDeviWithParam(const char** paths, int count, int /*gpu*/,
                                        const char** contents, int content_count,
                                        const int* sizes) {
  return deepmd_c::open_committee(paths, count, contents, sizes, content_count);
}
}
