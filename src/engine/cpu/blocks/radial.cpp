// The radial encoder serves se_e2_a, se_e2_r and se_atten without attention. In these families each
// edge adds to the features on its own.
#include "engine/cpu/blocks/families.h"
#include "engine/cpu/blocks/fixed_features.h"
#include "engine/cpu/blocks/radial_sum.h"
#include "model/slots.h"

namespace dpsinter::cpu {
namespace {

template <typename T>
class RadialEncoder final : public Encoder<T> {
 public:
  RadialEncoder(const Block& block, const EncoderContext<T>& context)
      : block_(block),
        kernels_(context.kernels),
        functions_(block, context, TableUse::moments),
        fixed_(block, context.kernels, exclusion_change) {}

  void prepare(const std::vector<std::size_t>& types, int threads) override {
    functions_.prepare(types, threads);
    fixed_.prepare(types);
  }

  std::unique_ptr<EncoderPass<T>> make_pass() const override {
    return std::make_unique<Pass>(*this);
  }

 private:
  class Pass final : public EncoderPass<T> {
   public:
    explicit Pass(const RadialEncoder& shared)
        : shared_(shared), sums_(shared.block_.ntypes, {shared.kernels_, shared.block_}) {}

    void forward(std::size_t type, const EdgeBatch<T>& edges, Rows<T> features) override {
      type_ = type;
      shared_.fixed_.start(type, edges, features);
      for (const std::size_t neighbor : edges.types()) {
        if (const PackedFunction<T>* function = shared_.functions_.find(type, neighbor))
          sums_[neighbor].forward(*function, edges.of_type(neighbor), features, work_);
      }
    }

    void backward(const EdgeBatch<T>& edges, Rows<T> grad_features, ForceSums& forces) override {
      for (const std::size_t neighbor : edges.types()) {
        if (shared_.functions_.find(type_, neighbor) != nullptr)
          sums_[neighbor].backward(edges.centres(), grad_features, forces, work_);
      }
    }

   private:
    const RadialEncoder& shared_;
    std::size_t type_ = 0;
    // There is one sum for each type of neighbour.
    std::vector<RadialSum<T>> sums_;
    typename RadialSum<T>::Work work_;
  };

  const Block& block_;
  const Kernels<T>& kernels_;
  PackedFunctions<T> functions_;
  FixedFeatures<T> fixed_;
};

}  // namespace

template <typename T>
std::unique_ptr<Encoder<T>> make_radial(const Block& block, const EncoderContext<T>& context) {
  return std::make_unique<RadialEncoder<T>>(block, context);
}

template std::unique_ptr<Encoder<float>> make_radial(const Block&, const EncoderContext<float>&);
template std::unique_ptr<Encoder<double>> make_radial(const Block&, const EncoderContext<double>&);

}  // namespace dpsinter::cpu
