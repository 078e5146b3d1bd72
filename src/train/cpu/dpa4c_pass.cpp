// DPA-4C in the trainer. T is the descriptor itself, and the engine's sums do all four passes.
#include "train/cpu/block_pass.h"

namespace dpsinter::train {
namespace {

template <typename T>
class Dpa4cPass final : public BlockPass<T> {
 public:
  explicit Dpa4cPass(const LoadedBlock<T>& loaded)
      : BlockPass<T>(loaded, 0, false), shells_(*loaded.dpa4c) {}

 private:
  using BlockPass<T>::edges;
  using BlockPass<T>::t_;

  void add_row(std::span<const Site> sites) override {
    sources_.resize(edges.size());
    for (const std::size_t type : this->batch_->types()) {
      if (!this->block_.sees(this->type_, type)) continue;
      std::size_t next = this->batch_->of_type(type).starts[this->rows_];
      this->add_edges(sites, type);
      while (sources_.size() < edges.size()) sources_.emplace_back(type, next++);
    }
  }

  void forward_to_moments() override {
    shells_.forward(this->type_, *this->batch_, t_.value.view());
  }
  void backward_from_moments() override { shells_.backward(t_.by.view()); }
  void tangent_to_moments() override { shells_.tangent(t_.tangent.view()); }
  void gradient_from_moments(Gradient<T>& gradient) override {
    shells_.add_gradient(t_.by.view(), t_.by_tangent.view(), gradient.dpa4c);
  }

  void collect() override {
    for (std::size_t j = 0; j < edges.size(); ++j) {
      const T* vector = shells_.vector_of(sources_[j].first, sources_[j].second);
      for (std::size_t a = 0; a < 3; ++a) edges[j].vector[a] = vector[a * shells_.axis_step()];
    }
  }

  void displace() override {
    for (std::size_t j = 0; j < edges.size(); ++j) {
      T* vector = shells_.vector_of(sources_[j].first, sources_[j].second);
      for (std::size_t a = 0; a < 3; ++a)
        vector[a * shells_.axis_step()] = static_cast<T>(edges[j].vector[a]);
    }
  }

  cpu::Dpa4cSums<T> shells_;
  // Each edge has its type of neighbour, and its index in that type's list.
  std::vector<std::pair<std::uint32_t, std::uint32_t>> sources_;
};

}  // namespace

template <typename T>
std::unique_ptr<BlockPass<T>> make_dpa4c_pass(const LoadedBlock<T>& loaded) {
  return std::make_unique<Dpa4cPass<T>>(loaded);
}

template std::unique_ptr<BlockPass<float>> make_dpa4c_pass(const LoadedBlock<float>&);
template std::unique_ptr<BlockPass<double>> make_dpa4c_pass(const LoadedBlock<double>&);

}  // namespace dpsinter::train
