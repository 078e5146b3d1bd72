// The checks that validation is made of. Each fails, naming `what`.
#pragma once

#include <optional>
#include <string_view>

#include "core/error.h"
#include "model/validate.h"

namespace dpsinter {

void require_shape(std::string_view what, const Array& array,
                   const std::vector<std::size_t>& shape);
void require_count(std::string_view what, std::size_t count, std::size_t limit);
void require_positive(std::string_view what, double value);

// A layer with no activation, timestep or skip.
void require_linear(const Layer& layer, std::size_t inputs, std::optional<std::size_t> outputs);
// Only the hidden layers of a `fitting` net may have a factor or be rounded.
void validate_function(const Network& network, std::size_t inputs, std::size_t outputs,
                       bool fitting = false);
void validate_function(const Spline& spline, std::size_t inputs, std::size_t outputs);

void validate_block(const Block& block);
// Its arrays must be valid. Fails unless every table belongs to its embedding.
void validate_tables(const Block& block);

}  // namespace dpsinter
