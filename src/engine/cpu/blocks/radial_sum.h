// A radial sum adds the edges of one list to the features, and takes the gradient back to forces.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/cpu/force_sums.h"
#include "engine/cpu/packed_function.h"
#include "systems/edge_batch.h"

namespace dpsinter::cpu {

// The sum works on a tile of four centres at a time, so that its scratch space stays in the
// first-level cache. An edge takes one of three ways, which agree within the table's error:
//
// - In an interval of the table that is crowded in this tile, each centre's edges are first summed
//   into the moments Σ weight · t^power. One product with the table then serves them all, so the
//   cost of an edge does not depend on the number of channels.
// - In an interval with too few edges to pay for that product, each edge reads the table itself.
// - Beyond the table, or where there is none, each edge goes through the embedding.
//
// An edge of the last two kinds is a lone edge. On the way back it gets a cell of its own, which
// holds its value and slope as a polynomial at t = 0, so that one kernel finishes all the edges.
template <typename T>
class RadialSum {
 public:
  // This is one thread's scratch space.
  struct Work {
    // Between tiles, every moment is zero.
    Buffer<T> moments;
    Buffer<T> grad_moments;
    Buffer<T> quads;
    Buffer<T> transposed;
    std::vector<std::uint8_t> crowded;
    std::vector<std::uint32_t> picked;
    typename PackedFunction<T>::Work function;
  };

  RadialSum(const Kernels<T>& kernels, const Block& block);

  // The function and the edges must stay as they are until backward() has run.
  void forward(const PackedFunction<T>& function, const EdgeList<T>& edges, Rows<T> features,
               Work& work);
  void backward(std::span<const std::uint32_t> centres, Rows<T> grad_features, ForceSums& forces,
                Work& work) const;

 private:
  struct Lone {
    // Both indices count from the start of the tile.
    std::uint32_t edge;
    std::uint32_t row;
    TablePlace<T> place;
    // The table's variable is known only for an edge that is beyond the table.
    double z;
  };

  // A tile's pieces and lone edges are ranges of pieces_ and lone_. The edges that are beyond the
  // table come last.
  struct Tile {
    EdgeTile<T> edges;
    std::size_t first_row;
    std::size_t first_piece, end_piece;
    std::size_t first_lone, first_beyond, end_lone;
  };

  Tile& add_tile(std::size_t first_row, std::size_t& kept);
  // Returns the first of the intervals up to `last` that has lone edges, or one more if none has.
  std::size_t choose_crowded(Tile& tile, const T* moments, std::size_t last, Work& work);
  void list_lone_edges(Tile& tile, std::size_t first_interval, Work& work);
  // Calls use(index in lone_, rows). The rows are f and g, and with `slopes` then also theirs.
  template <typename Use>
  void for_lone_edges(const Tile& tile, bool slopes, Work& work, Use use) const;
  void add_virials(const Tile& tile, const T* gradients, ForceSums& forces) const;

  const Kernels<T>* kernels_;
  const Block* block_;
  Switch switch_;
  const PackedFunction<T>* function_ = nullptr;
  const EdgeList<T>* edges_ = nullptr;
  std::vector<Tile> tiles_;
  std::vector<CellPiece> pieces_;
  std::vector<Lone> lone_;
  // The tiles' own arrays lie in these.
  Buffer<T> kept_;
  Buffer<CellIndex<T>> cells_;
};

}  // namespace dpsinter::cpu
