// A batch pass takes a few centres of one type through a whole model, from their edges to their
// energies and back to forces. The engine and the trainer both run through it.
#pragma once

#include <span>
#include <vector>

#include "engine/evaluator.h"
#include "engine/short_range.h"
#include "systems/neighbor_selection.h"

namespace dpsinter::cpu {

// A scene is a frame with its neighbour search. The centres of a batch may come from several.
struct Scene {
  const Frame* frame;
  const NeighborSearch* search;
};

struct Centre {
  std::uint32_t scene;
  std::uint32_t site;
  std::uint32_t atom;
  std::uint32_t type;
};

// This class has the stages that are the same for every user, and the order of all. A derived class
// supplies the arithmetic of the encoders and the net. `Offset` is the type of an edge's offset.
template <typename Offset>
class BatchPass {
 public:
  BatchPass(const BatchPass&) = delete;
  BatchPass& operator=(const BatchPass&) = delete;
  virtual ~BatchPass() = default;

 protected:
  explicit BatchPass(const Model& model) : model_(model), edges_(model.blocks.size()) {}

  // `types` must rise, and hold the type of every site of the scenes. The pass refers to the scenes
  // and the centres until it is run again.
  void run(std::span<const Scene> scenes, std::span<const std::size_t> types,
           std::span<const Centre> centres);

  // Adds the row of one centre to the edges of each block.
  virtual void gather(std::size_t row);
  // gather() calls this for a centre that has lost neighbours. `found` holds all that it had.
  virtual void note_overflow(const Centre& centre, std::span<const Neighbor> found) = 0;
  // Turns the edges into each block's features, and those into the net's input.
  virtual void encode() = 0;
  // May change each centre's weight from 1. Its forces are multiplied by that, and its energy is
  // not. Returns whether any centre's energy is wanted.
  virtual bool weigh(std::span<double> /*weights*/) { return true; }
  // Sets the net's outputs for each centre, and its vacuum term as Readout::value() takes it.
  virtual void run_net(std::span<double> outputs, std::span<double> vacuum) = 0;
  // Takes a centre's energy. `learnt` is what that would be without the short-range table.
  virtual void add_energy(std::size_t row, double energy, double learnt) = 0;
  // This takes the place of add_energy() for a head of values. It sets the gradient by each output,
  // and returns whether the pass is to go back.
  virtual bool read_values(std::span<const double> outputs, std::span<double> grad_outputs) = 0;
  // Takes the energy's gradient by each output of run_net() back to the net's input.
  virtual void net_backward(std::span<const double> grad_outputs) = 0;
  // Takes the gradient by the net's input back to the edges, and adds the forces.
  virtual void decode() = 0;
  // Each stage ends with this call, for a pass that times them.
  virtual void end_stage(Stage /*stage*/) {}

  // Writes the net's inputs that follow the descriptor: the type's input, fparam and aparam.
  template <typename T>
  void write_parameters(const Centre& centre, T* out) const {
    const Frame& frame = *scenes_[centre.scene].frame;
    out = std::ranges::copy(model_.type_input_of(centre.type), out).out;
    const auto append = [&](const InputScaling& scaling, const double* values) {
      for (std::size_t i = 0; i < scaling.size(); ++i)
        *out++ = static_cast<T>((values[i] - scaling.mean[i]) * scaling.inverse_std[i]);
    };
    append(model_.fparam, model_.fparam.or_defaults(frame.fparam).data());
    append(model_.aparam, frame.aparam.data() + centre.atom * model_.aparam.size());
  }

  std::size_t type() const { return centres_[0].type; }

  const Model& model_;
  std::span<const Scene> scenes_;
  std::span<const Centre> centres_;
  // Each block has its own edges, because each has its own cutoff and `sel`.
  std::vector<EdgeBatch<Offset>> edges_;
  // Each centre has a term, which is empty unless the model has a short-range table.
  std::vector<ShortRangeTerm> short_range_;
  std::vector<double> weights_;

 private:
  bool fits(const Block& block, const EdgeBatch<Offset>& edges) const;
  // Returns whether any centre has forces.
  bool read_energies();

  std::vector<Neighbor> found_;
  NeighborSelection selection_;
  std::vector<double> outputs_;
  std::vector<double> vacuum_;
  std::vector<double> grad_outputs_;
};

}  // namespace dpsinter::cpu
