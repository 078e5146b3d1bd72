#include "train/layout.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "engine/cpu/kernels.h"

namespace dpsinter::train {
namespace {

bool in_block(const std::string& name, std::size_t block) {
  return name.starts_with(fmt::format("descriptor.{}.", block));
}

}  // namespace

bool is_tabulated(const Block& block) {
  const auto spline = [](const Embedding& one) { return std::holds_alternative<Spline>(one); };
  return std::ranges::any_of(block.embeddings, spline) || has_tables(block) ||
         !block.types.gate_table.empty() || !block.projection.empty();
}

Layout::Layout(Model& model, const LearnerOptions& options) {
  std::vector<std::size_t> tabulated;
  for (std::size_t block = 0; block < model.blocks.size(); ++block) {
    if (is_tabulated(model.blocks[block])) tabulated.push_back(block);
  }
  for_each_array(model, [&](const std::string& name, Role role, Array& array) {
    const bool last_bias = name.starts_with("fitting.") && name.ends_with(".bias");
    if (role != Role::weight && role != Role::vector && !last_bias) return;
    const auto holds = [&](std::size_t block) { return in_block(name, block); };
    add(name, array, options.trains(name) && std::ranges::none_of(tabulated, holds));
    if (name.starts_with("descriptor.")) descriptor_size_ = size_;
  });
  for (const Entry& entry : entries_) {
    if (!entry.trains || entry.tied) continue;
    if (runs_.empty() || runs_.back().first + runs_.back().second != entry.offset)
      runs_.emplace_back(entry.offset, 0);
    runs_.back().second += cpu::round_up(entry.array->size(), cpu::max_lanes);
  }
}

void Layout::add(const std::string& name, Array& array, bool trains) {
  Entry entry{name, &array, size_, trains, false};
  for (std::size_t i = 0; i < entries_.size() && name.ends_with(".types"); ++i) {
    const Entry& earlier = entries_[i];
    if (!earlier.name.ends_with(".types") || earlier.array->values != array.values) continue;
    entry = {name, &array, earlier.offset, earlier.trains && trains, true};
    entries_[i].trains = entry.trains;
  }
  if (!entry.tied) size_ += cpu::round_up(array.size(), cpu::max_lanes);
  index_[&array] = entries_.size();
  entries_.push_back(std::move(entry));
}

const Layout::Entry& Layout::named(const std::string& name) const {
  const auto found = std::ranges::find(entries_, name, &Entry::name);
  if (found == entries_.end() || !found->trains) fail("no array {} is being trained", quote(name));
  return *found;
}

std::size_t Layout::place_for(const std::string& name, std::size_t size) const {
  const Entry& entry = named(name);
  if (size != entry.array->size())
    fail("{} has {} values, but {} are given", name, entry.array->size(), size);
  return entry.offset;
}

std::vector<std::string> Layout::names() const {
  std::vector<std::string> found;
  for (const Entry& entry : entries_) {
    if (entry.trains && !entry.tied) found.push_back(entry.name);
  }
  return found;
}

bool Layout::block_trains(std::size_t block) const {
  return std::ranges::any_of(
      entries_, [&](const Entry& entry) { return entry.trains && in_block(entry.name, block); });
}

}  // namespace dpsinter::train
