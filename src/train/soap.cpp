#include "train/soap.h"

#include "core/threads.h"
#include "train/adam.h"
#include "train/cpu/soap_matrix.h"

namespace dpsinter::train {
namespace {

// Only the first rank holds the axes, and it sends its changes to the others. Axes of nearly equal
// variance turn with the last bit, so ranks on unlike CPUs would not keep the same weights.
class Soap final : public Optimizer {
 public:
  Soap(std::size_t most_axes, Learner& learner) : learner_(learner) {
    const EngineInfo info = learner.info();
    threads_ = std::max(info.threads, 1);
    kernels_ = cpu::find_kernels<float>(info.device.empty() ? info.instruction_set : "");
    std::size_t size = 0;
    for (const std::string& name : learner.names()) {
      const Array weights = learner.read(Slot::weight, name);
      const std::size_t columns = weights.shape.back();
      parts_.push_back({name, size, weights.size(),
                        SoapMatrix(weights.size() / columns, columns, most_axes, *kernels_)});
      size += cpu::row_stride(weights.size());
    }
    values_.resize(size);
    std::ranges::stable_sort(parts_, std::greater(), &Part::size);
  }

  void step(const AdamStep& step, Communicator& ranks) override {
    for_each_part([&](Part& part) { learner_.copy_gradient(part.name, values_of(part)); });
    ranks.sum(values_);
    if (ranks.rank() == 0) {
      cpu::Adam<float> adam = adam_of<float>(step, squared_length(step), ranks.size());
      adam.shrink = 0;
      for_each_part([&](Part& part) {
        part.matrix.turn_into_change(&values_[part.offset], adam, step.count);
      });
    } else {
      std::ranges::fill(values_, 0.0F);
    }
    ranks.sum(values_);
    for (Part& part : parts_)
      learner_.change_weights(part.name, 1 - step.rate * step.weight_decay, values_of(part));
  }

  void save(State& state) const override {
    for (const Part& part : parts_) part.matrix.save(state, part.name + ".");
  }

  void restore(const State& state) override {
    for (Part& part : parts_) part.matrix.restore(state, part.name + ".");
  }

 private:
  struct Part {
    std::string name;
    std::size_t offset;
    std::size_t size;
    SoapMatrix matrix;
  };

  std::span<float> values_of(const Part& part) { return {&values_[part.offset], part.size}; }

  void for_each_part(const std::function<void(Part&)>& work) {
    parallel_take(parts_.size(), threads_, [&](std::size_t i, std::size_t) { work(parts_[i]); });
  }

  double squared_length(const AdamStep& step) const {
    if (step.max_norm <= 0) return 0;
    double square = 0;
    for (const double value : values_) square += value * value;
    return square;
  }

  Learner& learner_;
  int threads_ = 1;
  const Kernels<float>* kernels_ = nullptr;
  std::vector<Part> parts_;  // The largest come first, so that the threads end together.
  Buffer<float> values_;     // These are all gradients, and then all changes.
};

}  // namespace

std::unique_ptr<Optimizer> make_soap(std::size_t most_axes, Learner& learner) {
  return std::make_unique<Soap>(most_axes, learner);
}

}  // namespace dpsinter::train
