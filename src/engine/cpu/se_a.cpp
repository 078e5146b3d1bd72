// se_e2_a on the CPU: radial sums into T, and from T the descriptor.
#include "engine/cpu/se_a.h"

#include <algorithm>
#include <optional>

#include "core/progress.h"
#include "core/threads.h"
#include "engine/cpu/radial_sum.h"
#include "model/radial.h"
#include "systems/neighbor_selection.h"
#include "tables/radial_table.h"

namespace dpsinter::cpu {
namespace {

template <typename T>
class SeADescriptor final : public Descriptor<T> {
 public:
  SeADescriptor(const SeABlock& block, const DescriptorContext<T>& context)
      : block_(block),
        context_(context),
        embeddings_(block.embeddings.size()),
        sums_(block.pairs.size()),
        vacuum_(block.ntypes()),
        erased_(block.ntypes()) {}

  std::vector<std::size_t> columns() const override {
    std::vector<std::size_t> columns;
    for (std::size_t m = 0; m < block_.channels; ++m) {
      for (std::size_t a = 0; a < block_.axis_neuron; ++a) {
        columns.push_back(axis_start(std::min(m, a), block_.channels) + std::max(m, a));
      }
    }
    return columns;
  }

  void prepare(const std::vector<std::size_t>& types, int threads) override {
    std::vector<std::size_t> missing;
    for (const std::size_t centre : types) {
      if (vacuum_[centre].empty()) make_vacuum(centre);
      for (const std::size_t neighbor : types) {
        const std::size_t index = centre * block_.ntypes() + neighbor;
        const std::optional<std::size_t>& embedding = block_.pairs[index].embedding;
        if (!block_.pairs[index].interacts() || sums_[index]) continue;
        if (!embeddings_[*embedding]) {
          embeddings_[*embedding].emplace(context_.kernels, block_.embeddings[*embedding]);
        }
        missing.push_back(index);
      }
    }
    if (missing.empty()) return;
    Progress progress("building tables", missing.size());
    parallel_for(missing.size(), threads, [&](std::size_t i) {
      sums_[missing[i]] = make_sum(block_.pairs[missing[i]]);
      progress.advance();
    });
  }

  std::unique_ptr<DescriptorPass<T>> make_pass() const override {
    return std::make_unique<Pass>(*this);
  }

 private:
  class Pass;

  struct Erased {
    std::size_t type;
    Buffer<T> empty_slot;
  };

  // T₀ of an atom with no neighbours. Types that are absent still have their empty slots.
  void make_vacuum(std::size_t centre) {
    std::vector<double> total(block_.channels);
    for (std::size_t neighbor = 0; neighbor < block_.ntypes(); ++neighbor) {
      const TypePair& pair = block_.pair(centre, neighbor);
      if (!pair.embedding) continue;
      const RadialFunction function(block_, pair);
      if (pair.exclusion == Exclusion::erased) {
        erased_[centre].push_back({neighbor, padded_row<T>(total.size(), [&](std::size_t m) {
                                     return function.empty_slot()[m];
                                   })});
      }
      for (std::size_t m = 0; m < total.size(); ++m) {
        total[m] += static_cast<double>(block_.sel[neighbor]) * function.empty_slot()[m];
      }
    }
    vacuum_[centre] = padded_row<T>(total.size(), [&](std::size_t m) { return total[m]; });
  }

  std::unique_ptr<RadialSum<T>> make_sum(const TypePair& pair) const {
    std::optional<Spline> built;
    if (context_.tables && !pair.table) {
      built = make_table(context_.model, block_, pair,
                         {.precision = sizeof(T) == 4 ? DType::float32 : DType::float64});
    }
    const std::optional<Spline>& table = context_.tables && pair.table ? pair.table : built;
    return std::make_unique<RadialSum<T>>(context_.kernels, block_, pair,
                                          *embeddings_[*pair.embedding], table ? &*table : nullptr);
  }

  const SeABlock& block_;
  DescriptorContext<T> context_;
  std::vector<std::optional<PackedEmbedding<T>>> embeddings_;
  std::vector<std::unique_ptr<RadialSum<T>>> sums_;  // Null for pairs excluded or not yet met.
  std::vector<Buffer<T>> vacuum_;
  std::vector<std::vector<Erased>> erased_;  // By centre type.
};

template <typename T>
class SeADescriptor<T>::Pass final : public DescriptorPass<T> {
 public:
  explicit Pass(const SeADescriptor& shared)
      : shared_(shared),
        block_(shared.block_),
        kernels_(shared.context_.kernels),
        pairs_(block_.ntypes()) {}

  void begin(std::size_t type) override {
    type_ = type;
    rows_ = 0;
    neighbor_types_.clear();
    erased_counts_.clear();
    for (std::size_t neighbor = 0; neighbor < block_.ntypes(); ++neighbor) {
      if (sum(neighbor) == nullptr) continue;
      neighbor_types_.push_back(neighbor);
      pairs_[neighbor].list.clear();
    }
  }

  bool add_centre(std::span<const Site> sites, std::uint32_t centre,
                  std::span<const Neighbor> neighbors) override {
    const bool dropped = selection_.select(sites, centre, neighbors, block_.rcut, block_.sel);
    for (const std::size_t type : neighbor_types_) {
      pairs_[type].list.add_centre(sites, centre, selection_.of_type(type));
    }
    for (const Erased& erased : shared_.erased_[type_]) {
      erased_counts_.push_back(static_cast<T>(selection_.of_type(erased.type).size()));
    }
    ++rows_;
    return dropped;
  }

  void forward(Rows<T> descriptor) override {
    const Rows<T> t = rows_in(t_, 4 * rows_, block_.channels);
    for (std::size_t row = 0, next = 0; row < rows_; ++row) {
      std::copy_n(shared_.vacuum_[type_].data(), t.stride, t[4 * row]);
      for (const Erased& erased : shared_.erased_[type_]) {
        kernels_.blend(1, t[4 * row], -erased_counts_[next++], erased.empty_slot.data(),
                       block_.channels, t[4 * row]);
      }
      std::fill_n(t[4 * row + 1], 3 * t.stride, T{0});
    }
    for (const std::size_t type : neighbor_types_)
      sum(type)->forward(pairs_[type], rows_, t, work_);
    for (std::size_t row = 0; row < rows_; ++row) {
      kernels_.describe(t.from_row(4 * row), block_.channels, block_.axis_neuron, descriptor[row]);
    }
  }

  void backward(Rows<T> by_descriptor, std::span<const Site> sites, SiteSums& sums) override {
    const Rows<T> t = rows_in(t_, 4 * rows_, block_.channels);
    const Rows<T> by_t = rows_in(by_t_, 4 * rows_, block_.channels);
    for (std::size_t row = 0; row < rows_; ++row) {
      kernels_.describe_back(t.from_row(4 * row), by_descriptor[row], block_.channels,
                             block_.axis_neuron, by_t.from_row(4 * row));
    }
    for (const std::size_t type : neighbor_types_) {
      sum(type)->backward(pairs_[type], rows_, by_t, work_);
      pairs_[type].list.scatter(sites, sums);
    }
  }

 private:
  const RadialSum<T>* sum(std::size_t neighbor) const {
    return shared_.sums_[type_ * block_.ntypes() + neighbor].get();
  }

  const SeADescriptor& shared_;
  const SeABlock& block_;
  const Kernels<T>& kernels_;
  std::size_t type_ = 0;
  std::size_t rows_ = 0;
  std::vector<std::size_t> neighbor_types_;
  std::vector<T> erased_counts_;  // [row][erased type]
  NeighborSelection selection_;
  std::vector<typename RadialSum<T>::Pairs> pairs_;  // By neighbour type.
  typename RadialSum<T>::Work work_;
  Buffer<T> t_;
  Buffer<T> by_t_;
};

}  // namespace

template <typename T>
std::unique_ptr<Descriptor<T>> make_descriptor(const SeABlock& block,
                                               const DescriptorContext<T>& context) {
  return std::make_unique<SeADescriptor<T>>(block, context);
}

template std::unique_ptr<Descriptor<float>> make_descriptor(const SeABlock&,
                                                            const DescriptorContext<float>&);
template std::unique_ptr<Descriptor<double>> make_descriptor(const SeABlock&,
                                                             const DescriptorContext<double>&);

}  // namespace dpsinter::cpu
