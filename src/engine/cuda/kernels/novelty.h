// Kernels that score the novelty of a chunk's centres, and take its gradient back.
#pragma once

#include "engine/cuda/kernels/search.h"
#include "model/novelty.h"

namespace dpsinter::cuda {

// This is a guard's region for the chunk's type of centre.
template <typename T>
struct Novelty {
  Edges found;
  Matrix<T> projected;  // This is D · axes. It has no columns for a type that the guard lacks.
  const T* centre;
  const double* closest;  // [neighbour type]

  // visit(index, edge, term)
  template <typename Visit>
  DPSINTER_DEVICE void for_close_pairs(Index row, Visit visit) const {
    for (Index j = 0; j < found.counts[row]; ++j) {
      const Edge edge = found.edges(row, j);
      const double r2 = edge.offset.dot(edge.offset);
      const double limit = closest[edge.type];
      if (r2 < limit * limit) visit(j, edge, close_pair_novelty(r2, limit));
    }
  }
};

// For each row: sets the atom's novelty, and gives it a share only if it is familiar.
template <typename T>
struct Screen {
  Novelty<T> region;
  Matrix<T> parameters;
  const double *low, *high;
  double* novelty;
  Share* shares;

  DPSINTER_DEVICE void operator()(Index row) const {
    double sum = region.projected.columns == 0 ? double{full_novelty} : 0;
    for (Index i = 0; i < region.projected.columns; ++i) {
      const double offset = region.projected(row, i) - region.centre[i];
      sum += offset * offset;
    }
    for (Index i = 0; i < parameters.columns; ++i)
      sum += parameter_novelty(parameters(row, i), low[i], high[i]);
    region.for_close_pairs(row, [&](Index, const Edge&, NoveltyTerm term) { sum += term.value; });
    const Index atom = region.found.centres[row];
    novelty[atom] = sum;
    shares[atom] = {is_familiar(sum) ? 1.0 : 0.0, 0};
  }
};

// For each row: turns `projected` into the gradient by itself, and adds that by the close pairs.
template <typename T>
struct NoveltyBack {
  Novelty<T> region;
  const Share* shares;
  Matrix<Vector<T>> vectors;

  DPSINTER_DEVICE void operator()(Index row) const {
    const double grad = shares[region.found.centres[row]].novelty;
    for (Index i = 0; i < region.projected.columns; ++i)
      region.projected(row, i) =
          static_cast<T>(2 * grad) * (region.projected(row, i) - region.centre[i]);
    region.for_close_pairs(row, [&](Index j, const Edge& edge, NoveltyTerm term) {
      vectors(row, j) = vectors(row, j) + (edge.offset * (2 * grad * term.slope)).template as<T>();
    });
  }
};

}  // namespace dpsinter::cuda
