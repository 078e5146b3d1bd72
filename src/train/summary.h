// Where a run takes place.
#pragma once

#include "train/communicator.h"
#include "train/data_set.h"
#include "train/learner.h"

namespace dpsinter::train {

std::string node_name();

// The default for this rank: ranks that may use the same CPUs share them out.
int threads_of_rank(Communicator& ranks);

// Logs the nodes, ranks, threads and devices.
void log_ranks(Communicator& ranks, const EngineInfo& device);
void log_data(std::string_view purpose, const DataSet& data);
void log_weights(const Learner& learner, const Model& model);

}  // namespace dpsinter::train
