// DeePMD-kit's DeepTensor, which gives dipoles and polarisabilities, and its DipoleChargeModifier,
// which hands the forces on Wannier centres back to the atoms.
#include "handle.h"

namespace deepmd_c {
namespace {

Handle* open_tensor(const char* path, const char* scope) {
  return Handle::open([&](Handle& handle) {
    const std::string_view name = scope != nullptr ? scope : "";
    if (!name.empty() && name != "dipole_charge")
      fail("the name scope is ", name, ", expected none or dipole_charge");
    const dpsinter_description& about = handle.members.emplace_back(path, "", "centres").about();
    for (int type = 0; type < static_cast<int>(about.types); ++type) {
      if (about.selected[type] != 0) handle.selected_types.push_back(type);
    }
  });
}

bool is_selected(const Member& member, std::size_t atom) {
  const int type = member.types()[atom];
  return type >= 0 && member.about().selected[type] != 0;
}

template <typename T>
struct TensorResults {
  T* total = nullptr;
  T* forces = nullptr;  // [component][atom][3]
  T* virial = nullptr;
  T** atomic = nullptr;  // This gets a new[] array, with a row for each selected local atom.
  T* atomic_virial = nullptr;
  int* atomic_size = nullptr;
};

template <typename T>
void hand_over_atomic(const Member& member, const std::vector<double>& values,
                      std::size_t own_atoms, const TensorResults<T>& results) {
  const std::size_t width = member.about().width;
  std::vector<T> rows;
  for (std::size_t atom = 0; atom < own_atoms; ++atom) {
    if (is_selected(member, atom))
      rows.insert(rows.end(), &values[atom * width], &values[atom * width] + width);
  }
  if (results.atomic_size != nullptr) *results.atomic_size = static_cast<int>(rows.size());
  if (results.atomic != nullptr) std::ranges::copy(rows, *results.atomic = new T[rows.size()]);
}

template <typename T>
void compute_tensor(Handle* handle, const Frame<T>& frame, const TensorResults<T>& results) {
  const std::size_t atoms = as_size(frame.atoms);
  const std::size_t width = handle->about().width;
  const Output<T> total(results.total, width);
  const Output<T> forces(results.forces, width * 3 * atoms);
  const Output<T> virial(results.virial, width * 9);
  const Output<T> atomic_virial(results.atomic_virial, width * 9 * atoms);
  if (results.atomic != nullptr) *results.atomic = nullptr;
  if (results.atomic_size != nullptr) *results.atomic_size = 0;
  const auto work = [&] {
    if (frame.ghosts != 0 && frame.list == nullptr) fail("the neighbour list is NULL");
    Member& member = handle->members.front();
    member.set_frame(frame);
    std::vector<double> sums;
    std::vector<double> values(width * (atoms + 1));
    member.compute({.values = total.room(sums, width), .atomic_values = values.data()});
    total.set(0, sums);

    const bool has_gradients =
        results.forces != nullptr || results.virial != nullptr || results.atomic_virial != nullptr;
    for (std::size_t component = 0; has_gradients && component < width; ++component) {
      std::vector<double> weights(values.size());
      for (std::size_t atom = 0; atom < atoms; ++atom) weights[atom * width + component] = 1;
      member.compute({.forces = forces.room(handle->forces, 3 * atoms),
                      .virial = virial.room(handle->virial, 9),
                      .atomic_virial = atomic_virial.room(handle->atomic_virial, 9 * atoms)},
                     weights.data());
      forces.set(component, handle->forces);
      virial.set(component, handle->virial);
      atomic_virial.set(component, handle->atomic_virial);
    }
    hand_over_atomic(member, values, atoms - frame.ghosts, results);
  };
  handle->attempt(work, total, forces, virial, atomic_virial);
}

// `pairs` holds the index of an atom and then that of its Wannier centre. `field` is the
// electrostatic force on each local atom and centre, and the result is where all of it ends up.
template <typename T>
void hand_back_forces(Handle* handle, const Frame<T>& frame, const int* pairs, int pair_count,
                      const T* field, T* forces_out, T* virial_out) {
  const std::size_t atoms = as_size(frame.atoms);
  const Output<T> forces(forces_out, 3 * atoms);
  const Output<T> virial(virial_out, 9);
  const auto work = [&] {
    Member& member = handle->members.front();
    if (std::string_view(member.about().output) != "dipole")
      fail(member.path(), ": it is no DPLR model, nor the dipole model of one");
    if (frame.list == nullptr) fail("the neighbour list is NULL");
    member.set_frame(frame);
    const std::size_t own_atoms = atoms - frame.ghosts;
    if ((pair_count > 0 && pairs == nullptr) || (own_atoms > 0 && field == nullptr))
      fail("the pairs or the forces are NULL");
    std::vector<double> weights(3 * (atoms + 1));
    std::vector<int> centres(own_atoms);
    for (std::size_t pair = 0; pair < as_size(pair_count); ++pair) {
      const auto atom = static_cast<std::size_t>(pairs[2 * pair]);
      const auto centre = static_cast<std::size_t>(pairs[2 * pair + 1]);
      if (std::max(atom, centre) >= own_atoms) fail("pair ", pair, " is not of two local atoms");
      ++centres[atom];
      for (std::size_t axis = 0; axis < 3; ++axis)
        weights[3 * atom + axis] = -field[3 * centre + axis];
    }
    for (std::size_t atom = 0; atom < own_atoms; ++atom) {
      if (centres[atom] != (is_selected(member, atom) ? 1 : 0))
        fail(member.path(), ": atom ", atom, " is paired with ", centres[atom], " Wannier centres");
    }
    handle->forces.resize(3 * atoms);
    member.compute({.forces = handle->forces.data(), .virial = virial.room(handle->virial, 9)},
                   weights.data());
    for (std::size_t i = 0; i < 3 * own_atoms; ++i) {
      if (member.types()[i / 3] >= 0) handle->forces[i] += field[i] - weights[i];
    }
    if (forces_out != nullptr) forces.set(0, handle->forces);
    virial.set(0, handle->virial);
  };
  handle->attempt(work, forces, virial);
}

}  // namespace
}  // namespace deepmd_c

using deepmd_c::Handle;
using deepmd_c::NeighborList;

// Each function exists in two precisions, where `f` marks float32.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define DEEPMD_C_TENSORS(T, f)                                                                    \
  void DP_DeepTensorComputeTensorNList##f(Handle* model, int atoms, const T* positions,           \
                                          const int* types, const T* cell, int ghosts,            \
                                          const NeighborList* list, T** atomic, int* size) {      \
    deepmd_c::compute_tensor<T>(model, {atoms, positions, types, cell, ghosts, list},             \
                                {.atomic = atomic, .atomic_size = size});                         \
  }                                                                                               \
  void DP_DeepTensorComputeTensor##f(Handle* model, int atoms, const T* positions,                \
                                     const int* types, const T* cell, T** atomic, int* size) {    \
    DP_DeepTensorComputeTensorNList##f(model, atoms, positions, types, cell, 0, nullptr, atomic,  \
                                       size);                                                     \
  }                                                                                               \
  void DP_DeepTensorComputeNList##f(Handle* model, int atoms, const T* positions,                 \
                                    const int* types, const T* cell, int ghosts,                  \
                                    const NeighborList* list, T* total, T* forces, T* virial,     \
                                    T** atomic, T* atomic_virial, int* size) {                    \
    deepmd_c::compute_tensor<T>(model, {atoms, positions, types, cell, ghosts, list},             \
                                {total, forces, virial, atomic, atomic_virial, size});            \
  }                                                                                               \
  void DP_DeepTensorCompute##f(Handle* model, int atoms, const T* positions, const int* types,    \
                               const T* cell, T* total, T* forces, T* virial, T** atomic,         \
                               T* atomic_virial, int* size) {                                     \
    DP_DeepTensorComputeNList##f(model, atoms, positions, types, cell, 0, nullptr, total, forces, \
                                 virial, atomic, atomic_virial, size);                            \
  }                                                                                               \
  void DP_DipoleChargeModifierComputeNList##f(Handle* model, int atoms, const T* positions,       \
                                              const int* types, const T* cell, const int* pairs,  \
                                              int pair_count, const T* field, int ghosts,         \
                                              const NeighborList* list, T* forces, T* virial) {   \
    deepmd_c::hand_back_forces<T>(model, {atoms, positions, types, cell, ghosts, list}, pairs,    \
                                  pair_count, field, forces, virial);                             \
  }
// NOLINTEND(bugprone-macro-parentheses)

#define DEEPMD_C_TENSOR_MODEL(Class)                                                       \
  Handle* DP_New##Class(const char* path) { return deepmd_c::open_tensor(path, nullptr); } \
  Handle* DP_New##Class##WithParam(const char* path, int /*gpu*/, const char* scope) {     \
    return deepmd_c::open_tensor(path, scope);                                             \
  }                                                                                        \
  int* DP_##Class##GetSelTypes(Handle* model) { return model->selected_types.data(); }     \
  int DP_##Class##GetNumbSelTypes(Handle* model) {                                         \
    return static_cast<int>(model->selected_types.size());                                 \
  }

extern "C" {

DEEPMD_C_TENSOR_MODEL(DeepTensor)
DEEPMD_C_TENSOR_MODEL(DipoleChargeModifier)
DEEPMD_C_TENSORS(double, )
DEEPMD_C_TENSORS(float, f)

int DP_DeepTensorGetOutputDim(Handle* model) { return static_cast<int>(model->about().width); }
}
