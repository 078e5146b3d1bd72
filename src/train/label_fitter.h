// A data set's labels are not always those that a head has to learn.
#pragma once

#include "train/data_system.h"

namespace dpsinter::train {

// The result takes any long-range part out of a piece's labels, and gives those of selected atoms
// a row for every atom. The piece must have the model's types.
std::function<void(Piece&)> label_fitter(Head head, const std::optional<LongRange>& long_range,
                                         int threads);

}  // namespace dpsinter::train
