#include "cli/ranks.h"

#include <chrono>
#include <thread>

#include "cli/common.h"
#include "cli/stopping.h"
#include "core/error.h"
#include "core/log.h"

namespace dpsinter::cli {

std::unique_ptr<train::Communicator> join_or_report() {
  try {
    return train::join_ranks();
  } catch (const Error& error) {
    log_message(LogLevel::error, error.what());
    // A launcher can drop the output of a rank that ends at once.
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    throw Reported();
  }
}

// The message must be out before any rank ends, since a launcher then kills the others.
void run_on(train::Communicator& ranks, const std::function<void()>& work) {
  try {
    work();
    leave_soon_after_a_stop();
  } catch (const std::exception& error) {
    leave_soon_after_a_stop();
    if (ranks.size() == 1) throw;
    if (ranks.rank() == 0 || !ranks.failed_together()) log_message(LogLevel::error, error.what());
    if (!ranks.failed_together()) ranks.abandon();
    throw Reported();
  }
}

}  // namespace dpsinter::cli
