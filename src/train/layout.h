// Where each of a model's weights lies in one flat vector.
#pragma once

#include <map>

#include "train/learner.h"

namespace dpsinter::train {

// The descriptors' arrays come first. Type embeddings that start out equal are one parameter, as
// they are in DeePMD-kit.
class Layout {
 public:
  struct Entry {
    std::string name;
    Array* array;
    std::size_t offset;
    bool trains;
    bool tied;  // To an earlier entry.
  };

  // Refers to the model's arrays.
  Layout(Model& model, const LearnerOptions& options);

  const std::vector<Entry>& entries() const { return entries_; }
  // Fails unless that array trains.
  const Entry& named(const std::string& name) const;
  // Its offset, likewise, and only if it has `size` values.
  std::size_t place_for(const std::string& name, std::size_t size) const;
  std::vector<std::string> names() const;  // As Learner::names().
  // The starts and sizes of the stretches that train.
  const std::vector<std::pair<std::size_t, std::size_t>>& runs() const { return runs_; }
  std::size_t offset(const Array& array) const { return entries_[index_.at(&array)].offset; }
  bool trains(const Array& array) const {
    return !array.empty() && entries_[index_.at(&array)].trains;
  }
  bool block_trains(std::size_t block) const;

  // A copy of the model, with the arrays that train taken from the flat vector.
  template <typename T>
  Model with_weights(Model model, const T* weights) const {
    auto entry = entries_.begin();
    for_each_array(model, [&](const std::string& name, Role, Array& array) {
      if (entry == entries_.end() || entry->name != name) return;
      if (entry->trains) std::copy_n(weights + entry->offset, array.size(), array.values.begin());
      ++entry;
    });
    return model;
  }

  std::size_t size() const { return size_; }
  std::size_t descriptor_size() const { return descriptor_size_; }

 private:
  void add(const std::string& name, Array& array, bool trains);

  std::vector<Entry> entries_;
  std::map<const Array*, std::size_t> index_;
  std::vector<std::pair<std::size_t, std::size_t>> runs_;
  std::size_t size_ = 0;
  std::size_t descriptor_size_ = 0;
};

}  // namespace dpsinter::train
