// The encoder of DPA-4C. Its scalar features are the descriptor itself.
#include "engine/cpu/blocks/dpa4c_sums.h"
#include "engine/cpu/blocks/families.h"

namespace dpsinter::cpu {
namespace {

template <typename T>
class Dpa4cEncoder final : public Encoder<T> {
 public:
  Dpa4cEncoder(const Block& block, const Kernels<T>& kernels) : tables_(block, kernels) {}

  void prepare(const std::vector<std::size_t>& types, int threads) override {
    tables_.prepare(types, threads);
  }

  std::unique_ptr<EncoderPass<T>> make_pass() const override {
    return std::make_unique<Pass>(tables_);
  }

 private:
  class Pass final : public EncoderPass<T> {
   public:
    explicit Pass(const Dpa4cTables<T>& tables) : tables_(tables), sums_(tables) {}

    void forward(std::size_t type, const EdgeBatch<T>& edges, Rows<T> features) override {
      type_ = type;
      sums_.forward(type, edges, {features.data, 4 * features.stride});
    }

    void backward(const EdgeBatch<T>& edges, Rows<T> grad_features, ForceSums& forces) override {
      sums_.backward({grad_features.data, 4 * grad_features.stride});
      for (const std::size_t neighbor : edges.types()) {
        if (!tables_.block.sees(type_, neighbor)) continue;
        for (std::size_t row = 0; row < edges.rows(); row += tile_centres)
          add_forces(edges, neighbor, row, forces);
      }
    }

   private:
    void add_forces(const EdgeBatch<T>& edges, std::size_t neighbor, std::size_t first_row,
                    ForceSums& forces) {
      const EdgeList<T>& list = edges.of_type(neighbor);
      const std::uint32_t first = list.starts[first_row];
      EdgeTile<T> tile{.site = list.site.data() + first};
      for (std::size_t row = 0; row <= tile_centres; ++row)
        tile.starts[row] = list.starts[std::min(first_row + row, edges.rows())] - first;
      T* gradients = rows_in(gradients_, 4, tile.size()).data;
      const std::size_t step = sums_.axis_step();
      for (std::size_t j = 0, count = tile.size(); j < count; ++j) {
        const T* gradient = sums_.vector_of(neighbor, first + j);
        for (std::size_t a = 0; a < 3; ++a) gradients[4 * j + a] = gradient[a * step];
      }
      tables_.kernels.scatter(tile, &edges.centres()[first_row], gradients, forces);
      for (std::size_t j = 0; forces.keeps_virials() && j < tile.size(); ++j) {
        const T* gradient = gradients + 4 * j;
        forces.add_virial(tile.site[j], list.offset(first + j),
                          {gradient[0], gradient[1], gradient[2]});
      }
    }

    const Dpa4cTables<T>& tables_;
    Dpa4cSums<T> sums_;
    std::size_t type_ = 0;
    Buffer<T> gradients_;  // Each edge has x, y, z and 0.
  };

  Dpa4cTables<T> tables_;
};

}  // namespace

template <typename T>
std::unique_ptr<Encoder<T>> make_dpa4c(const Block& block, const EncoderContext<T>& context) {
  return std::make_unique<Dpa4cEncoder<T>>(block, context.kernels);
}

template std::unique_ptr<Encoder<float>> make_dpa4c(const Block&, const EncoderContext<float>&);
template std::unique_ptr<Encoder<double>> make_dpa4c(const Block&, const EncoderContext<double>&);

}  // namespace dpsinter::cpu
