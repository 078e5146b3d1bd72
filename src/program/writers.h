// A program as the bytes of a file. `description` is stored under the key "dpsinter".
#pragma once

#include <optional>

#include "program/program.h"

namespace dpsinter::program {

// With no number of atoms, that axis is free.
std::string write_onnx(const Program& program, std::optional<std::size_t> atoms,
                       const std::string& description);
std::string write_mindir(const Program& program, std::size_t atoms, const std::string& description);

}  // namespace dpsinter::program
