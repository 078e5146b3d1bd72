// Files of other programs, such as CIF and OUTCAR, which ASE reads in a process of its own.
#pragma once

#include <string>

#include "core/error.h"
#include "systems/frame.h"
#include "systems/io/reading.h"

namespace dpsinter {

// No Python has ASE, or ASE does not know the format. The message says which, and how to go on.
class AseDeclines : public Error {
 public:
  using Error::Error;
};

// ASE also unpacks a compressed file of one of our own formats, which our parser then reads.
System read_through_ase(const std::string& path, Reading& reading);

}  // namespace dpsinter
