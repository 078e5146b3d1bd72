// An edge runs from a centre to one of its neighbours. An edge batch holds the edges of a few
// centres as plain arrays, which is the form that vector instructions read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "systems/cell.h"

namespace dpsinter {

// An edge list holds the edges to the neighbours of one type, centre after centre.
template <typename T>
struct EdgeList {
  // The arrays are at least this much longer than the list, because kernels use whole vectors.
  static constexpr std::size_t padding = 16;

  // The edges of the centre in row r are those from starts[r] up to starts[r + 1].
  std::vector<std::uint32_t> starts;
  // An edge's site is its neighbour's index in NeighborSearch::sites().
  std::vector<std::uint32_t> site;
  // The offset from the centre to the neighbour is taken in float64, and only then rounded to T.
  std::vector<T> x, y, z;

  std::size_t size() const { return starts.back(); }
  std::size_t count(std::size_t row) const { return starts[row + 1] - starts[row]; }
  Vec3 offset(std::size_t edge) const { return {x[edge], y[edge], z[edge]}; }

  // Makes room for `more` edges after the last.
  void reserve_more(std::size_t more) {
    const std::size_t needed = size() + more + padding;
    if (site.size() >= needed) return;
    site.resize(2 * needed);
    for (std::vector<T>* array : {&x, &y, &z}) array->resize(2 * needed);
  }

  // Adds an edge to the last row. There must be room for it.
  void push(std::uint32_t neighbor, T dx, T dy, T dz) {
    const std::size_t edge = starts.back()++;
    site[edge] = neighbor;
    x[edge] = dx;
    y[edge] = dy;
    z[edge] = dz;
  }
};

// Each centre has one row of the batch. NeighborSearch::fill() adds the rows.
template <typename T>
class EdgeBatch {
 public:
  // Empties the batch. `types` must rise, and hold the type of every neighbour that will be added.
  void begin(std::span<const std::size_t> types) {
    types_.assign(types.begin(), types.end());
    if (!types.empty() && lists_.size() <= types.back()) lists_.resize(types.back() + 1);
    for (const std::size_t type : types) lists_[type].starts.assign(1, 0);
    centres_.clear();
  }

  // The new row has no edges yet.
  void add_row(std::uint32_t centre) {
    centres_.push_back(centre);
    for (const std::size_t type : types_) lists_[type].starts.push_back(lists_[type].size());
  }

  void remove_last_row() {
    centres_.pop_back();
    for (const std::size_t type : types_) lists_[type].starts.pop_back();
  }

  std::size_t rows() const { return centres_.size(); }
  // Returns the site of each row's centre.
  std::span<const std::uint32_t> centres() const { return centres_; }
  std::span<const std::size_t> types() const { return types_; }
  // `type` must be one of types().
  const EdgeList<T>& of_type(std::size_t type) const { return lists_[type]; }
  EdgeList<T>& of_type(std::size_t type) { return lists_[type]; }

 private:
  friend class NeighborSearch;

  std::vector<std::uint32_t> centres_;
  std::vector<std::size_t> types_;
  std::vector<EdgeList<T>> lists_;
  // These two are scratch space for NeighborSearch::fill().
  EdgeList<T> unsorted_;
  std::vector<std::uint32_t> proposed_;
};

}  // namespace dpsinter
