// The systems to train or validate on, and the order in which their frames come.
#pragma once

#include "train/batch.h"
#include "train/data_files.h"
#include "train/settings.h"

namespace dpsinter::train {

struct DataSet {
  std::vector<System> systems;
  std::vector<std::size_t> batch_sizes;  // For one rank.
  std::vector<double> probabilities;
  bool mixed = false;            // Whether each frame of a batch is from a system drawn for it.
  std::vector<DataFiles> files;  // Of each system. Empty if the systems were not read from files.
  std::size_t epoch = 0;         // The steps in which every system is expected to be seen whole.

  const DataFiles& files_of(std::size_t system) const;
  // How often a frame comes in one pass over its system.
  std::size_t copies(std::size_t system, std::size_t frame) const;
  Example example(std::size_t system, std::size_t frame) const;
  // The frames of one pass over a system, in order, each as often as it comes.
  std::vector<std::size_t> pass(std::size_t system) const;
  // Up to `count` frames that are evenly spaced along that pass.
  void add_sample(std::size_t system, std::size_t count, Batch& sample) const;
};

// Reads the systems, with their own types. `settings` is the training or the validation data of
// `input`.
DataSet read_data_set(const DataSettings& settings, const Settings& input, std::size_t ranks);

// Up to `count` evenly spaced frames of a system.
void add_sample(const System& system, std::size_t count, Batch& sample);

// How far a sampler has come.
struct Position {
  std::uint64_t draws = 0;
  std::vector<std::uint64_t> frames;  // Taken from each system.

  bool operator==(const Position&) const = default;
};

// Each batch is from a system drawn by its probability, and each system gives all its frames, in
// a new order, before it repeats one.
class Sampler {
 public:
  // Refers to `data`.
  Sampler(const DataSet& data, std::uint64_t seed, Position position);

  // One rank's share of a batch that is `ranks` times the size.
  Batch next(std::size_t rank = 0, std::size_t ranks = 1);
  const Position& position() const { return position_; }

 private:
  struct Order {
    std::optional<std::uint64_t> epoch;
    std::vector<std::size_t> frames;
  };

  std::size_t draw_system();
  Example take(std::size_t system);

  const DataSet* data_;
  std::uint64_t seed_;
  Position position_;
  std::vector<double> cumulative_;
  std::vector<Order> orders_;
};

}  // namespace dpsinter::train
