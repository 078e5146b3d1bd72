// Kernels between a chunk's rows and the atoms' energies and forces, and back from the loss.
#pragma once

#include "engine/cuda/kernels/search.h"

namespace dpsinter::cuda {

struct FrameTotals {
  double virial[9];
  Counter overflowed_atoms;
};

// By atom, except for `totals`.
struct Outputs {
  double* energy;
  Vector<double>* forces;
  double* virial;  // Null unless it is asked for.
  FrameTotals* totals;
};

// The loss's derivatives: by atom, and for the virial [frame][3].
struct Sensitivities {
  const double* energy;
  const Vector<double>* forces;
  const Vector<double>* virial;
};

// Adds `-gradient ⊗ offset`.
DPSINTER_DEVICE void add_virial(double* virial, Vector<double> gradient, Vector<double> offset) {
  for (int i = 0; i < 9; ++i) atomicAdd(&virial[i], -gradient[i / 3] * offset[i % 3]);
}

// The short-range table of one type of centre, as in ShortRangeTerm.
struct PairPotential {
  // What a row's neighbours add up to.
  struct Sums {
    double weight;  // λ
    double weight_slope;
    double energy, nearest, total, sigma;
  };

  Sums* sums = nullptr;  // [row], or null for no table.
  Slots slots;
  const double* coefficients;  // [neighbour type][interval][4]
  const Index* hidden;         // [neighbour type]
  Index intervals;
  double start, step, alpha, inner, outer, bias;
  bool splits_virial;

  DPSINTER_DEVICE Sloped<double> look_up(int type, double r) const {
    const double place = (r - start) / step;
    if (place >= intervals) return {0, 0};
    const auto interval = static_cast<Index>(place);
    const double t = place - interval;
    const double* c = coefficients + 4 * (type * intervals + interval);
    return {((c[0] * t + c[1]) * t + c[2]) * t + c[3],
            ((3 * c[0] * t + 2 * c[1]) * t + c[2]) / step};
  }
  // dλ/dr
  DPSINTER_DEVICE double weight_slope(const Sums& own, double r) const {
    return own.weight_slope * std::exp((own.nearest - r) / alpha) / own.total *
           (1 + (own.sigma - r) / alpha);
  }
  DPSINTER_DEVICE double weight(Index row) const { return sums == nullptr ? 0 : sums[row].weight; }

  // visit(index, edge, r)
  template <typename Visit>
  DPSINTER_DEVICE void for_each(Index row, Visit visit) const {
    for (Index slot = 0; slot < slots.counts[row]; ++slot) {
      const Edge edge = slots.edge(row, slot);
      if (hidden[edge.type] == 0)
        visit(slots.index(row, slot), edge, std::sqrt(edge.offset.dot(edge.offset)));
    }
  }
};

// For each row.
struct SumPairs {
  PairPotential table;
  Status* status;

  DPSINTER_DEVICE void operator()(Index row) const {
    PairPotential::Sums own{0, 0, table.bias, 1e300, 0, 0};
    table.for_each(row, [&](Index index, const Edge&, double r) {
      own.nearest = std::min(own.nearest, r);
      if (r < table.start) atomicMax(&status->too_close, Counter{row + 1} << 32 | index);
    });
    if (own.nearest >= table.start && own.nearest < table.outer) {
      table.for_each(row, [&](Index, const Edge& edge, double r) {
        const double decay = std::exp((own.nearest - r) / table.alpha);
        own.energy += table.look_up(edge.type, r).value / 2;
        own.total += decay;
        own.sigma += r * decay;
      });
      own.sigma /= own.total;
      const double width = table.outer - table.inner;
      const double u = std::min(std::max((table.outer - own.sigma) / width, 0.0), 1.0);
      own.weight = u * u * u * (10 - 15 * u + 6 * u * u);
      own.weight_slope = -30 * u * u * (1 - u) * (1 - u) / width;
    }
    table.sums[row] = own;
  }
};

// What the kernels below know of a chunk. With `subtract_vacuum` the net has each row twice, the
// second time with no descriptor.
template <typename T>
struct Chunk {
  Edges found;
  const Index* frames;
  Matrix<Vector<T>> vectors;  // By edge.
  PairPotential table;
  double scale;

  DPSINTER_DEVICE void seed(Matrix<T> by, Index row, double value) const {
    by(row, 0) = static_cast<T>(scale * value);
    if (by.rows > vectors.rows) by(vectors.rows + row, 0) = -by(row, 0);
  }
};

// For each row: the atom's energy, the start of the way back, and the table's own gradients.
template <typename T>
struct FinishEnergies {
  Chunk<T> chunk;
  Matrix<T> net, by_net;
  double inner_bias, outer_bias;
  const Index* overflowed;
  Outputs out;

  DPSINTER_DEVICE void operator()(Index row) const {
    const PairPotential& table = chunk.table;
    const Index centre = chunk.found.centres[row];
    const double vacuum = net.rows > chunk.vectors.rows ? net(chunk.vectors.rows + row, 0) : 0;
    const double own = chunk.scale * (net(row, 0) - vacuum + inner_bias) + outer_bias;
    const double weight = table.weight(row);
    chunk.seed(by_net, row, 1 - weight);
    if (out.energy == nullptr) return;
    if (overflowed[row] != 0)
      atomicAdd(&out.totals[chunk.frames[centre]].overflowed_atoms, Counter{1});
    out.energy[centre] = weight == 0 ? own : weight * table.sums[row].energy + (1 - weight) * own;
    if (weight == 0) return;
    const PairPotential::Sums sums = table.sums[row];
    table.for_each(row, [&](Index index, const Edge& edge, double r) {
      const double direct = weight * table.look_up(edge.type, r).slope / 2;
      const double slope = direct + (sums.energy - own) * table.weight_slope(sums, r);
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
    for (int i = 0; i < 9; ++i) atomicAdd(&out.totals[chunk.frames[centre]].virial[i], sums[i]);
    add_atomically(out.forces[centre], {sums[9], sums[10], sums[11]});
  }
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

}  // namespace dpsinter::cuda
