// Running a command on the ranks of an MPI launcher.
#pragma once

#include "train/communicator.h"

namespace dpsinter::cli {

// As train::join_ranks(), but it logs a failure in time for the launcher to show it.
std::unique_ptr<train::Communicator> join_or_report();

// A failure of `work` on any rank ends all of them, with one message.
void run_on(train::Communicator& ranks, const std::function<void()>& work);

}  // namespace dpsinter::cli
