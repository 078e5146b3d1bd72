#include "support/models.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "engine/cpu/kernels.h"
#include "measure/errors.h"
#include "model/dpa4c.h"
#include "model/validate.h"
#include "systems/read_system.h"

namespace dpsinter::test {
namespace {

class Maker {
 public:
  Maker(ModelSpec spec, std::uint32_t seed) : spec_(std::move(spec)), random_(seed) {}

  double between(double low, double high) {
    return std::uniform_real_distribution(low, high)(random_);
  }

  Array array(std::vector<std::size_t> shape, double low, double high) {
    Array made{std::move(shape)};
    made.values.resize(element_count(made.shape, 1 << 24));
    for (double& value : made.values) value = between(low, high);
    return made;
  }

  Network network(std::size_t inputs, const std::vector<std::size_t>& widths) {
    Network made;
    for (const std::size_t width : widths) {
      const double reach = 1.5 / std::sqrt(inputs);
      Layer layer{array({inputs, width}, -reach, reach),
                  array({width}, -1, 1),
                  {},
                  spec_.activation,
                  width == inputs || width == 2 * inputs};
      if (made.layers.size() % 2 == 1) layer.timestep = array({width}, 0.5, 1);
      made.layers.push_back(layer);
      inputs = width;
    }
    return made;
  }

  Block dpa4c_block(Dpa4c own) {
    dpa4c::for_each_weight(own, [&](std::string_view, Array& weights, const auto& shape) {
      if (shape.empty()) return;
      const double reach = 1.5 / std::sqrt(shape[0]);
      weights = array(shape, -reach, reach);
    });
    own.frequencies = array({own.basis_size}, 0.5, 4);
    own.mean = array({own.size()}, -0.2, 0.2);
    own.deviation = array({own.size()}, 1, 2);
    Block made = dpa4c::make_block(own, spec_.sel.size(), spec_.rcut);
    made.types.values = array({made.ntypes, own.channels}, -0.3, 0.3);
    return made;
  }

  Block block(double rcut) {
    if (const auto* own = std::get_if<Dpa4c>(&spec_.family)) return dpa4c_block(*own);
    const std::size_t ntypes = spec_.sel.size();
    const auto slots = std::accumulate(spec_.sel.begin(), spec_.sel.end(), std::size_t{0});
    Block made{.family = family(),
               .ntypes = ntypes,
               .rcut = rcut,
               .rcut_smth = 0.5,
               .switch_width = rcut - 0.5,
               .sel = spec_.sel,
               .normalization = static_cast<double>(slots),
               .channels = spec_.embedding.back(),
               .protection = spec_.protection,
               .types = type_embedding(),
               .damping = spec_.damping,
               .damping_length = spec_.damping == Damping::cubic ? 0.5 : 0};
    const std::size_t inputs = 1 + (spec_.types == TypeMode::concat ? made.types.inputs() : 0);
    for (std::size_t pair = 0; pair < ntypes * ntypes; ++pair) {
      if (pair == 0 || !made.pooled())
        made.embeddings.emplace_back(network(inputs, spec_.embedding));
      made.pairs.push_back({pair, between(0.02, 0.06), between(0.1, 0.15), between(0.05, 0.1)});
      const std::size_t centre = pair / ntypes;
      const std::size_t neighbor = pair % ntypes;
      if (std::holds_alternative<SeT>(made.family))
        made.pairs[pair].embedding = std::min(pair, neighbor * ntypes + centre);
      if (!made.pooled()) continue;
      made.pairs[pair] = made.pair(centre, 0);
      made.pairs[pair].embedding = 0;
    }
    if (made.pooled()) made.sel = {slots};
    return made;
  }

  // The same repulsion for each two types, which ends smoothly at 3.5 Å.
  ShortRange short_range() {
    const std::size_t ntypes = spec_.sel.size();
    ShortRange made{.alpha = 0.3, .inner = 0.8, .outer = 2.5, .step = 3.5};
    made.coefficients = {{ntypes, ntypes, 1, 4}};
    for (std::size_t pair = 0; pair < ntypes * ntypes; ++pair)
      made.coefficients.values.insert(made.coefficients.values.end(), {-2, 6, -6, 2});
    made.bias = array({ntypes}, -1, 1);
    return made;
  }

 private:
  Layer linear(std::size_t inputs, std::size_t outputs) {
    return {array({inputs, outputs}, -0.5, 0.5), array({outputs}, -0.5, 0.5)};
  }

  Family family() {
    Family made = spec_.family;
    if (auto* plain = std::get_if<SeA>(&made)) plain->axis_neuron = spec_.axes;
    auto* atten = std::get_if<SeAtten>(&made);
    if (atten == nullptr) return made;
    atten->axis_neuron = spec_.axes;
    const std::size_t channels = spec_.embedding.back();
    const std::size_t hidden = spec_.attention_width;
    while (atten->layers.size() < spec_.attention_layers) {
      atten->layers.push_back({linear(channels, hidden), linear(channels, hidden),
                               linear(channels, hidden), linear(hidden, channels),
                               array({channels}, 0.5, 1.5), array({channels}, -0.5, 0.5)});
    }
    return made;
  }

  TypeEmbedding type_embedding() {
    if (spec_.types == TypeMode::none) return {};
    TypeEmbedding made{spec_.types, spec_.two_sided, array({spec_.sel.size(), 3}, -1, 1)};
    if (spec_.types == TypeMode::strip) made.gate_network = network(made.inputs(), spec_.embedding);
    return made;
  }

  ModelSpec spec_;
  std::mt19937 random_;
};

double largest(std::span<const double> values) {
  double found = 0;
  for (const double value : values) found = std::max(found, std::abs(value));
  return found;
}

}  // namespace

Model random_model(const ModelSpec& spec, std::uint32_t seed) {
  Maker maker(spec, seed);
  Model model;
  model.blocks.emplace_back(maker.block(spec.rcut));
  if (spec.second_rcut > 0) model.blocks.emplace_back(maker.block(spec.second_rcut));
  if (spec.fparam > 0)
    model.fparam = {maker.array({spec.fparam}, 0, 1), maker.array({spec.fparam}, 1, 2)};
  if (spec.aparam > 0)
    model.aparam = {maker.array({spec.aparam}, 0, 1), maker.array({spec.aparam}, 1, 2)};
  const std::size_t ntypes = model.ntypes = spec.sel.size();
  std::vector<Network> nets;
  for (std::size_t type = 0; type < ntypes; ++type) {
    const std::size_t inputs = model.descriptor_size() + spec.fparam + spec.aparam;
    Network network = maker.network(inputs, spec.fitting);
    const std::size_t width = spec.fitting.empty() ? inputs : spec.fitting.back();
    network.layers.push_back({maker.array({width, 1}, -0.3, 0.3), maker.array({1}, -1, 1)});
    nets.push_back(std::move(network));
    model.type_map.push_back(fmt::format("E{}", type));
  }
  Head& head = model.heads.emplace_back(make_head(Head::Kind::energy, ntypes));
  head.set_nets(std::move(nets));
  head.subtracts_vacuum.assign(ntypes, spec.subtract_vacuum);
  head.inner_bias = maker.array({ntypes}, -100, -10);
  head.scale = maker.array({ntypes}, 0.5, 1.5);
  head.bias = maker.array({ntypes}, -5, 5);
  if (spec.short_range) model.short_range = maker.short_range();
  validate(model);
  return model;
}

Model with_varied_head(Model model) {
  Head& head = model.head();
  head.set_nets({head.nets[0]});
  head.subtracts_vacuum = {true, false, false};
  head.excluded = {false, false, true};
  validate(model);
  return model;
}

Model with_values(Model model, Head::Kind kind, bool full_matrix) {
  std::mt19937 random(7);
  const auto draw = [&](Array& array, double least, double most) {
    for (double& value : array.values) value = std::uniform_real_distribution(least, most)(random);
  };
  Head head = make_head(kind, model.ntypes, 4);
  head.full_matrix = full_matrix;
  head.intensive = kind == Head::Kind::property;
  head.excluded.back() = true;
  head.set_nets(model.head().nets);
  const std::size_t outputs = head.net_outputs(model.vector_channels());
  for (Network& net : head.nets) {
    Layer& last = net.layers.back();
    last.weight = {{last.inputs(), outputs}, std::vector<double>(last.inputs() * outputs)};
    last.bias = Array::of(std::vector<double>(outputs));
    for (Array* array : {&last.weight, &last.bias}) draw(*array, -0.5, 0.5);
  }
  if (!head.takes_vectors()) draw(head.bias, -1, 1);
  std::fill_n(head.scale.values.begin(), head.width, 1.5);
  model.head() = std::move(head);
  model.short_range.reset();
  return model;
}

Model with_random_guard(Model model, const Frame& frame) {
  constexpr std::size_t width = 5;
  const std::size_t size = model.descriptor_size();
  const auto evaluator = make_evaluator(share(model), {.engine = Engine::reference});
  evaluator->silence_overflow_warning();
  const std::vector<double> descriptors =
      evaluator->compute(frame, {.descriptor = true, .values = !model.head().is_energy()})
          .descriptor;
  Maker maker({}, 5);
  Model original = model;
  for (Network& net : original.head().nets) {
    for (double& weight : net.layers.back().weight.values) weight *= maker.between(0.7, 1.3);
  }
  Guard guard{.closest = maker.array({model.ntypes, model.ntypes}, 1.2, 1.4),
              .original = share(original)};
  for (std::size_t type = 0; type < model.ntypes; ++type) {
    Guard::Region& region = guard.regions.emplace_back();
    region.axes = maker.array({size, width}, -1, 1);
    if (const std::size_t count = model.fparam.size() + model.aparam.size(); count > 0) {
      region.low = maker.array({count}, -21, -20);
      region.high = maker.array({count}, 20, 21);
    }
    // The centre is at the type's first atom, and its median atom is in the blend.
    std::vector<double> distances;
    for (std::size_t atom = 0; atom < frame.size(); ++atom) {
      if (frame.types[atom] != static_cast<int>(type)) continue;
      std::vector<double> place(width);
      for (std::size_t i = 0; i < size * width; ++i)
        place[i % width] += descriptors[atom * size + i / width] * region.axes[i];
      if (distances.empty()) region.centre = Array::of(place);
      double square = 0;
      for (std::size_t i = 0; i < width; ++i) square += std::pow(place[i] - region.centre[i], 2);
      distances.push_back(std::sqrt(square));
    }
    std::ranges::sort(distances);
    for (Array* array : {&region.axes, &region.centre}) {
      for (double& value : array->values) value *= 1.4 / distances[distances.size() / 2];
    }
  }
  model.guard = guard;
  validate(model);
  return model;
}

std::vector<ModelSpec> smooth_families() {
  const std::vector<std::size_t> widths = {5, 10};
  return {
      {.embedding = widths, .fparam = 1},
      {.embedding = widths, .family = SeR{}, .protection = 0.2},
      {.embedding = widths, .second_rcut = 3, .family = SeT{}},
      {.embedding = widths, .types = TypeMode::concat, .two_sided = true},
      {.embedding = widths, .short_range = true},
      {.embedding = widths,
       .family = SeAtten{.appends_type = true},
       .types = TypeMode::strip,
       .two_sided = true,
       .damping = Damping::quintic},
      {.embedding = widths,
       .family = SeAtten{.score_scale = 0.4, .smooth = true},
       .attention_layers = 2,
       .types = TypeMode::strip,
       .damping = Damping::quintic,
       .protection = 0.1},
      {.embedding = widths,
       .family = SeAtten{.smooth = true, .normalize = false, .mask_diagonal = true},
       .attention_layers = 1,
       .attention_width = 19,
       .types = TypeMode::strip,
       .damping = Damping::cubic},
      {.family = Dpa4c{.channels = 32, .lmax = 2, .basis_size = 5}},
      {.family = Dpa4c{.channels = 8, .lmax = 4, .basis_size = 6, .modes = 3, .gaussian = true}}};
}

std::vector<ModelSpec> every_family() {
  std::vector<ModelSpec> specs = smooth_families();
  specs.push_back({.family = SeAtten{}, .types = TypeMode::concat});
  specs.push_back({.family = SeAtten{.appends_type = true, .angular = false},
                   .attention_layers = 2,
                   .types = TypeMode::concat,
                   .two_sided = true});
  return specs;
}

Frame random_frame(const Model& model, std::size_t atoms, std::uint32_t seed) {
  Maker maker({}, seed);
  const double side = std::cbrt(static_cast<double>(atoms) / 0.06);
  Frame frame{.cell = {.periodic = {true, true, true}}};
  for (int i = 0; i < 9; ++i) {
    frame.cell.vectors[i / 3][i % 3] = side * ((i % 4 == 0 ? 1 : 0) + maker.between(-0.15, 0.15));
  }
  NeighborGrid grid;
  std::vector<Neighbor> buffer;
  while (frame.size() < atoms) {
    frame.positions.push_back(combine(
        frame.cell.vectors, {maker.between(-1, 2), maker.between(-1, 2), maker.between(-1, 2)}));
    frame.types.push_back(static_cast<int>(frame.size() % model.ntypes));
    grid.build(frame, 0.9);
    const auto crowded = [&](std::uint32_t centre) {
      return grid.sites()[centre].atom + 1 == frame.size() && !grid.find(centre, buffer).empty();
    };
    if (std::ranges::any_of(grid.centres(), crowded)) {
      frame.positions.pop_back();
      frame.types.pop_back();
    }
  }
  frame.fparam = maker.array({model.fparam.size()}, 0, 1).values;
  frame.aparam = maker.array({model.aparam.size() * atoms}, 0, 1).values;
  return frame;
}

Frame dimer(double distance) {
  return {.positions = {{0, 0, 0}, scaled({2. / 7, 3. / 7, 6. / 7}, distance)}, .types = {0, 1}};
}

std::shared_ptr<const Model> share(Model model) {
  return std::make_shared<const Model>(std::move(model));
}

std::vector<EngineOptions> every_engine() {
  std::vector<EngineOptions> all = {{.engine = Engine::reference, .precision = DType::float64}};
  for (const std::string& set : cpu::instruction_sets()) {
    for (const DType precision : {DType::float64, DType::float32}) {
      all.push_back({.precision = precision, .threads = 2, .instruction_set = set});
    }
  }
  return all;
}

std::string name_of(const EngineOptions& options) {
  if (options.engine == Engine::reference) return "reference";
  return fmt::format("{} {}", options.instruction_set,
                     name_of(options.precision.value_or(DType::float64)));
}

double largest_difference(std::span<const double> a, std::span<const double> b) {
  if (a.size() != b.size()) return INFINITY;
  double found = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (std::isnan(a[i] - b[i])) return INFINITY;
    found = std::max(found, std::abs(a[i] - b[i]));
  }
  return found;
}

testing::AssertionResult agree(const Result& a, const Result& b, double tolerance) {
  const double allowed = tolerance * std::max(largest(a.forces), 1.0);
  const auto atoms = static_cast<double>(std::max<std::size_t>(a.atomic_energy.size(), 1));
  const std::vector<std::pair<const char*, double>> differences = {
      {"energy", std::abs(a.energy - b.energy) / atoms},
      {"virial", largest_difference(a.virial, b.virial) / atoms},
      {"forces", largest_difference(a.forces, b.forces)},
      {"atomic energies", largest_difference(a.atomic_energy, b.atomic_energy)},
      {"atomic virials", largest_difference(a.atomic_virial, b.atomic_virial)},
      {"guard weights", largest_difference(a.guard_weights, b.guard_weights)},
      {"descriptors", largest_difference(a.descriptor, b.descriptor)}};
  for (const auto& [what, difference] : differences) {
    if (difference <= allowed) continue;
    return testing::AssertionFailure()
           << what << " differ by " << difference << ", over " << allowed;
  }
  return testing::AssertionSuccess();
}

void expect_reference_values(Evaluator& evaluator, const std::filesystem::path& reference,
                             bool float32_labels) {
  const EngineInfo info = evaluator.info();
  const bool narrow = float32_labels || info.precision == DType::float32;
  const double wide_tolerance = info.engine == "reference" ? 1e-9 : 1e-6;
  evaluator.silence_overflow_warning();
  for (const std::string& name : find_systems(reference.string())) {
    SCOPED_TRACE(name);
    System system = read_system(name);
    match_types(system, evaluator.model().type_map, evaluator.model().ntypes);
    Errors errors;
    ErrorSum force;
    for (const Frame& frame : system.frames) {
      errors.add(frame, frame.labels, evaluator.compute(frame, {.atomic_virial = true}));
      for (const double component : frame.labels.forces) force.add(component);
    }
    const double scale = std::max(force.rmse(), 1.0);
    const double tolerance = scale * (narrow ? 5e-4 : wide_tolerance);
    for (const ErrorSum* sum : {&errors.force, &errors.energy_per_atom, &errors.virial_per_atom,
                                &errors.atomic_energy, &errors.atomic_virial}) {
      ASSERT_GT(sum->count(), 0U);
      EXPECT_LE(sum->max(), tolerance);
    }
    if (!narrow) continue;
    EXPECT_LE(errors.force.rmse(), scale * 1e-4);
    EXPECT_LE(errors.energy_per_atom.max(), tolerance / 10);
  }
}

}  // namespace dpsinter::test
