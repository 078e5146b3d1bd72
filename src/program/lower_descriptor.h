// A descriptor block as operations, with the symbols of docs/developers/maths.md.
#pragma once

#include <functional>

#include "model/block.h"
#include "program/lower_network.h"

namespace dpsinter::program {

// The atoms' types, by which constants are looked up.
class Centres {
 public:
  Centres(Value types, std::size_t ntypes);

  // One row for each atom, and zeros for padding. `shape` is that of a row.
  Value look_up(Shape shape, const std::function<std::vector<double>(std::size_t type)>& row,
                Element element = Element::float32) const;

  Value column;  // [atoms, 1] in float32, with -1 for padding.

 private:
  std::size_t ntypes_;
  Value rows_;
};

class LoweredDescriptor {
 public:
  // `offsets` is [atoms, slots, 3], and `neighbors` [atoms, slots] in float32.
  LoweredDescriptor(const Block& block, const Centres& centres, Value offsets, Value neighbors);

  // From the energy's gradient by `values` to that by the offsets.
  Value backward(Value by_values) const;

  Value values;  // D, as [atoms, channels · axes]

 private:
  // The slots of one type of neighbour, or all those of a pool. Each matrix has a row for each slot
  // of each atom. A slot with no neighbour that matters has an offset and a row R of zeros.
  struct Segment {
    std::int64_t slots;
    Value pair;  // Indices: 0, or 1 + centre type · ntypes + neighbour type.
    Value offset;
    Value r;
    Curve x;        // The slopes are by r.
    Curve stretch;  // The vector part of R, over the offset.
    Curve weight;
    Value row;       // R, as [atoms, slots, 4]
    Curve embedded;  // G, as [atoms, slots, embedded]. Empty where no pair has an embedding.
  };

  using PairRow = std::function<std::vector<double>(std::size_t centre, std::size_t neighbor)>;

  // Zeros for empty slots, and for pairs whose row is empty.
  Value by_pair(const Segment& segment, std::size_t width, const PairRow& row) const;
  void place(Segment& segment, Value offsets) const;
  void embed(Segment& segment, std::optional<std::size_t> type);
  Curve evaluate(const Segment& segment, std::size_t embedding, bool alone);
  Value fixed_moments(const Centres& centres) const;
  Value backward(const Segment& segment, Value by_sums) const;

  const Block& block_;
  Builder& builder_;
  std::int64_t axes_;
  std::map<std::size_t, LoweredNetwork> networks_;
  std::vector<Segment> segments_;
  Value projection_;
  Value moments_;  // T, as [atoms, 4, channels]
};

}  // namespace dpsinter::program
