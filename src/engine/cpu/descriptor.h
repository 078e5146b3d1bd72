// What the CPU engine asks of each kind of descriptor block.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/cpu/kernels.h"
#include "engine/cpu/site_sums.h"

namespace dpsinter::cpu {

// One thread's passes over batches of centres that have one type.
template <typename T>
class DescriptorPass {
 public:
  virtual ~DescriptorPass() = default;

  virtual void begin(std::size_t type) = 0;
  // Takes the neighbours within the model's largest cutoff. Returns whether any were dropped.
  virtual bool add_centre(std::span<const Site> sites, std::uint32_t centre,
                          std::span<const Neighbor> neighbors) = 0;
  // May write a vector's worth past its own columns, so blocks run from left to right.
  virtual void forward(Rows<T> descriptor) = 0;
  virtual void backward(Rows<T> by_descriptor, std::span<const Site> sites, SiteSums& sums) = 0;
};

// The part that threads share.
template <typename T>
class Descriptor {
 public:
  virtual ~Descriptor() = default;

  // The column that holds each of the block's outputs. Equal outputs may share one.
  virtual std::vector<std::size_t> columns() const = 0;
  // Builds whatever these types need and is not yet built, so unused elements cost nothing.
  virtual void prepare(const std::vector<std::size_t>& types, int threads) = 0;
  virtual std::unique_ptr<DescriptorPass<T>> make_pass() const = 0;
  // The most centres that a pass takes at once.
  virtual std::size_t batch() const { return batch_rows; }
};

template <typename T>
struct DescriptorContext {
  const Kernels<T>& kernels;
  const Model& model;
  bool tables;
};

}  // namespace dpsinter::cpu
