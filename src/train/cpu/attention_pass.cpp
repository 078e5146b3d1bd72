// se_atten with attention layers. The sums give each slot's G. The layers keep too much to hold it
// for every atom, so each pass runs them again.
#include "engine/pair_geometry.h"
#include "train/cpu/attention_stack.h"

namespace dpsinter::train {
namespace {

template <typename T>
class AttentionPass final : public BlockPass<T> {
 public:
  AttentionPass(const LoadedBlock<T>& loaded, const SeAtten& family)
      : BlockPass<T>(loaded, family.axis_neuron, family.appends_type),
        family_(family),
        still_(loaded, family),
        moving_(loaded, family) {}

 private:
  using BlockPass<T>::block_;
  using BlockPass<T>::edges;
  using BlockPass<T>::t_;

  // Its neighbours have the first of its slots.
  struct Atom {
    std::size_t first_edge;
    std::size_t neighbors;
    std::size_t first_slot;
    std::size_t slots;
  };

  Signal<T>& summed() override { return embedded_; }
  std::size_t summed_rows() const override { return environment_.size(); }

  void add_slot(CurveSum<T>& sum, double z, EnvironmentRow row, std::size_t count) {
    const auto slot = static_cast<std::uint32_t>(environment_.size());
    sum.terms.push_back({z, slot, {static_cast<std::uint32_t>(geometry_.size() - 1)}, {1}});
    for (double& value : row) value *= static_cast<double>(count) / block_.normalization;
    environment_.push_back(row);
  }

  void add_row(std::span<const Site> sites) override {
    if (this->rows_ == 0) {
      atoms_.clear();
      geometry_.clear();
      environment_.clear();
    }
    Atom& atom = atoms_.emplace_back(Atom{edges.size(), 0, environment_.size(), 0});
    for (const std::size_t type : this->batch_->types()) {
      CurveSum<T>* sum = this->count_of(type) == 0 ? nullptr : this->sum_of(this->type_, type);
      if (sum == nullptr) continue;
      for (const Edge& edge : this->add_edges(sites, type)) {
        const PairGeometry& pair = geometry_.emplace_back(block_, block_.pair(this->type_, type),
                                                          edge.offset, family_.least_norm);
        add_slot(*sum, pair.variable.value, pair.row, 1);
      }
    }
    for (const auto& slots : this->inert_slots()) {
      if (slots.row[0] != 0) add_slot(this->sum_of(slots, 1), 0, slots.row, slots.count);
    }
    atom.neighbors = edges.size() - atom.first_edge;
    atom.slots = environment_.size() - atom.first_slot;
  }

  template <bool kMoving>
  void run_forward(const Atom& atom, AttentionStack<T, kMoving>& stack) const {
    stack.x.clear(atom.slots, block_.channels);
    for (std::size_t j = 0; j < atom.slots; ++j) {
      std::copy_n(embedded_.value[atom.first_slot + j], block_.channels, stack.x.value[j]);
      if (kMoving)
        std::copy_n(embedded_.tangent[atom.first_slot + j], block_.channels, stack.x.tangent[j]);
    }
    stack.pairs.clear(4, atom.neighbors);
    for (std::size_t j = 0; j < atom.neighbors; ++j) {
      const PairGeometry& pair = geometry_[atom.first_edge + j];
      const PairGeometry::Gradient& change = changes_[atom.first_edge + j];
      const auto set = [&](std::size_t k, double value, double tangent) {
        stack.pairs[k].set(j, {static_cast<T>(value), static_cast<T>(tangent)});
      };
      // Without `attn_dotr`, every neighbour has the same direction.
      set(0, 1, 0);
      set(3, 1, 0);
      for (std::size_t k = 0; k < 3 && family_.angular; ++k)
        set(k, pair.direction[k], change.direction[k]);
      if (family_.smooth) set(3, pair.weight.value, change.weight);
    }
    stack.forward();
  }

  // Calls `use` with the centre's row of T_k, the slot, and that slot's R_k / N and its change.
  template <typename Use>
  void for_each_weight(std::size_t row, Use use) const {
    const Atom& atom = atoms_[row];
    for (std::size_t j = 0; j < atom.slots; ++j) {
      for (std::size_t k = 0; k < 4; ++k) {
        const double change = j < atom.neighbors ? changes_[atom.first_edge + j].row[k] : 0;
        use(k * this->rows_ + row, j, static_cast<T>(environment_[atom.first_slot + j][k]),
            static_cast<T>(change / block_.normalization));
      }
    }
  }

  void forward_to_moments() override {
    changes_.assign(edges.size(), {});
    for (std::size_t row = 0; row < atoms_.size(); ++row) {
      run_forward(atoms_[row], still_);
      for_each_weight(row, [&](std::size_t t, std::size_t j, T weight, T /*change*/) {
        add_scaled(t_.value[t], still_.x.value[j], weight, block_.channels);
      });
    }
  }

  void backward_from_moments() override {
    const std::size_t channels = block_.channels;
    for (std::size_t row = 0; row < atoms_.size(); ++row) {
      const Atom& atom = atoms_[row];
      run_forward(atom, still_);
      still_.by_x.clear(atom.slots, channels);
      for_each_weight(row, [&](std::size_t t, std::size_t j, T weight, T /*change*/) {
        add_scaled(still_.by_x.value[j], t_.by[t], weight, channels);
      });
      still_.backward(nullptr);
      for (std::size_t j = 0; j < atom.slots; ++j)
        std::copy_n(still_.by_x.value[j], channels, embedded_.by[atom.first_slot + j]);
      for (std::size_t j = 0; j < atom.neighbors; ++j) {
        PairGeometry::Gradient& by = changes_[atom.first_edge + j];
        const Matrix<T>& by_pairs = still_.by_pairs.value;
        for (std::size_t k = 0; k < 4; ++k) {
          by.row[k] = this->loaded_.kernels->dot(t_.by[k * this->rows_ + row], still_.x.value[j],
                                                 channels) /
                      block_.normalization;
        }
        if (family_.angular) by.direction = {by_pairs[0][j], by_pairs[1][j], by_pairs[2][j]};
        if (family_.smooth) by.weight = by_pairs[3][j];
      }
    }
  }

  void collect() override {
    for (const CurveSum<T>* sum : this->moving_sums_) {
      for (const auto& term : sum->terms) {
        const std::size_t edge = term.source[0];
        changes_[edge].variable = term.z_change;
        edges[edge].vector = geometry_[edge].backward(changes_[edge]);
      }
    }
  }

  void displace() override {
    for (CurveSum<T>* sum : this->moving_sums_) {
      for (auto& term : sum->terms) {
        const std::size_t edge = term.source[0];
        changes_[edge] = geometry_[edge].change(edges[edge].vector);
        term.z_change = static_cast<T>(changes_[edge].variable);
        term.weight_change = {};
      }
    }
  }

  void tangent_to_moments() override {
    for (std::size_t row = 0; row < atoms_.size(); ++row) {
      run_forward(atoms_[row], moving_);
      for_each_weight(row, [&](std::size_t t, std::size_t j, T weight, T change) {
        add_scaled(t_.tangent[t], moving_.x.tangent[j], weight, block_.channels);
        add_scaled(t_.tangent[t], moving_.x.value[j], change, block_.channels);
      });
    }
  }

  void gradient_from_moments(Gradient<T>& gradient) override {
    const std::size_t channels = block_.channels;
    for (std::size_t row = 0; row < atoms_.size(); ++row) {
      const Atom& atom = atoms_[row];
      run_forward(atom, moving_);
      moving_.by_x.clear(atom.slots, channels);
      for_each_weight(row, [&](std::size_t t, std::size_t j, T weight, T change) {
        add_scaled(moving_.by_x.value[j], t_.by[t], weight, channels);
        add_scaled(moving_.by_x.tangent[j], t_.by_tangent[t], weight, channels);
        add_scaled(moving_.by_x.tangent[j], t_.by[t], change, channels);
      });
      moving_.backward(gradient.narrow.data());
      for (std::size_t j = 0; j < atom.slots; ++j)
        std::copy_n(moving_.by_x.tangent[j], channels, embedded_.by_tangent[atom.first_slot + j]);
    }
  }

  const SeAtten& family_;
  AttentionStack<T, false> still_;
  AttentionStack<T, true> moving_;
  std::vector<Atom> atoms_;
  // By edge. The second holds the energy's gradient, and later the change.
  std::vector<PairGeometry> geometry_;
  std::vector<PairGeometry::Gradient> changes_;
  // By slot.
  std::vector<EnvironmentRow> environment_;  // R / N, times the number of such slots.
  Signal<T> embedded_;
};

}  // namespace

template <typename T>
std::unique_ptr<BlockPass<T>> make_attention_pass(const LoadedBlock<T>& loaded,
                                                  const SeAtten& family) {
  return std::make_unique<AttentionPass<T>>(loaded, family);
}

template std::unique_ptr<BlockPass<float>> make_attention_pass(const LoadedBlock<float>&,
                                                               const SeAtten&);
template std::unique_ptr<BlockPass<double>> make_attention_pass(const LoadedBlock<double>&,
                                                                const SeAtten&);

}  // namespace dpsinter::train
