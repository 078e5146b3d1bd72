#include "engine/cuda/grouping_device.h"

namespace dpsinter::cuda {
namespace {

// No kernel's arguments need more.
constexpr std::size_t argument_alignment = 16;

std::size_t aligned_end(std::vector<char>& bytes) {
  bytes.resize((bytes.size() + argument_alignment - 1) / argument_alignment * argument_alignment);
  return bytes.size();
}

void append_bytes(std::vector<char>& bytes, const void* from, std::size_t count) {
  bytes.insert(bytes.end(), static_cast<const char*>(from), static_cast<const char*>(from) + count);
}

}  // namespace

// Every array that a track clears is of whole words, and is one of a Pool's matrices or smaller.
void GroupingDevice::zero(void* memory, std::size_t bytes) {
  if (recording_ == nullptr) return device_.zero(memory, bytes);
  const std::size_t words = bytes / sizeof(Index);
  if (words > no_index) fail("an array of {} bytes is too large for the GPU", bytes);
  cuda::launch(*this, static_cast<Index>(words), Clear{static_cast<Index*>(memory)});
}

void GroupingDevice::launch(std::uint32_t kernel, std::uint32_t blocks, const void* arguments,
                            std::uint32_t count) {
  if (recording_ == nullptr) return device_.launch(kernel, blocks, arguments, count);
  recording_->push_back({kernel, blocks, count});
  append_bytes(recording_->back().arguments, arguments, AllKernels::sizes.at(kernel));
}

void GroupingDevice::multiply(const Product& product) {
  if (recording_ == nullptr) return device_.multiply(product);
  recording_->push_back({.product = product});
}

// Tracks differ where their nets do. The one with the most calls left leads, so that the others
// wait for it where it has a step that they lack.
auto GroupingDevice::group_calls() const -> std::vector<Group> {
  std::vector<std::span<const Call>> rest(tracks_.begin(), tracks_.end());
  std::vector<Group> groups;
  while (!rest.empty()) {
    const std::span<const Call> leader = std::ranges::max(rest, {}, &std::span<const Call>::size);
    if (leader.empty()) break;
    Group& group = groups.emplace_back();
    for (std::span<const Call>& track : rest) {
      if (track.empty() || track.front().kernel != leader.front().kernel) continue;
      group.calls.push_back(&track.front());
      track = track.subspan(1);
    }
  }
  return groups;
}

void GroupingDevice::pack(Group& group, std::vector<char>& bytes) {
  group.arguments = aligned_end(bytes);
  if (group.calls.front()->kernel == matrix_product) {
    for (const Call* call : group.calls) append_bytes(bytes, &call->product.a, sizeof(void*));
    for (const Call* call : group.calls) append_bytes(bytes, &call->product.b, sizeof(void*));
    for (const Call* call : group.calls) append_bytes(bytes, &call->product.c, sizeof(void*));
    return;
  }
  for (const Call* call : group.calls)
    append_bytes(bytes, call->arguments.data(), call->arguments.size());
  group.extents = aligned_end(bytes);
  for (const Call* call : group.calls) {
    const Extent extent{group.blocks, call->count};
    append_bytes(bytes, &extent, sizeof extent);
    group.blocks += call->blocks;
  }
}

void GroupingDevice::start(const Group& group, const char* bytes) {
  const Index kernel = group.calls.front()->kernel;
  if (kernel != matrix_product) {
    return device_.launch_group(kernel, group.blocks, bytes + group.arguments,
                                reinterpret_cast<const Extent*>(bytes + group.extents),
                                static_cast<Index>(group.calls.size()));
  }
  std::vector<Product> products(group.calls.size());
  std::ranges::transform(group.calls, products.begin(), &Call::product);
  device_.multiply_group(products, reinterpret_cast<const void* const*>(bytes + group.arguments));
}

void GroupingDevice::start_tracks() {
  std::vector<Group> groups = group_calls();
  std::vector<char> bytes;
  for (Group& group : groups) pack(group, bytes);
  const char* on_device = arguments_.copy_of(bytes);
  for (const Group& group : groups) start(group, on_device);
}

}  // namespace dpsinter::cuda
