// All that the device keeps of a model between steps.
#pragma once

#include "engine/cuda/curves.h"
#include "engine/cuda/weights.h"
#include "model/model.h"

namespace dpsinter::cuda {

struct LoadOptions {
  enum class TableUse { none, stored, built };

  TableUse tables = TableUse::built;
  int threads = 1;              // For building tables.
  std::vector<bool> trains;     // By block, for a learner. Empty for an engine.
  std::size_t chunk_bytes = 0;  // As in Placement.
};

// It refers to the device and the model.
template <typename T>
class LoadedModel {
 public:
  // Sets of slots, each of one type of neighbour or of all.
  struct Groups {
    const Select::Group* groups = nullptr;
    Index count = 0;
  };

  LoadedModel(Device& own_device, const Model& own_model, LoadOptions own_options);

  // Readies it for atoms of these types, in rising order, as well as of those before.
  void meet(std::span<const std::size_t> types);
  void forget_types() { types_.clear(); }

  const Curves<T>& curves(std::size_t block, std::size_t centre);
  // Those of the number of blocks are for `max_neighbors`.
  Groups groups(std::size_t block) const { return groups_[block]; }
  // Without its sums and slots.
  PairPotential pair_potential(const ShortRange& table, std::size_t centre);
  bool learns() const { return !options.trains.empty(); }
  bool trains(std::size_t block) const { return learns() && options.trains[block]; }

  Device& device;
  const Model& model;
  const LoadOptions options;
  Weights<T> weights;
  bool rounds = true;  // Whether layers round their outputs where the model says so.

 private:
  void add_tables(std::size_t block, std::span<const std::size_t> types);

  std::vector<std::size_t> types_;
  std::vector<std::vector<std::optional<Spline>>> splines_;  // [block][pair]
  std::vector<std::vector<bool>> tried_;
  std::map<std::pair<std::size_t, std::size_t>, Curves<T>> curves_;
  std::vector<Groups> groups_;
  Pool pool_;
  Buffer hidden_buffer_;
  const Index* hidden_ = nullptr;  // [type][type]
};

}  // namespace dpsinter::cuda
