// A chunk of centres of one type, through the whole model, in a bounded amount of memory.
#pragma once

#include "engine/cuda/block_pass.h"
#include "engine/cuda/frames.h"

namespace dpsinter::cuda {

// It refers to the model and the frames.
template <typename T>
class ChunkPass {
 public:
  // The frames' fparam and aparam, in this precision.
  struct Parameters {
    Parameters(Pool& pool, const Frames& frames);
    const T *of_frames, *of_atoms;
  };

  // These are a Sweep's arrays on the device, by atom. Both are null for a model that runs alone.
  struct Shares {
    Share* shares = nullptr;
    // If this is set, the pass screens its centres, and fills in both arrays.
    double* novelty = nullptr;
  };

  ChunkPass(LoadedModel<T>& loaded, const Frames& frames)
      : loaded_(loaded), model_(loaded.model), frames_(frames), pool_(loaded.device) {}

  // Finds the neighbours of as many of the run's first centres as fit, or of all if it must, and
  // returns those. Fails with AtomError on atoms that are too close.
  Run gather(Run run, bool all = false);
  // This takes all of the run without waiting, and notes in `status` what gather() would act on.
  void gather_speculatively(Run run, std::size_t most_edges, Status* status);
  // Adds to `outputs`, unless they are null.
  void predict(const Parameters& parameters, const Outputs& outputs, Shares shares = {});
  // These two come after predict().
  void copy_descriptors(std::vector<double>& by_atom) const;
  void add_gradient(const Sensitivities& by);

  // Whether the last gather() found terms that no table holds.
  bool has_lone_terms() const { return has_lone_terms_; }
  std::size_t most_edges() const { return most_edges_; }
  std::size_t bytes_per_row(std::size_t type);
  std::size_t held_bytes() const { return pool_.bytes(); }
  void free_memory() { pool_.reset(0); }

 private:
  // With no `status` it makes its own.
  void start(Status* status);
  Slots select(Slots from, std::size_t groups, double range, Counter* needed);
  void report_faults(const Status& status) const;
  void fill_parameters(const Parameters& parameters) const;
  // Returns the guard's axes, as a matrix with no columns for a type that it lacks.
  Matrix<T> novelty_axes() const;
  Novelty<T> project_novelty();
  void screen(const Novelty<T>& novelty, Shares shares) const;
  // visit(pass, block, its columns)
  template <typename Visit>
  void for_each_block(Matrix<T> input, Visit visit);

  LoadedModel<T>& loaded_;
  const Model& model_;
  const Frames& frames_;
  Pool pool_;
  std::size_t most_edges_ = 32;  // Of one centre. It grows as needed.
  std::vector<std::size_t> lone_bytes_ = std::vector<std::size_t>(model_.ntypes);  // Of a row.
  bool has_lone_terms_ = false;
  Run run_{};
  Chunk<T> chunk_{};
  Index* overflowed_ = nullptr;
  std::vector<BlockPass<T>> blocks_;
  std::optional<NetPass<T>> net_;
  Matrix<T> input_;
};

}  // namespace dpsinter::cuda
