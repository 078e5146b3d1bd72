// The atoms of one step on the device, from one frame or several, and where their results go.
#pragma once

#include "engine/cuda/memory.h"
#include "engine/evaluator.h"
#include "systems/host_list.h"

namespace dpsinter::cuda {

// Centres of one type that follow each other in Frames' list.
struct Run {
  std::size_t type;
  std::size_t first;
  std::size_t count;

  void drop(std::size_t done) {
    first += done;
    count -= done;
  }
};

class Frames {
 public:
  explicit Frames(Device& device) : step_(device), lasting_(device) {}

  // The frames must be valid for the model. A list, which must be built, is for a single frame.
  void upload(const Model& model, std::span<const Frame* const> frames, const HostList* list,
              bool atomic_virial);
  // Sizes what it fills in: all but the descriptor and the total energy. The further copies share
  // its one wait.
  void download(std::span<Result> results, std::vector<Copy> copies = {});

  // Returns runs of the centres that have a share of energy. They are valid until the next call.
  std::vector<Run> choose(std::span<const Share> shares);

  // Fills in the edges of some centres, as far as there is room.
  void find_edges(const Edges& found) const;
  // An atom's number in its own frame.
  std::size_t own_number(Index atom) const { return atom - starts_[frame_of_[atom]]; }

  std::vector<std::size_t> types;  // Those that any atom has, in rising order.
  std::vector<Run> runs;           // One for each type of centre.
  // Both lists hold all the centres, and then those that were chosen last.
  std::vector<Index> centres;
  Index* device_centres = nullptr;
  Atoms atoms{};
  Outputs outputs{};
  Counter* needed_sel = nullptr;  // As in Overflow, but zero where the model's own is enough.
  // Normalised: [frame][dimension] and [atom][dimension].
  std::vector<double> fparam, aparam;

 private:
  bool is_as_before(std::span<const Frame* const> frames, const HostList* list) const;
  void upload_types(const Model& model, std::span<const Frame* const> frames, const HostList* list);
  void upload_list(const HostList::Lists& lists);
  void sort_into_bins(std::span<const Frame* const> frames);

  Pool step_;
  Pool lasting_;  // For what stays until the types or the list change.
  double rcut_ = 0;
  bool known_ = false;
  std::optional<std::size_t> revision_;  // Of the list, if there is one.
  std::vector<int> atom_types_;
  std::vector<std::vector<bool>> ghosts_;  // Of each frame.
  std::vector<Index> frame_of_;
  std::vector<std::size_t> starts_;
  Grid grid_{};
  const Counter* list_starts_ = nullptr;
  const Index* listed_ = nullptr;
};

}  // namespace dpsinter::cuda
