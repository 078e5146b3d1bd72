#include "member.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>

#include "failure.h"

namespace deepmd_c {
namespace {

// LAMMPS marks bonded pairs in the bits above these, and not every caller says so.
constexpr int index_bits = (1 << 29) - 1;

// The ranks of an MPI program usually fill the machine already.
int fallback_threads() { return ::dlsym(RTLD_DEFAULT, "MPI_Init") != nullptr ? 1 : 0; }

template <typename T>
void copy_or_clear(const T* values, std::size_t count, std::vector<double>& to) {
  to.assign(values, values + (values != nullptr ? count : 0));
}

const double* data_or_null(const std::vector<double>& values) {
  return values.empty() ? nullptr : values.data();
}

}  // namespace

Member::Member(const char* path, std::string_view contents, const char* part) {
  if (path == nullptr) fail("the model's name is NULL");
  path_ = path;
  // HDF5 needs the file itself, and DeePMD-kit's LAMMPS plugin passes the contents of every model.
  if (contents.starts_with("\x89HDF")) contents = {};
  const dpsinter_options options = {.size = sizeof options,
                                    .fallback_threads = fallback_threads(),
                                    .part = part,
                                    .contents = contents.empty() ? nullptr : contents.data(),
                                    .contents_size = contents.size()};
  dpsinter_model* loaded = nullptr;
  if (dpsinter_load(path, &options, &loaded) != DPSINTER_OK) fail(dpsinter_message());
  model_.reset(loaded);
  if (dpsinter_describe(loaded, &about_) != DPSINTER_OK) fail(dpsinter_message());
}

Member::~Member() {
  if (about_.guarded == 0 || atom_steps_ == 0) return;
  std::fprintf(stderr, "dpsinter: %s: %.3g%% of the atom-steps %s\n", path_.c_str(),
               100 * static_cast<double>(on_original_) / static_cast<double>(atom_steps_),
               about_.guarded == 2 ? "were unlike those that the model was trained on"
                                   : "needed the original");
}

std::string Member::type_map() const {
  std::string names;
  for (std::size_t type = 0; about_.type_map != nullptr && type < about_.types; ++type)
    names.append(type > 0 ? " " : "").append(about_.type_map[type]);
  return names;
}

template <typename T>
void Member::set_frame(const Frame<T>& frame) {
  if (frame.ghosts < 0 || frame.ghosts > frame.atoms)
    fail("there are ", frame.atoms, " atoms, of which ", frame.ghosts, " are ghosts");
  if (frame.atoms > 0 && (frame.positions == nullptr || frame.types == nullptr))
    fail("the coordinates or the types are NULL");
  const auto atoms = static_cast<std::size_t>(frame.atoms);
  const std::size_t own_atoms = atoms - frame.ghosts;
  copy_or_clear(frame.positions, 3 * atoms, positions_);
  copy_or_clear(frame.cell, 9, cell_);
  copy_or_clear(frame.fparam, about_.dim_fparam, fparam_);
  copy_or_clear(frame.aparam, about_.dim_aparam * own_atoms, aparam_);
  if (frame.aparam != nullptr || own_atoms == 0) aparam_.resize(about_.dim_aparam * atoms);

  // With a list, types past the model's are sites that it does not see, such as Wannier centres.
  list_ = frame.list;
  types_.assign(frame.types, frame.types + atoms);
  centres_ = 0;
  for (std::size_t atom = 0; atom < atoms; ++atom) {
    int& type = types_[atom];
    const bool is_known = type >= 0 && static_cast<std::size_t>(type) < about_.types;
    if (type < 0 || (list_ != nullptr && !is_known)) type = -1;
    if (atom < own_atoms && is_known && about_.selected[type] != 0) ++centres_;
  }
  if (list_ != nullptr) index_by_atom(*list_, own_atoms);
}

template void Member::set_frame(const Frame<float>&);
template void Member::set_frame(const Frame<double>&);

void Member::index_by_atom(const NeighborList& list, std::size_t own_atoms) {
  if (list.size < 0) fail("the neighbour list has ", list.size, " centres");
  if (list.size > 0 && (list.centres == nullptr || list.counts == nullptr || list.lists == nullptr))
    fail("an array of the neighbour list is NULL");
  constexpr int unlisted = -1;
  counts_.assign(types_.size(), unlisted);
  lists_.resize(types_.size());
  for (int position = 0; position < list.size; ++position) {
    const auto atom = static_cast<std::size_t>(list.centres[position]);
    if (atom >= own_atoms) {
      fail("the neighbour list has the centre ", list.centres[position], ", but there are ",
           own_atoms, " local atoms");
    }
    if (list.is_of_lammps && list.centres[position] != position) {
      fail(
          "LAMMPS's list skips atoms, as under pair_style hybrid, and DeePMD-kit's plugin would "
          "then ",
          "give atoms the neighbours of others; use hybrid/overlay, or dpsinter's own plugin");
    }
    counts_[atom] = list.counts[position];
    lists_[atom] = list.lists[position];
  }
  for (std::size_t atom = 0; atom < own_atoms; ++atom) {
    if (types_[atom] >= 0 && counts_[atom] == unlisted)
      fail("the neighbour list lacks the local atom ", atom, ", whose energy would be left out");
  }
}

void Member::compute(dpsinter_outputs outputs, const double* value_weights) {
  const dpsinter_atoms atoms = {.size = sizeof atoms,
                                .count = types_.size(),
                                .positions = positions_.data(),
                                .types = types_.data(),
                                .fparam = data_or_null(fparam_),
                                .aparam = data_or_null(aparam_),
                                .value_weights = value_weights};
  std::size_t on_original = 0;
  outputs.size = sizeof outputs;
  outputs.atoms_on_original = &on_original;
  dpsinter_status status = DPSINTER_OK;
  if (list_ == nullptr) {
    status = dpsinter_compute(model_.get(), &atoms, data_or_null(cell_), nullptr, &outputs);
  } else {
    const dpsinter_neighbors neighbors = {
        .size = sizeof neighbors,
        .centre_count = static_cast<std::size_t>(list_->size),
        .centres = list_->centres,
        .counts = counts_.data(),
        .lists = lists_.data(),
        .mask = static_cast<std::size_t>(list_->mask & index_bits)};
    status = dpsinter_compute_listed(model_.get(), &atoms, &neighbors, &outputs);
  }
  if (status != DPSINTER_OK) fail(path_, ": ", dpsinter_message());
  atom_steps_ += centres_;
  on_original_ += on_original;
}

}  // namespace deepmd_c
