#include "train/communicator.h"

#include <algorithm>

#include "core/error.h"

namespace dpsinter::train {

std::vector<std::string> Communicator::gather(const std::string& text) {
  std::vector<std::string> texts(size(), text);
  for (int root = 0; root < size(); ++root) broadcast(texts[root], root);
  return texts;
}

void Communicator::together(const std::function<void()>& work) {
  if (size() == 1) return work();
  std::string message;
  try {
    work();
  } catch (const std::bad_alloc&) {
    message = "out of memory";
  } catch (const std::exception& error) {
    message = error.what();
  }
  std::vector<float> failed(size());
  failed[rank()] = message.empty() ? 0 : 1;
  sum(failed);
  const auto first = static_cast<int>(std::ranges::find(failed, 1.0F) - failed.begin());
  if (first == size()) return;
  broadcast(message, first);
  failed_together_ = true;
  fail("{}{}", first == 0 ? "" : fmt::format("rank {}: ", first), message);
}

}  // namespace dpsinter::train
