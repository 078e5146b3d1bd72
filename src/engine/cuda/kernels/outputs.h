// Kernels between a chunk's rows and the atoms' energies and forces.
#pragma once

#include "engine/cuda/kernels/pair_potential.h"
#include "model/novelty.h"
#include "model/readout.h"

namespace dpsinter::cuda {

// A frame has several, since atomic additions to one address wait for each other.
struct FrameTotals {
  static constexpr Index shares = 32;
  double virial[9];
  Counter overflowed_atoms;
};

// By atom, except for `totals`.
struct Outputs {
  double* energy;
  Vector<double>* forces;
  double* virial;  // Null unless it is asked for.
  FrameTotals* totals;

  constexpr FrameTotals& share(Index frame, Index row) const {
    return totals[frame * FrameTotals::shares + row % FrameTotals::shares];
  }
};

// Adds `-gradient ⊗ offset`.
DPSINTER_DEVICE void add_virial(double* virial, Vector<double> gradient, Vector<double> offset) {
  for (int i = 0; i < 9; ++i) atomicAdd(&virial[i], -gradient[i / 3] * offset[i % 3]);
}

// What the kernels below know of a chunk. With `subtracts_vacuum` the net has each row twice, the
// second time with no descriptor.
template <typename T>
struct Chunk {
  Edges found;
  const Index* frames;
  Matrix<Vector<T>> vectors;  // By edge.
  PairPotential table;
  Readout readout;

  DPSINTER_DEVICE void seed(Matrix<T> by, Index row, double value) const {
    by(row, 0) = static_cast<T>(readout.scale * value);
    if (by.rows > vectors.rows) by(vectors.rows + row, 0) = -by(row, 0);
  }
};

// For each row: the atom's energy, the start of the way back, and the table's own gradients.
template <typename T>
struct FinishEnergies {
  Chunk<T> chunk;
  Matrix<T> net, by_net;
  const Index* overflowed;
  Outputs out;
  const Share* shares;  // By atom, or null for a share of 1.

  DPSINTER_DEVICE void operator()(Index row) const {
    const PairPotential& table = chunk.table;
    const Index centre = chunk.found.centres[row];
    const double vacuum = net.rows > chunk.vectors.rows ? net(chunk.vectors.rows + row, 0) : 0;
    const double own = chunk.readout.value(net(row, 0), vacuum);
    const double weight = table.weight(row);
    const double share = shares == nullptr ? 1 : shares[centre].energy;
    chunk.seed(by_net, row, share * (1 - weight));
    if (out.energy == nullptr) return;
    if (overflowed[row] != 0)
      atomicAdd(&out.share(chunk.frames[centre], row).overflowed_atoms, Counter{1});
    out.energy[centre] = weight == 0 ? own : weight * table.sums[row].energy + (1 - weight) * own;
    if (weight == 0) return;
    const PairPotential::Sums sums = table.sums[row];
    table.for_each(row, [&](Index index, const Edge& edge, double r) {
      const double direct = share * weight * table.look_up(edge.type, r).slope / 2;
      const double slope = direct + share * (sums.energy - own) * table.weight_slope(sums, r);
      chunk.vectors(row, index) = (edge.offset * (slope / r)).template as<T>();
      if (out.virial == nullptr || !table.splits_virial) return;
      add_virial(out.virial + 9 * Counter{centre}, edge.offset * (direct / (2 * r)), edge.offset);
      add_virial(out.virial + 9 * Counter{edge.atom}, edge.offset * (-direct / (2 * r)),
                 edge.offset);
    });
  }
};

// For each row: from the edges' gradients to forces and virials, in float64.
template <typename T>
struct AddForces {
  using Shared = Unshared;
  Chunk<T> chunk;
  Outputs out;

  DPSINTER_DEVICE void operator()(Index row, Warp<Shared> warp) const {
    const Index centre = chunk.found.centres[row];
    double sums[12] = {};  // The virial, and then the force on the centre.
    for (Index j = warp.lane; j < chunk.found.counts[row]; j += warp_size) {
      const Edge edge = chunk.found.edges(row, j);
      const Vector<double> gradient = chunk.vectors(row, j).template as<double>();
      add_atomically(out.forces[edge.atom], gradient * -1);
      if (out.virial != nullptr)
        add_virial(out.virial + 9 * Counter{edge.atom}, gradient, edge.offset);
      for (int i = 0; i < 9; ++i) sums[i] -= gradient[i / 3] * edge.offset[i % 3];
      for (int i = 0; i < 3; ++i) sums[9 + i] += gradient[i];
    }
    for (double& sum : sums) sum = warp_sum(sum, warp.lane);
    if (warp.lane != 0) return;
    for (int i = 0; i < 9; ++i) atomicAdd(&out.share(chunk.frames[centre], row).virial[i], sums[i]);
    add_atomically(out.forces[centre], {sums[9], sums[10], sums[11]});
  }
};

}  // namespace dpsinter::cuda
