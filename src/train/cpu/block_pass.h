// One descriptor block over centres of one type, through the four passes: what all families share.
#pragma once

#include <deque>

#include "engine/cpu/blocks/dpa4c_sums.h"
#include "systems/edge_batch.h"
#include "systems/site.h"
#include "train/cpu/curve_sum.h"

namespace dpsinter::train {

// A block's current weights, which threads share.
template <typename T>
struct LoadedBlock {
  const Block* block = nullptr;
  const Layout* layout = nullptr;
  const Kernels<T>* kernels = nullptr;
  const Kernels<double>* wide_kernels = nullptr;
  const T* weights = nullptr;
  LoadedEmbeddings embeddings;
  std::vector<std::array<LoadedLayer<T>, 4>> attention;  // Query, key, value and out.
  std::shared_ptr<cpu::Dpa4cTables<T>> dpa4c;            // This is null for another family.
  bool trains = false;
  bool traces = false;
};

// One thread's sums. The embeddings add theirs to `wide`.
template <typename T>
struct Gradient {
  Buffer<T> narrow;
  Buffer<double> wide;
  std::vector<const WeightTerm<T>*> terms;  // These are of the fitting nets' matrices.
  cpu::Dpa4cGradient dpa4c;
};

// A centre and one of its neighbours.
struct Edge {
  std::uint32_t row;   // The centre's.
  std::uint32_t atom;  // The neighbour, in the centre's frame.
  Vec3 offset;
  // The energy's gradient by the offset after backward(), and its change before tangent().
  Vec3 vector{};
};

template <typename T>
class BlockPass {
 public:
  virtual ~BlockPass() = default;

  // The pass refers to `batch` until forward() has run.
  void begin(std::size_t type, const EdgeBatch<double>& batch);
  // Adds the next row of the batch. `sites` are those of that centre's frame.
  void add_centre(std::span<const Site> sites);

  // The block has the columns of `input` from `column` on, and sets them in its centres' rows.
  void forward(Signal<T>& input, std::size_t column);
  void backward(const Signal<T>& input, std::size_t column);
  void tangent(Signal<T>& input, std::size_t column);
  // `by_vectors` is empty, or has the loss's direct gradient by the vector part of T, in three rows
  // for each centre.
  void add_gradient(const Signal<T>& input, std::size_t column, Rows<double> by_vectors,
                    Gradient<T>& gradient);
  const Signal<T>& moments() const { return t_; }

  std::vector<Edge> edges;

 protected:
  // With no axes, the descriptor is T₀ itself.
  BlockPass(const LoadedBlock<T>& loaded, std::size_t axes, bool appends_type)
      : loaded_(loaded), block_(*loaded.block), axes_(axes), appends_type_(appends_type) {}

  // Slots that no position changes, all with this type's embedding and this row.
  struct Inert {
    std::size_t type;
    EnvironmentRow row;
    std::size_t count;
  };
  // Of the centre that is being added.
  const std::vector<Inert>& inert_slots();
  // Returns the number of that centre's neighbours of a type.
  std::size_t count_of(std::size_t type) const;
  // Appends that centre's edges to the neighbours of a type, and returns them.
  std::span<const Edge> add_edges(std::span<const Site> sites, std::size_t type);

  // The sum of the curve of two types, or null if they have none. It is made on first use.
  CurveSum<T>* sum_of(std::size_t first, std::size_t second);
  CurveSum<T>& sum_of(const Inert& slots, std::size_t components);
  // Those in use, and of them the ones whose terms move.
  std::vector<CurveSum<T>*> sums_, moving_sums_;

  // Adds the edges and terms of centre `rows_`.
  virtual void add_row(std::span<const Site> sites) = 0;
  // From the terms' gradients to the edges', and from the edges' changes to the terms'.
  virtual void collect() = 0;
  virtual void displace() = 0;
  // For a family with more between its sums and T. By default the sums are T.
  virtual Signal<T>& summed() { return t_; }
  virtual std::size_t summed_rows() const { return rows_; }
  virtual void forward_to_moments() {}
  virtual void backward_from_moments() {}
  virtual void tangent_to_moments() {}
  virtual void gradient_from_moments(Gradient<T>& /*gradient*/) {}

  // The four rows of one centre.
  Rows<T> moments_in(const Matrix<T>& t, std::size_t row) const {
    return {t[row], rows_ * t.view().stride};
  }

  const LoadedBlock<T>& loaded_;
  const Block& block_;
  std::size_t type_ = 0;
  std::size_t rows_ = 0;
  const EdgeBatch<double>* batch_ = nullptr;
  Signal<T> t_;  // Row k · rows_ + centre is T_k.

 private:
  CurveSum<T>& new_sum(Curve curve, std::size_t components);
  void clear(Matrix<T> Signal<T>::*part);

  std::size_t axes_;
  bool appends_type_;
  std::deque<CurveSum<T>> pool_;
  std::map<std::pair<std::size_t, std::size_t>, CurveSum<T>*> of_pair_;
  std::map<std::pair<std::size_t, double>, CurveSum<T>*> of_inert_;
  std::vector<Inert> inert_;
};

template <typename T>
std::unique_ptr<BlockPass<T>> make_radial_pass(const LoadedBlock<T>& loaded, std::size_t axes,
                                               bool appends_type);
template <typename T>
std::unique_ptr<BlockPass<T>> make_three_body_pass(const LoadedBlock<T>& loaded);
template <typename T>
std::unique_ptr<BlockPass<T>> make_attention_pass(const LoadedBlock<T>& loaded,
                                                  const SeAtten& family);

template <typename T>
std::unique_ptr<BlockPass<T>> make_dpa4c_pass(const LoadedBlock<T>& loaded);

template <typename T>
auto make_pass(const LoadedBlock<T>& loaded, const Dpa4c& /*family*/) {
  return make_dpa4c_pass(loaded);
}

template <typename T>
auto make_pass(const LoadedBlock<T>& loaded, const SeA& family) {
  return make_radial_pass(loaded, family.axis_neuron, false);
}

template <typename T>
auto make_pass(const LoadedBlock<T>& loaded, const SeR& /*family*/) {
  return make_radial_pass(loaded, 0, false);
}

template <typename T>
auto make_pass(const LoadedBlock<T>& loaded, const SeT& /*family*/) {
  return make_three_body_pass(loaded);
}

template <typename T>
auto make_pass(const LoadedBlock<T>& loaded, const SeAtten& family) {
  return family.layers.empty() ? make_radial_pass(loaded, family.axis_neuron, family.appends_type)
                               : make_attention_pass(loaded, family);
}

}  // namespace dpsinter::train
