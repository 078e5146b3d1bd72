// Kernels that only training uses: the way back from the loss, and the step.
#pragma once

#include "engine/cuda/kernels/outputs.h"

namespace dpsinter::cuda {

// The loss's derivatives: by atom, and for the virial [frame][3].
struct Sensitivities {
  const double* energy;
  const Vector<double>* forces;
  const Vector<double>* virial;
};

// For each element of the edges' matrix: the loss's derivative by the edge's gradient.
template <typename T>
struct Displace {
  Chunk<T> chunk;
  Sensitivities by;

  DPSINTER_DEVICE void operator()(Index index) const {
    const Index row = index / chunk.vectors.columns;
    const Index j = index % chunk.vectors.columns;
    if (j >= chunk.found.counts[row]) return;
    const Index centre = chunk.found.centres[row];
    const Edge edge = chunk.found.edges(row, j);
    const Vector<double>* virial = by.virial + 3 * chunk.frames[centre];
    const Vector<double> strain{virial[0].dot(edge.offset), virial[1].dot(edge.offset),
                                virial[2].dot(edge.offset)};
    chunk.vectors(row, j) = (by.forces[centre] - by.forces[edge.atom] - strain).template as<T>();
  }
};

// For each row, after Displace: the loss's derivative by the net's output.
template <typename T>
struct SeedLoss {
  Chunk<T> chunk;
  Sensitivities by;
  Matrix<T> by_net;

  DPSINTER_DEVICE void operator()(Index row) const {
    const PairPotential& table = chunk.table;
    double value = by.energy[chunk.found.centres[row]] * (1 - table.weight(row));
    if (table.weight(row) != 0) {
      table.for_each(row, [&](Index index, const Edge& edge, double r) {
        value -= table.weight_slope(table.sums[row], r) / r *
                 edge.offset.dot(chunk.vectors(row, index).template as<double>());
      });
    }
    chunk.seed(by_net, row, value);
  }
};

// For each weight. It leaves the gradient zero.
template <typename T>
struct Adam {
  T scale, first_share, second_share, rate, epsilon, penalty, shrink;
  T *gradient, *first, *second, *weights;

  DPSINTER_DEVICE void operator()(Index i) const {
    const T g = scale * gradient[i] + penalty * weights[i];
    gradient[i] = 0;
    first[i] += first_share * (g - first[i]);
    second[i] += second_share * (g * g - second[i]);
    weights[i] -= shrink * weights[i] + rate * first[i] / (std::sqrt(second[i]) + epsilon);
  }
};

}  // namespace dpsinter::cuda
