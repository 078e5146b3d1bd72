// The attention layers over the slots of one atom, forward and backward.
#pragma once

#include "train/cpu/block_pass.h"
#include "train/cpu/jet.h"

namespace dpsinter::train {

template <typename T, bool kMoving>
class AttentionStack {
 public:
  using Sheet = JetMatrix<T, kMoving>;

  AttentionStack(const LoadedBlock<T>& loaded, const SeAtten& family)
      : loaded_(loaded),
        family_(family),
        multiplier_(*loaded.kernels),
        kept_(family.layers.size()) {}

  // A row for each neighbour, and then for each kind of inert slot, which attends to nothing. Both
  // passes work on them in place.
  Sheet x, by_x;
  // Four rows with a column for each neighbour: the direction's x, y and z, and the weight ω.
  Sheet pairs, by_pairs;

  void forward();
  // With kMoving it adds the change of the weights' gradient to `gradient`. Without, it sets
  // `by_pairs`.
  void backward(T* gradient);

 private:
  using Number = Jet<T, kMoving>;
  using Row = JetRow<T, kMoving>;

  struct Kept {
    Sheet input;
    std::array<Sheet, 3> projected;  // Queries, keys and values.
    // The inverse lengths that they were divided by, and then the output's inverse deviations.
    std::array<std::vector<Number>, 4> inverse;
    std::array<std::vector<bool>, 3> unit;
    Sheet product, softmax, attention, mixed, standard;
  };

  std::size_t count() const { return pairs.value.columns(); }
  Number inner(Row a, Row b, std::size_t width) const;
  void add_product(const Sheet& a, bool a_transposed, const Sheet& b, bool b_transposed, Sheet& c,
                   Extent extent);
  void add_linear(const cpu::PackedMatrix<T>& matrix, const Sheet& from, Sheet& to);
  void add_linear_back(const LoadedLayer<T>& layer, const Sheet& input, const Sheet& by,
                       Sheet& by_input, T* gradient);

  void project(const LoadedLayer<T>& layer, std::size_t part, Kept& kept);
  void project_back(std::size_t part, const Kept& kept, Sheet& by) const;
  void set_geometry();
  void attend(Kept& kept);
  void attend_back(const Kept& kept, Sheet& by);
  void geometry_back();
  void layer_norm(std::size_t index, Kept& kept);
  void layer_norm_back(std::size_t index, const Kept& kept, T* gradient);

  const LoadedBlock<T>& loaded_;
  const SeAtten& family_;
  Multiplier<T> multiplier_;
  std::vector<Kept> kept_;
  Sheet weight_, angle_, by_weight_, by_angle_;  // Of each two neighbours.
  Sheet by_mixed_, by_product_, by_projected_;
};

}  // namespace dpsinter::train
