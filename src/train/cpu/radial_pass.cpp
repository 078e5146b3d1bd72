// se_e2_a, se_e2_r and se_atten without attention: T is a sum over single neighbours.
#include "model/radial.h"
#include "train/cpu/block_pass.h"

namespace dpsinter::train {
namespace {

template <typename T>
class RadialPass final : public BlockPass<T> {
 public:
  RadialPass(const LoadedBlock<T>& loaded, std::size_t axes, bool appends_type)
      : BlockPass<T>(loaded, axes, appends_type), components_(axes == 0 ? 1 : 4) {}

 private:
  using BlockPass<T>::block_;
  using BlockPass<T>::edges;

  struct Geometry {
    double inverse_r;
    double inverse_shifted;  // 1 / (r + ε)
    double z_slope;
  };

  void add_row(std::span<const Site> sites) override {
    const auto row = static_cast<std::uint32_t>(this->rows_);
    geometry_.resize(edges.size());
    for (const std::size_t type : this->batch_->types()) {
      CurveSum<T>* sum = this->count_of(type) == 0 ? nullptr : this->sum_of(this->type_, type);
      if (sum == nullptr) continue;
      for (const Edge& edge : this->add_edges(sites, type)) {
        const auto index = static_cast<std::uint32_t>(geometry_.size());
        const Vec3 offset = edge.offset;
        const double r = norm(offset);
        const Dual z = table_variable(block_, r);
        geometry_.push_back({1 / r, 1 / (r + block_.protection), z.slope});
        sum->terms.push_back(
            {z.value, row, {index}, weights(1, scaled(offset, geometry_.back().inverse_shifted))});
      }
    }
    for (const auto& slots : this->inert_slots()) {
      const std::vector<double> share =
          std::visit([&](const auto& family) { return family.share(block_, slots.row, {1.0}); },
                     block_.family);
      const auto count = static_cast<double>(slots.count);
      if (share[0] == 0) continue;
      this->sum_of(slots, share[1] == 0 ? 1 : components_)
          .terms.push_back(
              {0,
               row,
               {},
               weights(count * share[0], scaled({share[1], share[2], share[3]}, count))});
    }
  }

  static std::array<T, 4> weights(double scalar, const Vec3& vector) {
    return {static_cast<T>(scalar), static_cast<T>(vector[0]), static_cast<T>(vector[1]),
            static_cast<T>(vector[2])};
  }

  void collect() override {
    for (const CurveSum<T>* sum : this->moving_sums_) {
      for (const auto& term : sum->terms) {
        Edge& edge = edges[term.source[0]];
        const auto [inverse_r, inverse_shifted, z_slope] = geometry_[term.source[0]];
        const Vec3 by = {term.weight_change[1], term.weight_change[2], term.weight_change[3]};
        const double by_r =
            term.z_change * z_slope - dot(by, edge.offset) * inverse_shifted * inverse_shifted;
        edge.vector = add(scaled(by, inverse_shifted), edge.offset, by_r * inverse_r);
      }
    }
  }

  void displace() override {
    for (CurveSum<T>* sum : this->moving_sums_) {
      for (auto& term : sum->terms) {
        const Edge& edge = edges[term.source[0]];
        const auto [inverse_r, inverse_shifted, z_slope] = geometry_[term.source[0]];
        const double r_change = dot(edge.vector, edge.offset) * inverse_r;
        term.z_change = static_cast<T>(z_slope * r_change);
        term.weight_change = weights(
            0, scaled(add(edge.vector, edge.offset, -r_change * inverse_shifted), inverse_shifted));
      }
    }
  }

  std::size_t components_;
  std::vector<Geometry> geometry_;  // By edge.
};

}  // namespace

template <typename T>
std::unique_ptr<BlockPass<T>> make_radial_pass(const LoadedBlock<T>& loaded, std::size_t axes,
                                               bool appends_type) {
  return std::make_unique<RadialPass<T>>(loaded, axes, appends_type);
}

template std::unique_ptr<BlockPass<float>> make_radial_pass(const LoadedBlock<float>&, std::size_t,
                                                            bool);
template std::unique_ptr<BlockPass<double>> make_radial_pass(const LoadedBlock<double>&,
                                                             std::size_t, bool);

}  // namespace dpsinter::train
