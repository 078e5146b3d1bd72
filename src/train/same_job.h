// Ranks average their gradients, which makes sense only if they were all given the same job.
#pragma once

#include "train/trainer.h"

namespace dpsinter::train {

// A checksum of the file of a model, which goes by any name that find_model() knows.
std::string model_checksum(const std::string& name);

// A checksum of the frames, their labels, and all else that training reads with them.
std::string data_checksum(const Data& data);

// Every rank calls it, and all fail if any differs from the first in its input, start, recipe or
// data. `data` is the result of data_checksum().
void require_same_job(const Job& job, const std::string& data, Communicator& ranks);

}  // namespace dpsinter::train
