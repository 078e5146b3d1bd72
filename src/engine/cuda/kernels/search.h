// Kernels that find each centre's neighbours, and choose those that take a block's slots.
#pragma once

#include <numbers>

#include "engine/cuda/kernels/warp.h"

namespace dpsinter::cuda {

// One axis of a frame, cut into cells at least a cutoff wide. Cells share bins with a period that
// divides their number, so a vast empty box needs no vast grid. An open axis is a ring of bins
// whose `shift` is zero.
struct Axis {
  Vector<double> normal;  // Gives the fractional coordinate, or on an open axis the cell.
  Vector<double> shift;
  int cells;
  int bins;
  int reach;  // In cells. Above 1 only in a box thinner than the cutoff.
  bool periodic;
};

struct Box {
  Axis a, b, c;
  Index first_bin;

  constexpr Index bin(int i, int j, int k) const {
    return first_bin + (i % a.bins * b.bins + j % b.bins) * c.bins + k % c.bins;
  }
};

// An atom in its bin, or from a centre the offset to a neighbour.
struct alignas(16) Edge {
  Vector<double> offset;
  Index atom;
  int type;
};

// The atoms of all frames, one after the other.
struct Atoms {
  Vector<double>* positions;
  const int* types;
  const Index* frames;
};

struct Grid {
  const Box* boxes;
  Vector<int>* cells;  // [atom]
  Index* counts;       // [bin], and then their sum.
  Index* starts;       // [bin]
  Edge* sites;
};

// What the host reads after a chunk, or after a whole sweep. A fault's lower half says where it is.
struct Status {
  Counter most_neighbors;  // Their number, and the centre's atom.
  Counter collision;       // The complements of two atoms.
  Counter too_close;       // One more than the row, and the edge.
  Counter lone_terms;

  constexpr bool is_clear() const {
    return (most_neighbors | collision | too_close | lone_terms) == 0;
  }
};

// The neighbours within the model's cutoff of some centres of one type, which are the rows.
struct Edges {
  const Index* centres;
  Matrix<Edge> edges;
  Index* counts;
  Status* status;

  // All lanes call these two.
  DPSINTER_DEVICE void offer(Index row, Index lane, bool wanted, Edge edge, double rcut2,
                             Index& count) const {
    const double r2 = edge.offset.dot(edge.offset);
    const bool near = wanted && r2 < rcut2;
    const Index place = take_place(near, lane, count);
    if (near && place < edges.columns) edges(row, place) = edge;
    if (near && r2 < 1e-12) {
      const Counter first = std::min(centres[row], edge.atom);
      atomicMax(&status->collision, ~(first << 32 | std::max(centres[row], edge.atom)));
    }
  }
  DPSINTER_DEVICE void finish(Index row, Index lane, Index count) const {
    if (lane != 0) return;
    counts[row] = std::min(count, edges.columns);
    if (count > edges.columns)
      atomicMax(&status->most_neighbors, Counter{count} << 32 | centres[row]);
  }
};

// For each atom: wraps it into its box, and counts it in its bin.
struct CountAtoms {
  Atoms atoms;
  Grid grid;
  Index* arrival;  // [atom]: its place in the bin, in the order of the counting.

  DPSINTER_DEVICE static int place(const Axis& axis, Vector<double>& position) {
    const double along = axis.normal.dot(position);
    const double whole = std::floor(along);
    if (!axis.periodic) {
      const auto cell = static_cast<int>(static_cast<long long>(whole) % axis.cells);
      return cell < 0 ? cell + axis.cells : cell;
    }
    position = position - axis.shift * whole;
    return std::min(static_cast<int>((along - whole) * axis.cells), axis.cells - 1);
  }

  DPSINTER_DEVICE void operator()(Index atom) const {
    if (atoms.types[atom] < 0) return;
    const Box& box = grid.boxes[atoms.frames[atom]];
    Vector<double> position = atoms.positions[atom];
    const Vector<int> cell{place(box.a, position), place(box.b, position), place(box.c, position)};
    atoms.positions[atom] = position;
    grid.cells[atom] = cell;
    arrival[atom] = atomicAdd(&grid.counts[box.bin(cell.x, cell.y, cell.z)], Index{1});
  }
};

// For each bin.
struct PlaceBins {
  Grid grid;
  Index bins;

  DPSINTER_DEVICE void operator()(Index bin) const {
    const Index count = grid.counts[bin];
    grid.starts[bin] = count == 0 ? 0 : atomicAdd(&grid.counts[bins], count);
  }
};

// For each atom, twice: to list each bin's members, and then to place them in the order of their
// numbers, so that the order of sums does not depend on timing.
struct PlaceAtoms {
  Atoms atoms;
  Grid grid;
  const Index* arrival;  // Null the second time.
  Index* members;

  DPSINTER_DEVICE void operator()(Index atom) const {
    if (atoms.types[atom] < 0) return;
    const Vector<int> cell = grid.cells[atom];
    const Index bin = grid.boxes[atoms.frames[atom]].bin(cell.x, cell.y, cell.z);
    const Index start = grid.starts[bin];
    if (arrival != nullptr) {
      members[start + arrival[atom]] = atom;
      return;
    }
    Index rank = 0;
    for (Index i = 0; i < grid.counts[bin]; ++i) rank += members[start + i] < atom ? 1 : 0;
    grid.sites[start + rank] = {atoms.positions[atom], atom, atoms.types[atom]};
  }
};

// For each row.
struct FindEdges {
  using Shared = Unshared;
  Atoms atoms;
  Grid grid;
  Edges found;
  double rcut2;

  // Brings a cell into the box, and moves the centre with it.
  DPSINTER_DEVICE static int wrap(const Axis& axis, int cell, Vector<double>& centre) {
    if (cell >= 0 && cell < axis.cells) return cell;
    const int turns = cell < 0 ? (cell + 1) / axis.cells - 1 : cell / axis.cells;
    centre = centre - axis.shift * turns;
    return cell - turns * axis.cells;
  }

  DPSINTER_DEVICE void operator()(Index row, Warp<Shared> warp) const {
    const Index centre = found.centres[row];
    const Box& box = grid.boxes[atoms.frames[centre]];
    const Vector<int> home = grid.cells[centre];
    Index count = 0;
    for (int i = -box.a.reach; i <= box.a.reach; ++i) {
      for (int j = -box.b.reach; j <= box.b.reach; ++j) {
        Vector<double> column = atoms.positions[centre];
        const int x = wrap(box.a, home.x + i, column);
        const int y = wrap(box.b, home.y + j, column);
        for (int k = -box.c.reach; k <= box.c.reach; ++k) {
          Vector<double> at = column;
          const Index bin = box.bin(x, y, wrap(box.c, home.z + k, at));
          const Index itself = i == 0 && j == 0 && k == 0 ? centre : no_index;
          const Index size = grid.counts[bin];
          for (Index first = 0; first < size; first += warp_size) {
            Edge edge = grid.sites[grid.starts[bin] + std::min(first + warp.lane, size - 1)];
            edge.offset = edge.offset - at;
            found.offer(row, warp.lane, first + warp.lane < size && edge.atom != itself, edge,
                        rcut2, count);
          }
        }
      }
    }
    found.finish(row, warp.lane, count);
  }
};

// For each row, from a host program's list.
struct ReadEdges {
  using Shared = Unshared;
  Atoms atoms;
  const Counter* starts;  // [atom + 1]
  const Index* listed;
  Edges found;
  double rcut2;

  DPSINTER_DEVICE void operator()(Index row, Warp<Shared> warp) const {
    const Index centre = found.centres[row];
    const Counter end = starts[centre + 1];
    Index count = 0;
    for (Counter first = starts[centre]; first < end; first += warp_size) {
      const Index atom = first + warp.lane < end ? listed[first + warp.lane] : centre;
      const Edge edge{atoms.positions[atom] - atoms.positions[centre], atom, atoms.types[atom]};
      found.offer(row, warp.lane, atom != centre && edge.type >= 0, edge, rcut2, count);
    }
    found.finish(row, warp.lane, count);
  }
};

// Some of each row's edges.
struct Slots {
  Matrix<Edge> edges;
  Matrix<Index> chosen;  // Empty for all.
  Index* counts;

  constexpr Index index(Index row, Index slot) const {
    return chosen.data == nullptr ? slot : chosen(row, slot);
  }
  constexpr const Edge& edge(Index row, Index slot) const { return edges(row, index(row, slot)); }
};

// For each row: keeps the nearest of each group, as NeighborSelection does.
struct Select {
  using Shared = Unshared;
  struct Group {
    int type;  // Negative for all.
    Index slots;
  };
  Slots from, to;
  const Group* groups;
  Index group_count;
  double range2;
  Index* overflowed;   // [row]
  const Index* found;  // [row]: the number of edges, of which `from` may have left some out.
  Counter* needed;     // Null, or for each entry of `sel` the most members, where they overflow it.

  DPSINTER_DEVICE bool belongs(const Edge& edge, Group group) const {
    return (group.type < 0 || edge.type == group.type) && edge.offset.dot(edge.offset) < range2;
  }

  DPSINTER_DEVICE Index rank(Index row, Index slot, Group group) const {
    constexpr double pi = std::numbers::pi;
    const Vector<double> own = from.edge(row, slot).offset;
    const auto own_r2 = static_cast<float>(own.dot(own));
    Index nearer = 0;
    for (Index other = 0; other < from.counts[row]; ++other) {
      const Edge edge = from.edge(row, other);
      const auto r2 = static_cast<float>(edge.offset.dot(edge.offset));
      if (!belongs(edge, group) || r2 > own_r2) continue;
      const double side = (edge.offset - own).dot({1, 1 / std::numbers::e, 1 / (pi * pi)});
      nearer += r2 < own_r2 || side < 0 || (side == 0 && other < slot) ? 1 : 0;
    }
    return nearer;
  }

  // All lanes call this.
  DPSINTER_DEVICE void make_room(Index row, Index lane, Group group) const {
    Index members = 0;
    for (Index edge = lane; edge - lane < found[row]; edge += warp_size)
      take_place(edge < found[row] && belongs(from.edges(row, edge), group), lane, members);
    if (lane == 0 && members > group.slots)
      atomicMax(&needed[group.type < 0 ? 0 : group.type], Counter{members});
  }

  DPSINTER_DEVICE void operator()(Index row, Warp<Shared> warp) const {
    const Index count = from.counts[row];
    Index kept = 0;
    for (Index g = 0; g < group_count; ++g) {
      const Group group = groups[g];
      const auto member = [&](Index slot) {
        return slot < count && belongs(from.edge(row, slot), group);
      };
      Index members = 0;
      for (Index first = 0; first < count && count > group.slots; first += warp_size)
        take_place(member(first + warp.lane), warp.lane, members);
      const bool crowded = members > group.slots;
      if (crowded && warp.lane == 0) overflowed[row] = 1;
      if (needed != nullptr && (crowded || count < found[row])) make_room(row, warp.lane, group);
      for (Index slot = warp.lane; slot - warp.lane < count; slot += warp_size) {
        const bool keep = member(slot) && (!crowded || rank(row, slot, group) < group.slots);
        const Index place = take_place(keep, warp.lane, kept);
        if (keep) to.chosen(row, place) = from.index(row, slot);
      }
    }
    if (warp.lane == 0) to.counts[row] = kept;
  }
};

}  // namespace dpsinter::cuda
