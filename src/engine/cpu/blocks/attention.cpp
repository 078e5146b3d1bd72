// se_atten with attention layers on the CPU: each neighbour's G from its table, the layers one atom
// at a time, and from their output T. Empty slots are never stored.
#include "engine/cpu/blocks/attention_layer.h"
#include "engine/cpu/blocks/families.h"
#include "engine/cpu/blocks/fixed_features.h"
#include "engine/cpu/packed_function.h"
#include "engine/pair_geometry.h"
#include "model/slots.h"

namespace dpsinter::cpu {
namespace {

// A neighbour takes the place of an empty slot.
std::vector<double> slot_change(const Block& block, std::size_t centre, std::size_t neighbor) {
  if (!block.pair(centre, neighbor).interacts()) return exclusion_change(block, centre, neighbor);
  std::vector<double> change = empty_share(block, centre, neighbor);
  for (double& value : change) value = -value;
  return change;
}

template <typename T>
class AttentionEncoder final : public Encoder<T> {
 public:
  AttentionEncoder(const Block& block, const SeAtten& family, const EncoderContext<T>& context)
      : block_(block),
        family_(family),
        kernels_(context.kernels),
        functions_(block, context, TableUse::points),
        fixed_(block, context.kernels, slot_change) {
    for (const AttentionLayer& layer : family.layers)
      layers_.emplace_back(context.kernels, family, layer);
  }

  void prepare(const std::vector<std::size_t>& types, int threads) override {
    functions_.prepare(types, threads);
    fixed_.prepare(types);
  }

  // An atom keeps several hundred kilobytes between the passes.
  std::size_t batch() const override { return batch_rows / 4; }

  std::unique_ptr<EncoderPass<T>> make_pass() const override {
    return std::make_unique<Pass>(*this);
  }

 private:
  class Pass;

  const Block& block_;
  const SeAtten& family_;
  const Kernels<T>& kernels_;
  PackedFunctions<T> functions_;
  FixedFeatures<T> fixed_;
  std::vector<PackedAttention<T>> layers_;
};

template <typename T>
class AttentionEncoder<T>::Pass final : public EncoderPass<T> {
 public:
  explicit Pass(const AttentionEncoder& shared)
      : shared_(shared), block_(shared.block_), kernels_(shared.kernels_), atoms_(shared.batch()) {
    for (Atom& atom : atoms_) atom.kept.resize(shared.layers_.size());
  }

  void forward(std::size_t type, const EdgeBatch<T>& edges, Rows<T> features) override {
    shared_.fixed_.start(type, edges, features);
    for (std::size_t row = 0; row < edges.rows(); ++row) {
      Atom& atom = atoms_[row];
      atom.centre = edges.centres()[row];
      atom.sites.clear();
      atom.pairs.clear();
      for (const std::size_t neighbor : edges.types())
        embed_edges(type, neighbor, edges.of_type(neighbor), row, atom);

      const AttentionGeometry<T> around = geometry_of(atom);
      const Rows<T> x = channel_rows(atom.x, around.count);
      for (std::size_t index = 0; index < shared_.layers_.size(); ++index)
        shared_.layers_[index].forward(around, x, atom.kept[index], work_);
      for (std::size_t j = 0; j < around.count; ++j) {
        kernels_.add_edge(x[j], x[j], row_of(atom.pairs[j]).data(), block_.channels,
                          features.from_row(4 * row));
      }
    }
  }

  // The last atom is the likeliest to be in cache still.
  void backward(const EdgeBatch<T>& edges, Rows<T> grad_features, ForceSums& forces) override {
    for (std::size_t row = edges.rows(); row-- > 0;)
      backward(atoms_[row], grad_features.from_row(4 * row), forces);
  }

 private:
  struct Atom {
    std::uint32_t centre = 0;
    std::vector<std::uint32_t> sites;
    std::vector<PairGeometry> pairs;
    Buffer<T> x;       // G, and then the output of each layer in turn.
    Buffer<T> slopes;  // dG/dz
    std::vector<typename PackedAttention<T>::Kept> kept;
  };

  Rows<T> channel_rows(Buffer<T>& buffer, std::size_t rows) const {
    return rows_in(buffer, rows, block_.channels);
  }

  // R / N
  std::array<T, 4> row_of(const PairGeometry& pair) const {
    std::array<T, 4> row{};
    for (std::size_t k = 0; k < 4; ++k) row[k] = static_cast<T>(pair.row[k] / block_.normalization);
    return row;
  }

  void embed_edges(std::size_t type, std::size_t neighbor, const EdgeList<T>& edges,
                   std::size_t row, Atom& atom) {
    const PackedFunction<T>* function = shared_.functions_.find(type, neighbor);
    if (function == nullptr) return;
    const std::size_t count = atom.pairs.size() + edges.count(row);
    const Rows<T> x = channel_rows(atom.x, count);
    const Rows<T> slopes = channel_rows(atom.slopes, count);
    const auto keep = [&](std::size_t j, Rows<T> parts) {
      std::copy_n(parts[0], x.stride, x[j]);
      std::copy_n(parts[2], x.stride, slopes[j]);
    };
    beyond_.clear();
    for (std::size_t edge = edges.starts[row]; edge < edges.starts[row + 1]; ++edge) {
      const std::size_t j = atom.pairs.size();
      atom.sites.push_back(edges.site[edge]);
      atom.pairs.emplace_back(block_, block_.pair(type, neighbor), edges.offset(edge),
                              shared_.family_.least_norm);
      const TablePlace<T> place =
          function->table().locate(static_cast<T>(atom.pairs[j].variable.value));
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

  void backward(Atom& atom, Rows<T> grad_features, ForceSums& forces) {
    const AttentionGeometry<T> around = geometry_of(atom);
    const std::size_t count = around.count;
    const Rows<T> environment = rows_in(environment_, count, 4);
    for (std::size_t j = 0; j < count; ++j)
      std::ranges::copy(row_of(atom.pairs[j]), environment[j]);
    for (std::size_t k = 0; k < 4; ++k)
      std::fill(grad_features[k] + block_.channels, grad_features[k + 1], T{0});
    const Rows<T> grad_x = channel_rows(grad_x_, count);
    work_.packed.repack(kernels_, grad_features, 4, block_.channels, false);
    kernels_.multiply(work_.packed.product(environment, grad_x, count));

    const Rows<T> grad_pairs = rows_in(grad_geometry_, 4, count);
    std::fill_n(grad_pairs.data, 4 * grad_pairs.stride, T{0});
    for (std::size_t index = shared_.layers_.size(); index-- > 0;)
      shared_.layers_[index].backward(around, grad_x, grad_pairs, atom.kept[index], work_);

    const Rows<T> x = channel_rows(atom.x, count);
    const Rows<T> slopes = channel_rows(atom.slopes, count);
    for (std::size_t j = 0; j < count; ++j) {
      std::array<T, 4> grad_row{};
      kernels_.read_edge(x[j], x[j], grad_features, block_.channels, grad_row.data());
      PairGeometry::Gradient by{.weight = shared_.family_.smooth ? grad_pairs[3][j] : 0,
                                .variable = kernels_.dot(grad_x[j], slopes[j], block_.channels)};
      for (std::size_t k = 0; k < 4; ++k) by.row[k] = grad_row[k] / block_.normalization;
      if (shared_.family_.angular)
        by.direction = {grad_pairs[0][j], grad_pairs[1][j], grad_pairs[2][j]};
      forces.add_edge(atom.centre, atom.sites[j], atom.pairs[j].offset, atom.pairs[j].backward(by));
    }
  }

  const AttentionEncoder& shared_;
  const Block& block_;
  const Kernels<T>& kernels_;
  std::vector<Atom> atoms_;
  std::vector<std::size_t> beyond_;
  Buffer<T> geometry_, grad_geometry_, environment_, grad_x_;
  typename PackedFunction<T>::Work function_work_;
  typename PackedAttention<T>::Work work_;
};

}  // namespace

template <typename T>
std::unique_ptr<Encoder<T>> make_attention(const Block& block, const SeAtten& family,
                                           const EncoderContext<T>& context) {
  return std::make_unique<AttentionEncoder<T>>(block, family, context);
}

template std::unique_ptr<Encoder<float>> make_attention(const Block&, const SeAtten&,
                                                        const EncoderContext<float>&);
template std::unique_ptr<Encoder<double>> make_attention(const Block&, const SeAtten&,
                                                         const EncoderContext<double>&);

}  // namespace dpsinter::cpu
