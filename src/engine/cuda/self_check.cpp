#include "engine/cuda/self_check.h"

#include <algorithm>

#include "core/error.h"
#include "core/random.h"

namespace dpsinter::cuda {
namespace {

// A rattled cubic lattice of 27 atoms, of up to three types.
Frame small_frame(const Model& model, std::uint64_t seed) {
  double spacing = std::max(0.42 * model.rcut(), 1.2 * model.min_neighbor_distance.value_or(0));
  spacing = std::min(spacing, 0.8 * model.rcut());
  if (model.short_range) spacing = std::max(spacing, 1.5 * model.short_range->start);
  Frame frame{.cell = {{{{spacing, 0, 0}, {0, spacing, 0}, {0, 0, spacing}}}, {true, true, true}},
              .positions = {Vec3{}},
              .types = {0}};
  frame = replicate(frame, {3, 3, 3});
  Random random({seed});
  for (std::size_t atom = 0; atom < frame.size(); ++atom) {
    frame.types[atom] = static_cast<int>(random.next() % std::min<std::size_t>(model.ntypes, 3));
    for (double& x : frame.positions[atom]) x += 0.2 * spacing * (random.uniform() - 0.5);
    const std::vector<double>& mean = model.aparam.mean.values;
    frame.aparam.insert(frame.aparam.end(), mean.begin(), mean.end());
  }
  frame.fparam = model.fparam.mean.values;
  return frame;
}

// A sum that lies on a step of the rounding could fall either way.
std::shared_ptr<const Model> without_rounding(const std::shared_ptr<const Model>& model) {
  return std::make_shared<const Model>(with_original_changed(*model, [](Model part) {
    for (Network& net : part.head().nets) {
      for (Layer& layer : net.layers) layer.rounding.reset();
    }
    return part;
  }));
}

bool has_kinks(const Model& model) {
  const auto kinked = [](const Network& network) {
    return std::ranges::any_of(network.layers, [](const Layer& layer) {
      return layer.activation.kind == Activation::Kind::relu ||
             layer.activation.kind == Activation::Kind::relu6;
    });
  };
  for (const Block& block : model.blocks) {
    for (const Embedding& embedding : block.embeddings) {
      const auto* network = std::get_if<Network>(&embedding);
      if (network != nullptr && kinked(*network)) return true;
    }
  }
  return std::ranges::any_of(model.head().nets, kinked);
}

// The largest difference, as a fraction of the largest value if that is above 1.
double difference(std::span<const double> expected, std::span<const double> found) {
  double size = 1;
  double most = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (!std::isfinite(found[i])) return HUGE_VAL;
    size = std::max(size, std::abs(expected[i]));
    most = std::max(most, std::abs(found[i] - expected[i]));
  }
  return most / size;
}

}  // namespace

void check_against_cpu(const std::shared_ptr<const Model>& model, const EngineInfo& gpu,
                       bool tables, const std::function<Result(const Frame&)>& on_gpu) {
  const auto cpu = make_evaluator(
      without_rounding(model),
      {.precision = gpu.precision, .threads = gpu.threads, .tables = tables && has_tables(*model)});
  cpu->silence_overflow_warning();
  const double tolerance = gpu.precision == DType::float64 ? 1e-6 : 5e-4;
  double worst = 0;

  for (const std::uint64_t seed : {1, 2}) {
    const Frame frame = small_frame(*model, seed);
    const Result expected = cpu->compute(frame);
    const Result found = on_gpu(frame);
    worst =
        std::max({difference(expected.forces, found.forces),
                  difference(expected.atomic_energy, found.atomic_energy),
                  difference(expected.virial, found.virial) / static_cast<double>(frame.size())});
    if (worst <= tolerance) return;
    // A frame can lie on the kink of a ReLU, so there a difference must show on a second one too.
    if (!std::isfinite(worst) || !has_kinks(*model)) break;
  }
  fail(
      "{} differs from the CPU by {:.1e} on a test frame, where {:.0e} is allowed, so it is not "
      "used; use the cpu engine, and please report this",
      gpu.device, worst, tolerance);
}

}  // namespace dpsinter::cuda
