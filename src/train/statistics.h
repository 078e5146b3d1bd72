// What a new model takes from its training data.
#pragma once

#include "model/model.h"
#include "systems/neighbor_stat.h"
#include "train/data_set.h"

namespace dpsinter::train {

// Returns one more than the highest type in the frames.
std::size_t count_types(const DataSet& data);

// Over every frame, with one count for each type, or one in all if `pooled`.
NeighborStat count_neighbors(const DataSet& data, std::size_t ntypes, double rcut, bool pooled,
                             int threads);

// Sets each pair's mean and deviations: those over all slots, empty ones too, of its centre's type.
void fit_statistics(Block& block, const Sample& sample, bool zero_mean);

// Scales the invariants of a new DPA-4C to the size of its type embedding, and centres the masses.
void calibrate_dpa4c(Model& model, const Sample& sample, int threads);

// No deviation is taken to be below `least`.
InputScaling fit_scaling(const Sample& sample, std::vector<double> Frame::*values, std::size_t size,
                         double least);

}  // namespace dpsinter::train
