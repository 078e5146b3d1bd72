#include "train/muon.h"

#include <cmath>
#include <numeric>

#include "train/adam.h"
#include "train/cpu/orthogonalize.h"

namespace dpsinter::train {
namespace {

// The figures in this file are those of DeePMD-kit 3.2.
constexpr double adam_epsilon = 1e-20;
constexpr double magma_temperature = 2;
constexpr double magma_memory = 0.9;
constexpr double least_magma_scale = 0.1;

std::vector<OddQuintic> polynomials_for(const Array& matrix, const MuonSettings& settings) {
  if (!settings.gram || matrix.shape[0] == matrix.shape[1]) {
    std::vector<OddQuintic> steps(8, {3.4445, -4.775, 2.0315});
    steps.resize(10, {2, -1.5, 0.5});
    return steps;
  }
  // These are the "Polar Express" polynomials. Each takes its argument 5% smaller, for safety.
  std::vector<OddQuintic> steps = {{8.28721201814563, -23.595886519098837, 17.300387312530933},
                                   {4.107059111542203, -2.9478499167379106, 0.5448431082926601},
                                   {3.9486908534822946, -2.908902115962949, 0.5518191394370137},
                                   {3.3184196573706015, -2.488488024314874, 0.51004894012372},
                                   {2.300652019954817, -1.6689039845747493, 0.4188073119525673}};
  constexpr double safety = 1.05;
  for (OddQuintic& step : steps)
    step = {step.linear / safety, step.cubic / std::pow(safety, 3),
            step.quintic / std::pow(safety, 5)};
  return steps;
}

double inner_product_of(const Array& a, const Array& b) {
  return std::inner_product(a.values.begin(), a.values.end(), b.values.begin(), 0.0);
}

// DeePMD-kit holds an attention layer's query, key and value side by side in one matrix, which
// Muon treats as a whole. Returns the names of that matrix's parts, and none for a later part.
std::vector<std::string> parts_of(const std::string& name) {
  constexpr std::string_view query = "query.weight";
  if (name.ends_with(".key.weight") || name.ends_with(".value.weight")) return {};
  if (!name.ends_with(query)) return {name};
  const std::string layer = name.substr(0, name.size() - query.size());
  return {name, layer + "key.weight", layer + "value.weight"};
}

class Muon final : public Optimizer {
 public:
  Muon(const MuonSettings& settings, Learner& learner) : settings_(settings), learner_(learner) {}

  void save(State& state) const override { state = scores_; }
  void restore(const State& state) override { scores_ = state; }

  void step(const AdamStep& step, Communicator& ranks) override {
    step_ = step;
    const double scale = gradient_scale(step_, sum_gradients(ranks), ranks.size());
    for (const std::string& name : learner_.names()) {
      parts_ = parts_of(name);
      if (parts_.empty()) continue;
      Array gradient = read(Slot::gradient);
      for (double& value : gradient.values) value *= scale;
      if (gradient.shape.size() == 2 && std::ranges::min(gradient.shape) > 1 && !is_table(name)) {
        move_matrix(gradient);
      } else {
        move_by_adam(gradient);
      }
    }
  }

 private:
  // DeePMD-kit gives the type embedding of DPA-4C to Adam.
  bool is_table(const std::string& name) const {
    return name.ends_with(".types") &&
           std::ranges::count(learner_.names(), "descriptor.0.frequencies") > 0;
  }

  // Returns the squared length of the sum.
  double sum_gradients(Communicator& ranks) {
    double square = 0;
    for (const std::string& name : learner_.names()) {
      if (ranks.size() == 1 && step_.max_norm <= 0) break;
      Array gradient = learner_.read(Slot::gradient, name);
      ranks.sum(gradient.values);
      square += inner_product_of(gradient, gradient);
      learner_.write(Slot::gradient, name, gradient.values);
    }
    return square;
  }

  // The parts of a matrix have one shape. Their rows are interleaved, which sets them side by side.
  Array read(Slot slot) const {
    Array whole = learner_.read(slot, parts_[0]);
    if (parts_.size() == 1) return whole;
    const std::size_t width = std::exchange(whole.shape[1], whole.shape[1] * parts_.size());
    whole.values.resize(whole.shape[0] * whole.shape[1]);
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      const Array own = learner_.read(slot, parts_[part]);
      for (std::size_t i = 0; i < own.size(); ++i)
        whole.values[i / width * whole.shape[1] + part * width + i % width] = own[i];
    }
    return whole;
  }

  void write(Slot slot, const Array& whole) {
    if (parts_.size() == 1) return learner_.write(slot, parts_[0], whole.values);
    const std::size_t width = whole.shape[1] / parts_.size();
    std::vector<double> own(whole.shape[0] * width);
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      for (std::size_t i = 0; i < own.size(); ++i)
        own[i] = whole[i / width * whole.shape[1] + part * width + i % width];
      learner_.write(slot, parts_[part], own);
    }
  }

  void move_by_adam(const Array& gradient) {
    Array weights = read(Slot::weight);
    Array first = read(Slot::first_moment);
    Array second = read(Slot::second_moment);
    const auto done = static_cast<double>(step_.count);
    const double rate = step_.rate / (settings_.adam_divisor > 0 ? settings_.adam_divisor : 1) /
                        (1 - std::pow(step_.beta1, done));
    const double second_seen = 1 - std::pow(step_.beta2, done);
    for (std::size_t i = 0; i < weights.size(); ++i) {
      first.values[i] = std::lerp(gradient[i], first[i], step_.beta1);
      second.values[i] = std::lerp(gradient[i] * gradient[i], second[i], step_.beta2);
      weights.values[i] -= rate * first[i] / (std::sqrt(second[i] / second_seen) + adam_epsilon);
    }
    write(Slot::weight, weights);
    write(Slot::first_moment, first);
    write(Slot::second_moment, second);
  }

  // Magma shortens the steps of a matrix whose gradient keeps turning against its momentum.
  double magma_scale(const Array& gradient, const Array& momentum) {
    const double lengths =
        std::sqrt(inner_product_of(gradient, gradient) * inner_product_of(momentum, momentum));
    const double cosine = inner_product_of(gradient, momentum) / std::max(lengths, 1e-12);
    const double agreement = 0.5 + 0.5 * std::tanh(cosine / (2 * magma_temperature)) /
                                       std::tanh(0.5 / magma_temperature);
    Array& score = scores_[parts_[0]];
    score = Array::of({std::lerp(agreement, score.empty() ? 0.5 : score[0], magma_memory)});
    return std::lerp(least_magma_scale, 1.0, score[0]);
  }

  void move_matrix(const Array& gradient) {
    Array momentum = read(Slot::first_moment);
    Array ahead = gradient;
    for (std::size_t i = 0; i < gradient.size(); ++i) {
      momentum.values[i] += (1 - settings_.momentum) * (gradient[i] - momentum[i]);
      ahead.values[i] += settings_.momentum * (momentum[i] - gradient[i]);
    }
    write(Slot::first_moment, momentum);
    const EngineInfo info = learner_.info();
    const Array direction = orthogonalized(ahead, polynomials_for(ahead, settings_),
                                           info.device.empty() ? info.instruction_set : "");
    const auto rows = static_cast<double>(gradient.shape[0]);
    const auto columns = static_cast<double>(gradient.shape[1]);
    double length = settings_.adam_divisor > 0
                        ? std::sqrt(std::max(1.0, rows / columns))
                        : settings_.step_size * std::sqrt(std::max(rows, columns));
    if (settings_.magma) length *= magma_scale(gradient, momentum);
    Array weights = read(Slot::weight);
    for (std::size_t i = 0; i < weights.size(); ++i)
      weights.values[i] -= step_.rate * (step_.weight_decay * weights[i] + length * direction[i]);
    write(Slot::weight, weights);
  }

  MuonSettings settings_;
  Learner& learner_;
  AdamStep step_{};
  State scores_;                    // These are the matrices' running scores for Magma.
  std::vector<std::string> parts_;  // These are the names of the array that is being moved.
};

}  // namespace

std::unique_ptr<Optimizer> make_muon(const MuonSettings& settings, Learner& learner) {
  return std::make_unique<Muon>(settings, learner);
}

}  // namespace dpsinter::train
