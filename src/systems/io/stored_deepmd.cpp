#include "systems/io/stored_deepmd.h"

#include <algorithm>

namespace dpsinter {
namespace {

// The store is opened for each read, since a run can have more systems than it may have open files.
class StoredDeepmd final : public StoredSystem {
 public:
  explicit StoredDeepmd(StoreOpener open) : open_(std::move(open)) {
    const std::unique_ptr<DataStore> store = open_();
    layout_ = read_layout(*store);
    for (const DeepmdSet& set : layout_.sets) {
      const SetSize size = measure_set(*store, layout_, set);
      starts_.push_back(starts_.back() + size.frames);
      seeks_ = seeks_ && size.seeks;
    }
    root_ = store->path_of("");
    if (size() == 0) fail_without_frames(*store, layout_);
    if (size() > system_limits::frames)
      fail("{}: the frames are past the limit of {}", store->name(), system_limits::frames);
  }

  std::size_t size() const override { return starts_.back(); }
  bool seeks() const override { return seeks_; }

  std::vector<std::size_t> set_sizes() const override {
    std::vector<std::size_t> sizes;
    for (std::size_t set = 0; set < layout_.sets.size(); ++set) sizes.push_back(size_of(set));
    return sizes;
  }

  StoredFrames read(std::size_t first, std::size_t count,
                    std::span<const ExtraArray> extras) const override {
    const std::size_t set = set_of(first);
    const ValueRange frames{first - starts_[set], std::min(count, starts_[set + 1] - first)};
    StoredFrames found =
        read_set(*open_(), layout_, layout_.sets[set], size_of(set), frames, extras);
    for (std::size_t i = 0; i < frames.count && size() > 1; ++i)
      found.system.frame_numbers.push_back(first + i);
    return found;
  }

  std::string describe(std::size_t frame, std::string_view array) const override {
    const std::size_t set = set_of(frame);
    return fmt::format("{}{}: frame {}", root_, layout_.sets[set].entry(array),
                       frame - starts_[set]);
  }

 private:
  std::size_t size_of(std::size_t set) const { return starts_[set + 1] - starts_[set]; }
  std::size_t set_of(std::size_t frame) const {
    return std::ranges::upper_bound(starts_, frame) - starts_.begin() - 1;
  }

  StoreOpener open_;
  DeepmdLayout layout_;
  std::string root_;
  std::vector<std::size_t> starts_ = {0};  // These are the sets' first frames, and then the end.
  bool seeks_ = true;
};

}  // namespace

std::unique_ptr<StoredSystem> open_deepmd(StoreOpener open) {
  return std::make_unique<StoredDeepmd>(std::move(open));
}

}  // namespace dpsinter
