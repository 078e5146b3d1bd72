// Runs a program with every result rounded to its type, which CPU runtimes need not do for float16.
// Sums inside a product are rounded once, at the end, as in an accelerator's matrix unit.
#pragma once

#include <functional>

#include "engine/evaluator.h"
#include "program/program.h"
#include "program/slots.h"

namespace dpsinter::program {

// Sees each result as it is made.
using Observer = std::function<void(std::size_t node, std::span<const double> values)>;

// The frame must fit the model. After an overflow the result is not finite.
Result interpret(const Program& program, const SlotLayout& layout, const Frame& frame,
                 const Observer& observer = {});

}  // namespace dpsinter::program
