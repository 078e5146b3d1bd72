// One model, run through dpsinter's C API on frames that follow DeePMD-kit's conventions.
#pragma once

#include <dpsinter/dpsinter.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace deepmd_c {

// DeePMD-kit's DP_Nlist. Its counts and lists are indexed by the position in `centres`.
struct NeighborList {
  int size = 0;
  const int* centres = nullptr;
  const int* counts = nullptr;
  const int* const* lists = nullptr;
  int mask = ~0;
  // DeePMD-kit's LAMMPS plugin passes LAMMPS's arrays as they are, and those are indexed by atom.
  bool is_of_lammps = false;
};

// A caller with a list also gives the ghost atoms, which come last, and its cell is not used.
template <typename T>
struct Frame {
  int atoms = 0;
  const T* positions = nullptr;
  const int* types = nullptr;
  const T* cell = nullptr;
  int ghosts = 0;
  const NeighborList* list = nullptr;
  const T* fparam = nullptr;
  const T* aparam = nullptr;  // Ghosts have none.
};

class Member {
 public:
  // `part` is that of dpsinter_options. If `contents` is not empty, it stands for the file.
  Member(const char* path, std::string_view contents, const char* part);
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;
  ~Member();

  const std::string& path() const { return path_; }
  const dpsinter_description& about() const { return about_; }
  // The names of the elements, with spaces between them.
  std::string type_map() const;

  // The frame's list must stay as it is until the last compute().
  template <typename T>
  void set_frame(const Frame<T>& frame);
  // These are the frame's, with -1 for an atom that the model does not see.
  const std::vector<int>& types() const { return types_; }
  void compute(dpsinter_outputs outputs, const double* value_weights = nullptr);

 private:
  void index_by_atom(const NeighborList& list, std::size_t own_atoms);

  std::string path_;
  std::unique_ptr<dpsinter_model, void (*)(dpsinter_model*)> model_{nullptr, dpsinter_free};
  dpsinter_description about_{.size = sizeof about_};

  std::vector<double> positions_;
  std::vector<int> types_;
  std::vector<double> cell_;
  std::vector<double> fparam_;
  std::vector<double> aparam_;
  const NeighborList* list_ = nullptr;
  std::vector<int> counts_;
  std::vector<const int*> lists_;

  std::size_t centres_ = 0;  // Of the frame. The next two count over all frames.
  std::size_t atom_steps_ = 0;
  std::size_t on_original_ = 0;
};

}  // namespace deepmd_c
