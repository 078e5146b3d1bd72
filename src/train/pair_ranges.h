// How close the atoms of each two types come in the data, and how far their bonds stretch.
#pragma once

#include <vector>

#include "train/data_set.h"

namespace dpsinter::train {

// Both lists are [centre type][neighbour type], in Å. No entry is above the `reach` that was given.
struct PairRanges {
  // This is the shortest distance of any such pair.
  std::vector<double> shortest;
  // Every such centre has such a neighbour within this distance. It is zero for a type with no
  // atom.
  std::vector<double> longest_to_nearest;
};

// Reads every frame.
PairRanges measure_pair_ranges(const DataSet& data, std::size_t ntypes, double reach);

}  // namespace dpsinter::train
