// The functions of DeePMD-kit's interface that need no model.
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "handle.h"

namespace deepmd_c {
namespace {

std::string contents_of(const char* path) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) fail(path, ": cannot read: ", error.message());
  if (size > std::numeric_limits<int>::max()) fail(path, ": it is past the limit of 2 GB");
  std::string contents(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(contents.data(), std::ssize(contents)))
    fail(path, ": cannot read it");
  return contents;
}

}  // namespace
}  // namespace deepmd_c

using deepmd_c::NeighborList;

extern "C" {

NeighborList* DP_NewNlist(int size, const int* centres, const int* counts, int** lists) {
  return new NeighborList{size, centres, counts, lists};
}

// Its further arguments, like the mapping below, serve only models that pass messages.
NeighborList* DP_NewNlist_comm(int size, const int* centres, const int* counts, int** lists) {
  return new NeighborList{size, centres, counts, lists, ~0, /*is_of_lammps=*/true};
}

void DP_NlistSetMapping(NeighborList* /*list*/, int* /*mapping*/) {}
void DP_NlistSetMask(NeighborList* list, int mask) { list->mask = mask; }
const char* DP_NlistCheckOK(NeighborList* /*list*/) { return deepmd_c::handed_over(""); }
void DP_DeleteNlist(NeighborList* list) { delete list; }

// LAMMPS's plugin collects this from std::cout.
void DP_PrintSummary(const char* prefix) {
  std::cout << prefix << "libdeepmd_c.so is that of dpsinter " << dpsinter_version() << std::endl;
}

// After a failure the result is the message, and `size` is minus its length.
const char* DP_ReadFileToChar2(const char* path, int* size) {
  try {
    const std::string contents = deepmd_c::contents_of(path);
    *size = static_cast<int>(contents.size());
    return deepmd_c::handed_over(contents);
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    *size = -static_cast<int>(message.size());
    return deepmd_c::handed_over(message);
  }
}

// A file that cannot be read gives no contents, so loading it then tries the file and says why.
const char* DP_ReadFileToChar(const char* path) {
  int size = 0;
  const char* contents = DP_ReadFileToChar2(path, &size);
  if (size >= 0) return contents;
  delete[] contents;
  return deepmd_c::handed_over("");
}

// dpsinter knows a graph in text by its contents, whatever its name, so a copy of it will do.
void DP_ConvertPbtxtToPb(const char* source, const char* target) {
  std::error_code error;
  std::filesystem::copy_file(source, target, std::filesystem::copy_options::overwrite_existing,
                             error);
  if (!error) return;
  std::fprintf(stderr, "dpsinter: error: cannot copy %s to %s: %s\n", source, target,
               error.message().c_str());
}

// `forward` gives each atom's place among those of the wanted types, or -1, and `backward` is its
// inverse. The two counts are those of all such atoms and of the ghosts among them.
void DP_SelectByType(int atoms, const int* types, int ghosts, int wanted_count, const int* wanted,
                     int* forward, int* selected_count, int* backward, int* selected_ghosts) {
  int count = 0;
  int ghost_count = 0;
  for (int atom = 0; atom < atoms; ++atom) {
    const bool is_wanted = std::count(wanted, wanted + wanted_count, types[atom]) > 0;
    if (forward != nullptr) forward[atom] = is_wanted ? count : -1;
    if (!is_wanted) continue;
    if (backward != nullptr) backward[count] = atom;
    ++count;
    if (atom >= atoms - ghosts) ++ghost_count;
  }
  if (selected_count != nullptr) *selected_count = count;
  if (selected_ghosts != nullptr) *selected_ghosts = ghost_count;
}

void DP_SelectMapInt(const int* in, const int* forward, int stride, int rows_in, int rows_out,
                     int* out) {
  if (out == nullptr) return;
  const std::size_t width = deepmd_c::as_size(stride);
  std::fill_n(out, width * deepmd_c::as_size(rows_out), 0);
  for (int row = 0; row < rows_in; ++row) {
    if (forward[row] >= 0) std::copy_n(in + width * row, width, out + width * forward[row]);
  }
}
}
