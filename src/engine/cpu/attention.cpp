// se_atten with attention layers on the CPU: each neighbour's G from its table, the layers one atom
// at a time, and from their output T. Empty slots are never stored.
#include "engine/cpu/attention_layer.h"
#include "engine/cpu/families.h"
#include "engine/cpu/moments.h"
#include "engine/pair_geometry.h"
#include "model/slots.h"

namespace dpsinter::cpu {
namespace {

template <typename T>
class AttentionDescriptor final : public MomentDescriptor<T> {
 public:
  AttentionDescriptor(const Block& own, const SeAtten& family, const DescriptorContext<T>& context)
      : MomentDescriptor<T>(own, context, family.axis_neuron, family.appends_type),
        family_(family) {
    for (const AttentionLayer& layer : family.layers)
      layers_.emplace_back(context.kernels, family, layer);
  }

  // An atom keeps several hundred kilobytes between the passes.
  std::size_t batch() const override { return batch_rows / 4; }

  std::unique_ptr<DescriptorPass<T>> make_pass() const override {
    return std::make_unique<Pass>(*this);
  }

 private:
  class Pass;

  // A neighbour takes the place of an empty slot.
  std::vector<double> fixed_change(std::size_t centre, std::size_t neighbor) const override {
    if (!this->block.pair(centre, neighbor).interacts())
      return exclusion_change(this->block, centre, neighbor);
    std::vector<double> change = empty_share(this->block, centre, neighbor);
    for (double& value : change) value = -value;
    return change;
  }

  const SeAtten& family_;
  std::vector<PackedAttention<T>> layers_;
};

template <typename T>
class AttentionDescriptor<T>::Pass final : public DescriptorPass<T> {
 public:
  explicit Pass(const AttentionDescriptor& shared)
      : shared_(shared), block_(shared.block), kernels_(shared.kernels), atoms_(shared.batch()) {
    for (Atom& atom : atoms_) atom.kept.resize(shared.layers_.size());
  }

  void begin(std::size_t type) override {
    type_ = type;
    rows_ = 0;
  }

  bool add_centre(std::span<const Site> sites, std::uint32_t centre,
                  std::span<const Neighbor> neighbors) override {
    Atom& atom = atoms_[rows_++];
    const Rows<T> t = features(atom.t, 4);
    const bool dropped = shared_.start(sites, centre, neighbors, selection_, t);
    atom.centre = centre;
    atom.sites.clear();
    atom.pairs.clear();
    for (const std::size_t type : shared_.functions.types()) add_type(sites, type, atom);

    const AttentionGeometry<T> around = geometry_of(atom);
    const Rows<T> x = features(atom.x, around.count);
    for (std::size_t index = 0; index < shared_.layers_.size(); ++index)
      shared_.layers_[index].forward(around, x, atom.kept[index], work_);
    for (std::size_t j = 0; j < around.count; ++j)
      kernels_.add_pair(x[j], x[j], row_of(atom.pairs[j]).data(), block_.channels, t);
    return dropped;
  }

  void forward(Rows<T> descriptor) override {
    for (std::size_t row = 0; row < rows_; ++row)
      shared_.forward(type_, features(atoms_[row].t, 4), descriptor[row]);
  }

  // The last atom is the likeliest to be in cache still.
  void backward(Rows<T> by_descriptor, std::span<const Site> sites, SiteSums& sums) override {
    for (std::size_t row = rows_; row-- > 0;) {
      const Rows<T> by_t = features(by_t_, 4);
      shared_.backward(features(atoms_[row].t, 4), by_descriptor[row], by_t);
      backward(atoms_[row], by_t, sites, sums);
    }
  }

 private:
  struct Atom {
    std::uint32_t centre = 0;
    std::vector<std::uint32_t> sites;
    std::vector<PairGeometry> pairs;
    Buffer<T> t;
    Buffer<T> x;       // G, and then the output of each layer in turn.
    Buffer<T> slopes;  // dG/dz
    std::vector<typename PackedAttention<T>::Kept> kept;
  };

  Rows<T> features(Buffer<T>& buffer, std::size_t rows) const {
    return rows_in(buffer, rows, block_.channels);
  }

  // R / N
  std::array<T, 4> row_of(const PairGeometry& pair) const {
    std::array<T, 4> row{};
    for (std::size_t k = 0; k < 4; ++k) row[k] = static_cast<T>(pair.row[k] / block_.normalization);
    return row;
  }

  void add_type(std::span<const Site> sites, std::size_t type, Atom& atom) {
    const PackedFunction<T>* function = shared_.functions.find(type_, type);
    if (function == nullptr) return;
    const std::size_t count = atom.pairs.size() + selection_.of_type(type).size();
    const Rows<T> x = features(atom.x, count);
    const Rows<T> slopes = features(atom.slopes, count);
    const auto keep = [&](std::size_t j, Rows<T> parts) {
      std::copy_n(parts[0], x.stride, x[j]);
      std::copy_n(parts[2], x.stride, slopes[j]);
    };
    beyond_.clear();
    for (const Neighbor& neighbor : selection_.of_type(type)) {
      const Vec3 offset = add(sites[neighbor.site].position, sites[atom.centre].position, -1);
      const std::size_t j = atom.pairs.size();
      atom.sites.push_back(neighbor.site);
      atom.pairs.emplace_back(block_, block_.pair(type_, type), offset, shared_.family_.least_norm);
      TablePlace<T> place;
      function->table().locate(static_cast<T>(atom.pairs[j].variable.value), place);
      if (place.interval < function->table().intervals()) {
        keep(j, function->from_table(place, true, function_work_));
      } else {
        beyond_.push_back(j);
      }
    }
    function->from_embedding(
        beyond_.size(), [&](std::size_t i) { return atom.pairs[beyond_[i]].variable.value; }, true,
        function_work_, [&](std::size_t i, Rows<T> parts) { keep(beyond_[i], parts); });
  }

  AttentionGeometry<T> geometry_of(const Atom& atom) {
    const SeAtten& family = shared_.family_;
    const std::size_t count = atom.pairs.size();
    const Rows<T> pairs = rows_in(geometry_, 4, count);
    std::fill_n(pairs.data, 4 * pairs.stride, T{0});
    for (std::size_t j = 0; j < count; ++j) {
      // Without `attn_dotr`, every neighbour has the same direction.
      const Vec3 direction = family.angular ? atom.pairs[j].direction : Vec3{1, 0, 0};
      for (std::size_t k = 0; k < 3; ++k) pairs[k][j] = static_cast<T>(direction[k]);
      pairs[3][j] = family.smooth ? static_cast<T>(atom.pairs[j].weight.value) : 1;
    }

    return {.count = count,
            .pairs = pairs,
            .scale = static_cast<T>(family.score_scale),
            .shift = static_cast<T>(SeAtten::score_shift),
            .silent = static_cast<T>(family.smooth ? block_.sel[0] - count : 0),
            .mask_diagonal = family.mask_diagonal};
  }

  void backward(Atom& atom, Rows<T> by_t, std::span<const Site> sites, SiteSums& sums) {
    const AttentionGeometry<T> around = geometry_of(atom);
    const std::size_t count = around.count;
    const Rows<T> environment = rows_in(environment_, count, 4);
    for (std::size_t j = 0; j < count; ++j)
      std::ranges::copy(row_of(atom.pairs[j]), environment[j]);
    for (std::size_t k = 0; k < 4; ++k) std::fill(by_t[k] + block_.channels, by_t[k + 1], T{0});
    const Rows<T> by_x = features(by_x_, count);
    work_.packed.repack(kernels_, by_t, 4, block_.channels, false);
    kernels_.multiply(work_.packed.product(environment, by_x, count));

    const Rows<T> by_pairs = rows_in(by_geometry_, 4, count);
    std::fill_n(by_pairs.data, 4 * by_pairs.stride, T{0});
    for (std::size_t index = shared_.layers_.size(); index-- > 0;)
      shared_.layers_[index].backward(around, by_x, by_pairs, atom.kept[index], work_);

    const Rows<T> x = features(atom.x, count);
    const Rows<T> slopes = features(atom.slopes, count);
    for (std::size_t j = 0; j < count; ++j) {
      std::array<T, 4> by_row{};
      kernels_.read_pair(x[j], x[j], by_t, block_.channels, by_row.data());
      PairGeometry::Gradient by{.weight = shared_.family_.smooth ? by_pairs[3][j] : 0,
                                .variable = kernels_.dot(by_x[j], slopes[j], block_.channels)};
      for (std::size_t k = 0; k < 4; ++k) by.row[k] = by_row[k] / block_.normalization;
      if (shared_.family_.angular) by.direction = {by_pairs[0][j], by_pairs[1][j], by_pairs[2][j]};
      sums.add_pair(sites, atom.centre, atom.sites[j], atom.pairs[j].backward(by));
    }
  }

  const AttentionDescriptor& shared_;
  const Block& block_;
  const Kernels<T>& kernels_;
  std::size_t type_ = 0;
  std::size_t rows_ = 0;
  std::vector<Atom> atoms_;
  NeighborSelection selection_;
  std::vector<std::size_t> beyond_;
  Buffer<T> geometry_, by_geometry_, environment_, by_t_, by_x_;
  typename PackedFunction<T>::Work function_work_;
  typename PackedAttention<T>::Work work_;
};

}  // namespace

template <typename T>
std::unique_ptr<Descriptor<T>> make_attention(const Block& block, const SeAtten& family,
                                              const DescriptorContext<T>& context) {
  return std::make_unique<AttentionDescriptor<T>>(block, family, context);
}

template std::unique_ptr<Descriptor<float>> make_attention(const Block&, const SeAtten&,
                                                           const DescriptorContext<float>&);
template std::unique_ptr<Descriptor<double>> make_attention(const Block&, const SeAtten&,
                                                            const DescriptorContext<double>&);

}  // namespace dpsinter::cpu
