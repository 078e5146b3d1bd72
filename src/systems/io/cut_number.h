// A killed job or a full disk can end a text file inside its last number. What is left of that
// number still reads as a number, so no parser notices.
#pragma once

#include <cstdio>

namespace dpsinter {

// Fails if the file has no final line break and its last number has fewer digits than all the
// numbers that were written like it. It moves the stream's position.
void require_whole_last_number(std::FILE* stream);

}  // namespace dpsinter
