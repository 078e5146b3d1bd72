// Taking settings, arrays and networks out of a Document.
#pragma once

#include <vector>

#include "formats/dpmodel/document.h"

namespace dpsinter::dpmodel {

// Null for a key that is absent.
const Json& member(const Json& object, const char* key);
bool is_set(const Json& value);
void require_version(const Json& object, std::string_view what, std::size_t newest);
// The pairs that a list names, in either order: [centre][neighbour].
std::vector<bool> pair_mask(const Json& list, std::size_t ntypes);

// It keeps the values that are read, together, in proportion to the file's size.
class Source {
 public:
  explicit Source(const Document& document)
      : document_(document), values_left_((1U << 23) + 4 * document.file_bytes) {}

  Array array(const Json& reference);
  Array flat(const Json& reference);  // Empty for null.
  Layer layer(const Json& item);
  Network network(const Json& source);

 private:
  const Document& document_;
  std::size_t values_left_;
};

}  // namespace dpsinter::dpmodel
