// The short-range table, and the kernel that sums it over each centre's neighbours.
#pragma once

#include "engine/cuda/kernels/search.h"

namespace dpsinter::cuda {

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

}  // namespace dpsinter::cuda
