// A packed model is a model in the layouts that the kernels read. All threads share it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/cpu/blocks/encoder.h"
#include "engine/cpu/descriptor.h"
#include "engine/cpu/fitting_net.h"
#include "engine/cpu/novelty_score.h"

namespace dpsinter::cpu {

template <typename T>
class PackedModel {
 public:
  struct PackedBlock {
    std::unique_ptr<Encoder<T>> encoder;
    Descriptor<T> descriptor;
    // The block's descriptor starts at this column of the net's input.
    std::size_t first_column;
  };

  // The packed model refers to what the context refers to.
  explicit PackedModel(const EncoderContext<T>& context);

  // Takes the types of a frame. It packs what they need and is not yet packed, so unused elements
  // cost nothing.
  void prepare(const std::vector<std::size_t>& types, int threads);

  const FittingNet<T>& net_of(std::size_t type) const {
    return *nets_[model.head().net_index[type]];
  }
  // Returns the type's vacuum term, or nothing if that depends on fparam or aparam.
  std::optional<double> vacuum_of(std::size_t type) const { return vacuum_[type]; }
  // Returns null unless the model has a guard that knows the type.
  const NoveltyScore<T>* novelty_of(std::size_t type) const { return novelty_[type].get(); }
  std::size_t net_bytes() const;

  const Model& model;
  const Kernels<T>& kernels;
  std::vector<PackedBlock> blocks;
  // This is the most centres that a pass takes at once.
  std::size_t batch = batch_rows;
  // A row of the net's input holds each block's columns, and then the parameters. Input i of the
  // model's nets is in column column_of[i].
  std::vector<std::size_t> column_of;
  std::size_t descriptor_columns = 0;
  std::size_t columns = 0;
  // This is the index of the block that reaches furthest.
  std::size_t widest_block;
  // This says whether the model also takes its novel atoms, because it is its own original.
  bool takes_all = only_watches(model);

 private:
  // These are the types of the last prepare(), unless that failed.
  std::vector<std::size_t> prepared_;
  // Each element is set once its type has its net, its vacuum term and any novelty score.
  std::vector<std::uint8_t> packed_;
  std::vector<std::optional<FittingNet<T>>> nets_;
  std::vector<std::optional<double>> vacuum_;
  std::vector<std::unique_ptr<NoveltyScore<T>>> novelty_;
};

}  // namespace dpsinter::cpu
