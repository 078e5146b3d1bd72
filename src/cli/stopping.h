// How a command saves its work and ends when a signal asks it to stop.
#pragma once

namespace dpsinter::cli {

// Whether a signal has asked the program to end. Until the first call there is nothing to save, so
// a signal ends it at once.
bool should_stop();
// For when all work is saved. From here on, a signal that asks or has asked for a stop ends the
// process within seconds, even while it waits for a launcher that has given it up.
void leave_soon_after_a_stop();

}  // namespace dpsinter::cli
