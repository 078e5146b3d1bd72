// Trains with the hidden fitting layers' matrices rounded. The learner holds the rounded weights,
// and each update moves an unrounded copy: the straight-through estimator.
#include "compress/algorithms/configured.h"
#include "compress/channels.h"
#include "compress/spreads.h"

namespace dpsinter {
namespace {

std::string state_name(const std::string& array, std::string_view part) {
  return fmt::format("quantize_aware.{}.{}", array, part);
}

std::optional<Grid> saved_grid(const train::State& state, const HiddenMatrix& matrix) {
  const auto scale = state.find(state_name(matrix.name, "scale"));
  const auto zero = state.find(state_name(matrix.name, "zero_point"));
  const auto latent = state.find(state_name(matrix.name, "latent"));
  if (scale == state.end() || zero == state.end() || latent == state.end()) return std::nullopt;
  const std::size_t columns = matrix.array.shape[1];
  if (scale->second.size() != columns || zero->second.size() != columns ||
      latent->second.size() != matrix.array.size())
    fail("the checkpoint's grid does not fit {}", matrix.name);
  return Grid{scale->second.values, zero->second.values};
}

class FakeQuantizers final : public train::Callback {
 public:
  FakeQuantizers(const Quantizer& quantizer, double start) : quantizer_(quantizer), start_(start) {}

  void restore(const train::State& state) override { restored_ = state; }
  void save(train::State& state) const override {
    for (const Rounded& one : rounded_) {
      state[state_name(one.name, "latent")] = Array::of(one.latent);
      state[state_name(one.name, "scale")] = Array::of(one.grid.scale);
      state[state_name(one.name, "zero_point")] = Array::of(one.grid.zero_point);
    }
  }

  void on_start(train::Learner& learner, const train::Stage& stage) override {
    learner.round_activations(false);
    if (progress(stage) >= 0) attach(learner);
  }

  void on_step(train::Learner& learner, const train::Stage& stage) override {
    if (progress(stage) < 0) return;
    if (rounded_.empty()) return attach(learner);
    // Weights near a boundary would flip to the very end, so the rows settle one after another,
    // and the rest of the model can adapt to them.
    const double settled = std::clamp((progress(stage) - 0.4) / 0.45, 0.0, 1.0);
    for (Rounded& one : rounded_) {
      Array weights = learner.read(train::Slot::weight, one.name);
      const std::size_t width = weights.shape[1];
      const auto first = static_cast<std::size_t>(settled * static_cast<double>(weights.shape[0]));
      forget_pruned_rows(weights, one.latent);
      for (std::size_t i = 0; i < weights.size(); ++i) {
        double code = quantizer_.code(one.grid, i, one.latent[i]);
        // Those at an end stay there, so that the weights alone give the grid.
        if (i >= first * width && !one.zeroed[i / width] && code > quantizer_.least() &&
            code < quantizer_.most()) {
          one.latent[i] += weights[i] - round_to(weights.dtype, one.grid.value(i, code));
          code = quantizer_.code(one.grid, i, one.latent[i]);
        }
        weights.values[i] = one.grid.value(i, code);
      }
      learner.write(train::Slot::weight, one.name, weights.values);
    }
  }

 private:
  struct Rounded {
    std::string name;
    Grid grid;
    std::vector<double> latent;
    std::vector<bool> zeroed;  // By row.
  };

  // An earlier callback has zeroed them, and they must stay so.
  static void forget_pruned_rows(const Array& weights, std::vector<double>& latent) {
    const std::size_t width = weights.shape[1];
    for (std::size_t at = 0; at < weights.size(); at += width) {
      const double* row = &weights.values[at];
      if (std::all_of(row, row + width, [](double value) { return value == 0; }))
        std::fill_n(&latent[at], width, 0);
    }
  }

  // From 0 at the start of the rounding to 1 at the last step.
  double progress(const train::Stage& stage) const {
    const double done = static_cast<double>(stage.step) /
                        static_cast<double>(std::max<std::size_t>(stage.steps, 1));
    return (done - start_) / (1 - start_);
  }

  void attach(train::Learner& learner) {
    learner.round_activations(true);
    const std::vector<std::string> trained = learner.names();
    Model model = learner.model();
    for_each_hidden_matrix(model, [&](const HiddenMatrix& matrix) {
      if (std::ranges::count(trained, matrix.name) == 0)
        fail("quantize_aware: {} is not trainable", matrix.name);
      Rounded one{matrix.name, {}, {}, std::vector<bool>(matrix.array.shape[0])};
      for (const auto& twin : matrix.twins) one.zeroed[twin[0]] = true;
      if (const std::optional<Grid> grid = saved_grid(restored_, matrix)) {
        one.grid = *grid;
        one.latent = restored_[state_name(matrix.name, "latent")].values;
      } else {
        merge_twins(matrix.array, matrix.twins);
        one.grid = quantizer_.grid_for(matrix.array);
        one.latent = matrix.array.values;
        quantizer_.store(matrix.array, one.grid);
        learner.write(train::Slot::weight, matrix.name, matrix.array.values);
      }
      rounded_.push_back(std::move(one));
    });
  }

  Quantizer quantizer_;
  double start_;
  train::State restored_;
  std::vector<Rounded> rounded_;
};

class QuantizeAware final : public Configured {
 public:
  explicit QuantizeAware(Section& config)
      : quantizer_(read_quantizer(config)),
        start_(config.number({"start"}, {0, 0.99}, 0.0)),
        activations_(config.flag({"activations"}, false)) {}

  Model apply(Model model, const AlgorithmContext& context) const override {
    if (!activations_) return model;
    const Spreads& spreads = context.data().spreads(model, {.neurons = true});
    Quantizer whole = quantizer_;
    whole.per_channel = false;
    for (std::size_t net = 0; net < model.head().nets.size(); ++net) {
      std::vector<Layer>& layers = model.head().nets[net].layers;
      for (std::size_t l = 0; l + 1 < layers.size(); ++l) {
        const linear::Spread outputs = spreads.of_net(Spreads::Place::input, l + 1, net);
        const Grid grid = whole.grid_for({{2, 1}, {1.1 * outputs.least, 1.1 * outputs.most}});
        const auto zero = static_cast<int>(grid.zero_point[0]);
        layers[l].rounding = {grid.scale[0], whole.least() - zero, whole.most() - zero};
      }
    }
    return model;
  }

  bool trains() const override { return true; }
  Callbacks callbacks() const override {
    return {std::make_shared<FakeQuantizers>(quantizer_, start_)};
  }

  bool converts_first() const override { return true; }
  Model convert(Model model, const train::State* checkpoint,
                const AlgorithmContext& /*context*/) const override {
    for_each_hidden_matrix(model, [&](const HiddenMatrix& matrix) {
      if (matrix.array.dtype == DType::int8) return;
      merge_twins(matrix.array, matrix.twins);
      const auto saved = checkpoint != nullptr ? saved_grid(*checkpoint, matrix) : std::nullopt;
      quantizer_.store(matrix.array, saved ? *saved : quantizer_.grid_for(matrix.array));
    });
    return model;
  }

 private:
  Quantizer quantizer_;
  double start_;
  bool activations_;
};

}  // namespace

std::unique_ptr<Configured> make_quantize_aware(Section& config) {
  return std::make_unique<QuantizeAware>(config);
}

}  // namespace dpsinter
