// se_e2_a, se_e2_r and se_atten without attention: radial sums into T, and from T the descriptor.
#include "engine/cpu/families.h"
#include "engine/cpu/moments.h"
#include "engine/cpu/radial_sum.h"

namespace dpsinter::cpu {
namespace {

template <typename T>
class RadialPass final : public DescriptorPass<T> {
 public:
  explicit RadialPass(const MomentDescriptor<T>& shared)
      : shared_(shared), pairs_(shared.block.ntypes) {}

  void begin(std::size_t type) override {
    type_ = type;
    rows_ = 0;
    neighbor_types_.clear();
    for (const std::size_t neighbor : shared_.functions.types()) {
      if (shared_.functions.find(type, neighbor) == nullptr) continue;
      neighbor_types_.push_back(neighbor);
      pairs_[neighbor].list.clear();
    }
  }

  bool add_centre(std::span<const Site> sites, std::uint32_t centre,
                  std::span<const Neighbor> neighbors) override {
    const bool dropped =
        shared_.start(sites, centre, neighbors, selection_, moments(t_).from_row(4 * rows_++));
    for (const std::size_t type : neighbor_types_)
      pairs_[type].list.add_centre(sites, centre, selection_.of_type(type));
    return dropped;
  }

  void forward(Rows<T> descriptor) override {
    const Rows<T> t = moments(t_);
    for (const std::size_t type : neighbor_types_) sum(type).forward(pairs_[type], rows_, t, work_);
    for (std::size_t row = 0; row < rows_; ++row)
      shared_.forward(type_, t.from_row(4 * row), descriptor[row]);
  }

  void backward(Rows<T> by_descriptor, std::span<const Site> sites, SiteSums& sums) override {
    const Rows<T> t = moments(t_);
    const Rows<T> by_t = moments(by_t_);
    for (std::size_t row = 0; row < rows_; ++row)
      shared_.backward(t.from_row(4 * row), by_descriptor[row], by_t.from_row(4 * row));
    for (const std::size_t type : neighbor_types_) {
      sum(type).backward(pairs_[type], rows_, by_t, work_);
      pairs_[type].list.scatter(sites, sums);
    }
  }

 private:
  RadialSum<T> sum(std::size_t neighbor) const {
    return {shared_.kernels, shared_.block, *shared_.functions.find(type_, neighbor)};
  }
  Rows<T> moments(Buffer<T>& buffer) const {
    return rows_in(buffer, 4 * batch_rows, shared_.block.channels);
  }

  const MomentDescriptor<T>& shared_;
  std::size_t type_ = 0;
  std::size_t rows_ = 0;
  std::vector<std::size_t> neighbor_types_;
  NeighborSelection selection_;
  std::vector<typename RadialSum<T>::Pairs> pairs_;  // By neighbour type.
  typename RadialSum<T>::Work work_;
  Buffer<T> t_;
  Buffer<T> by_t_;
};

template <typename T>
class RadialDescriptor final : public MomentDescriptor<T> {
 public:
  using MomentDescriptor<T>::MomentDescriptor;

  std::unique_ptr<DescriptorPass<T>> make_pass() const override {
    return std::make_unique<RadialPass<T>>(*this);
  }
};

}  // namespace

template <typename T>
std::unique_ptr<Descriptor<T>> make_radial(const Block& block, const DescriptorContext<T>& context,
                                           std::size_t axes, bool appends_type) {
  return std::make_unique<RadialDescriptor<T>>(block, context, axes, appends_type);
}

template std::unique_ptr<Descriptor<float>> make_radial(const Block&,
                                                        const DescriptorContext<float>&,
                                                        std::size_t, bool);
template std::unique_ptr<Descriptor<double>> make_radial(const Block&,
                                                         const DescriptorContext<double>&,
                                                         std::size_t, bool);

}  // namespace dpsinter::cpu
