// Which of the systems, frames and labels that an input names take part in training.
#pragma once

#include "train/data_set.h"

namespace dpsinter::train {

// The systems under `root`. With `patterns`, which are those of Python's Path.rglob, only the
// systems whose path below the root matches one of them.
std::vector<std::string> find_matching_systems(const std::string& root,
                                               const std::vector<std::string>& patterns);

// Gives no copies to the frames in which two atoms are closer than `distance`, in Å.
void leave_out_close_frames(DataSystem& system, double distance);

// Removes the labels of the piece that are not finite. Fails if the loss would meet one.
void remove_unusable_labels(const LossSettings& loss, const DataSystem& system, Piece& piece);

}  // namespace dpsinter::train
