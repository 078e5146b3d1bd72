// The client's side of i-PI's protocol.
#pragma once

#include <vector>

#include "engine/evaluator.h"
#include "ipi/connection.h"

namespace dpsinter::ipi {

// Computes forces on atoms of these types until the server says EXIT. Returns the number of frames.
// A tune::Tuner gets to tune between the steps of dynamics.
std::size_t serve(const Connection& server, Evaluator& evaluator, std::vector<int> types);

}  // namespace dpsinter::ipi
