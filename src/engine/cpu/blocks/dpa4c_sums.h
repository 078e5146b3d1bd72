// DPA-4C on the CPU, for the engine and the trainer: its tables, and the passes over a batch.
#pragma once

#include <map>

#include "engine/cpu/storage.h"
#include "model/dpa4c.h"
#include "systems/edge_batch.h"
#include "tables/chebyshev.h"

namespace dpsinter::cpu {

// All threads share the tables. They refer to both arguments.
template <typename T>
class Dpa4cTables {
 public:
  struct Pair {
    dpa4c::PairMixing mixing;
    std::vector<ShellSeries<T>> series;  // There is one for each piece of the profiles.
  };

  Dpa4cTables(const Block& source, const Kernels<T>& chosen);

  // Builds what the pairs of these types need and do not yet have.
  void prepare(std::span<const std::size_t> types, int threads);
  // Call this when the block's weights have changed.
  void forget();
  // Returns null for a pair that is excluded.
  const Pair* find(std::size_t centre, std::size_t neighbor) const;

  const Block& block;
  const Kernels<T>& kernels;
  const Dpa4cShape<T> shape;
  std::vector<ChebyshevPiece> profiles;

 private:
  ShellSeries<T> series_of(const ChebyshevPiece& piece, const dpa4c::PairMixing& mixing) const;

  std::map<std::pair<std::size_t, std::size_t>, Pair> pairs_;
};

// This is the trainer's gradient by what the tables are made of.
struct Dpa4cGradient {
  // For a centre's and a neighbour's type, this is [piece][term][channel].
  std::map<std::pair<std::size_t, std::size_t>, std::vector<std::vector<double>>> amplitudes;
  // For a centre's type, these are the weights of the invariants' program.
  std::map<std::size_t, std::vector<double>> weights;
};

// The sums belong to one thread. Each pass needs the ones before it, and has a row for each centre.
template <typename T>
class Dpa4cSums {
 public:
  explicit Dpa4cSums(const Dpa4cTables<T>& tables)
      : tables_(tables), lanes_(tables.kernels.lanes) {}

  template <typename Offset>
  void forward(std::size_t type, const EdgeBatch<Offset>& edges, Rows<T> descriptor);
  void backward(Rows<T> grad_descriptor);
  void tangent(Rows<T> change);
  void add_gradient(Rows<T> grad_descriptor, Rows<T> grad_change, Dpa4cGradient& gradient);

  // Returns the x of an edge's vector, which backward() sets to the gradient by its offset, and
  // which tangent() takes as the offset's change. Its y and z follow in steps of axis_step().
  T* vector_of(std::size_t neighbor, std::size_t edge) {
    return &vectors_[places_[neighbor][edge]];
  }
  std::size_t axis_step() const { return lanes_; }

 private:
  // The offsets of a shell start at `first` in their buffer, and its angular amplitudes at `kept`.
  struct Place {
    std::size_t tile, neighbor, piece;
    const ShellSeries<T>* series;
    std::size_t slots, first, kept;
  };

  template <typename Offset>
  void sort_into_shells(const EdgeList<Offset>& edges, std::size_t tile, std::size_t neighbor);
  Shell<T> shell_at(const Place& place);
  std::size_t tiles() const { return (rows_ + lanes_ - 1) / lanes_; }
  std::size_t rows_of(std::size_t tile) const { return std::min(lanes_, rows_ - tile * lanes_); }
  std::size_t first_output() const;
  std::size_t first_weight() const;
  T* values_in(Buffer<T>& buffer, std::size_t tile);
  void describe(bool moving, Rows<T> out);
  void seed(Buffer<T>& buffer, std::size_t tile, Rows<T> grad);

  const Dpa4cTables<T>& tables_;
  std::size_t lanes_;
  std::size_t type_ = 0;
  std::size_t rows_ = 0;
  std::vector<Place> shells_;
  // For each type of neighbour, this has each edge's index in `offsets_` and `vectors_`.
  std::vector<std::vector<std::uint32_t>> places_;
  std::size_t offsets_used_ = 0;
  std::size_t angular_used_ = 0;
  std::vector<T> weights_;
  std::vector<std::uint32_t> next_;
  Buffer<T> offsets_, vectors_, angular_, scratch_;
  Buffer<T> values_, tangents_, grads_, grad_tangents_;
};

}  // namespace dpsinter::cpu
