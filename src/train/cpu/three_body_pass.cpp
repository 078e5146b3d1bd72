// se_e3: a term for each two neighbours.
#include "engine/pair_geometry.h"
#include "train/cpu/block_pass.h"

namespace dpsinter::train {
namespace {

template <typename T>
class ThreeBodyPass final : public BlockPass<T> {
 public:
  explicit ThreeBodyPass(const LoadedBlock<T>& loaded) : BlockPass<T>(loaded, 0, false) {}

 private:
  using BlockPass<T>::block_;
  using BlockPass<T>::edges;

  // The edges to one type of neighbour.
  struct Run {
    std::size_t type;
    std::uint32_t begin;
    std::uint32_t end;
  };

  void add_row(std::span<const Site> sites) override {
    if (edges.empty()) geometry_.clear();
    std::vector<Run> runs;
    for (const std::size_t type : this->batch_->types()) {
      const TypePair& types = block_.pair(this->type_, type);
      if (types.exclusion != Exclusion::none || this->count_of(type) == 0) continue;
      const auto begin = static_cast<std::uint32_t>(edges.size());
      for (const Edge& edge : this->add_edges(sites, type))
        geometry_.emplace_back(block_, types, edge.offset);
      runs.push_back({type, begin, static_cast<std::uint32_t>(edges.size())});
    }
    for (std::size_t a = 0; a < runs.size(); ++a) {
      for (std::size_t b = a; b < runs.size(); ++b) add_terms(runs[a], runs[b]);
    }
  }

  // Within one type, j and k in either order give the same term.
  void add_terms(const Run& first, const Run& second) {
    CurveSum<T>* sum = this->sum_of(first.type, second.type);
    const bool same = first.type == second.type;
    for (std::uint32_t j = first.begin; j < first.end && sum != nullptr; ++j) {
      for (std::uint32_t k = same ? j : second.begin; k < second.end; ++k) {
        sum->terms.push_back({dot(geometry_[j].vector(), geometry_[k].vector()),
                              static_cast<std::uint32_t>(this->rows_),
                              {j, k},
                              {same && k != j ? T{2} : T{1}}});
      }
    }
  }

  void collect() override {
    vectors_.assign(edges.size(), {});
    for (const CurveSum<T>* sum : this->moving_sums_) {
      for (const auto& term : sum->terms) {
        const auto [j, k] = term.source;
        vectors_[j] = add(vectors_[j], geometry_[k].vector(), term.z_change);
        vectors_[k] = add(vectors_[k], geometry_[j].vector(), term.z_change);
      }
    }
    for (std::size_t j = 0; j < edges.size(); ++j) {
      const auto [x, y, z] = vectors_[j];
      edges[j].vector = geometry_[j].backward({{0, x, y, z}});
    }
  }

  void displace() override {
    for (std::size_t j = 0; j < edges.size(); ++j) {
      const EnvironmentRow row = geometry_[j].change(edges[j].vector).row;
      vectors_[j] = {row[1], row[2], row[3]};
    }
    for (CurveSum<T>* sum : this->moving_sums_) {
      for (auto& term : sum->terms) {
        const auto [j, k] = term.source;
        term.z_change = static_cast<T>(dot(vectors_[j], geometry_[k].vector()) +
                                       dot(vectors_[k], geometry_[j].vector()));
        term.weight_change = {};
      }
    }
  }

  // By edge.
  std::vector<PairGeometry> geometry_;
  std::vector<Vec3> vectors_;  // The gradient by the row's vector part, or its change.
};

}  // namespace

template <typename T>
std::unique_ptr<BlockPass<T>> make_three_body_pass(const LoadedBlock<T>& loaded) {
  return std::make_unique<ThreeBodyPass<T>>(loaded);
}

template std::unique_ptr<BlockPass<float>> make_three_body_pass(const LoadedBlock<float>&);
template std::unique_ptr<BlockPass<double>> make_three_body_pass(const LoadedBlock<double>&);

}  // namespace dpsinter::train
