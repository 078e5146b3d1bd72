// Compression, with algorithms and teachers that are written in Python. dpsinter/_bridge.py has the
// objects that are called here.
#include "binding.h"
#include "compress/calibration.h"
#include "compress/driver.h"
#include "core/error.h"
#include "core/text.h"
#include "engine/engines.h"

namespace dpsinter {
namespace {

Array from_python(const Input<double>& given) {
  Array array{{}, to_vector(given)};
  for (std::size_t axis = 0; axis < given.ndim(); ++axis) array.shape.push_back(given.shape(axis));
  return array;
}

nb::tuple to_python(const Frame& frame) {
  std::vector<double> positions;
  for (const Vec3& position : frame.positions)
    positions.insert(positions.end(), position.begin(), position.end());
  return nb::make_tuple(to_array(std::move(positions), {frame.size(), 3}), frame.types,
                        frame.cell.vectors, frame.cell.periodic);
}

// Tables are left out, since they follow from the rest.
struct ModelArrays {
  static constexpr std::string_view scale_name = "energy.out_scale";

  Model model;

  std::vector<std::string> names() const {
    std::vector<std::string> found;
    for_each_array(model, [&](const std::string& name, Role, const Array&) {
      if (name.find(".table.") == std::string::npos) found.push_back(name);
    });
    return found;
  }

  Array& find(const std::string& wanted) {
    Array* found = nullptr;
    const auto visit = [&](const std::string& name, Role, Array& array) {
      if (name == wanted) found = &array;
    };
    for_each_array(model, visit, /*with_empty=*/true);
    if (found == nullptr || wanted.find(".table.") != std::string::npos)
      throw nb::key_error(wanted.c_str());
    return *found;
  }

  // Python sees the arrays as a .dps file has them, where an excluded type has a scale of zero.
  auto get(const std::string& name) {
    const Array& found = find(name);
    Array array = name == scale_name ? stored_scale(model.head()) : found;
    return to_array(std::move(array.values), array.shape);
  }

  void set(const std::string& name, const Input<double>& values) {
    Array& array = find(name);
    const DType dtype = std::max(array.empty() ? model.precision() : array.dtype, DType::float32);
    array = from_python(values);
    array.cast(dtype);
    if (name == scale_name) set_stored_scale(model.head(), array);
    for (std::size_t b = 0; b < model.blocks.size(); ++b) {
      if (!name.starts_with(fmt::format("descriptor.{}.", b))) continue;
      drop_tables(model.blocks[b]);
    }
  }
};

struct LearnerArrays {
  train::Learner* learner;  // Null once the call that it was lent to has ended.
  train::Slot slot;

  train::Learner& open() const {
    if (learner == nullptr) fail("the weights can be used only in the call that was given them");
    return *learner;
  }
  std::vector<std::string> names() const { return open().names(); }
  auto get(const std::string& name) const {
    Array array = open().read(slot, name);
    return to_array(std::move(array.values), array.shape);
  }
  void set(const std::string& name, const Input<double>& values) const {
    open().write(slot, name, to_vector(values));
  }
};

// Calls method(weights, gradients, step, steps).
void lend(nb::handle bridge, const char* method, train::Learner& learner,
          const train::Stage& stage) {
  const nb::gil_scoped_acquire held;
  const auto close = [](nb::object* lent) { nb::cast<LearnerArrays&>(*lent).learner = nullptr; };
  nb::object weights = nb::cast(LearnerArrays{&learner, train::Slot::weight});
  nb::object gradients = nb::cast(LearnerArrays{&learner, train::Slot::gradient});
  const std::unique_ptr<nb::object, decltype(close)> first(&weights), second(&gradients);
  bridge.attr(method)(weights, gradients, stage.step, stage.steps);
}

class PythonCallbacks final : public train::Callback {
 public:
  explicit PythonCallbacks(nb::handle bridge) : bridge_(bridge) {}

  void on_start(train::Learner& learner, const train::Stage& stage) override {
    lend(bridge_, "on_start", learner, stage);
  }
  void on_step(train::Learner& learner, const train::Stage& stage) override {
    lend(bridge_, "on_step", learner, stage);
  }

 private:
  nb::handle bridge_;
};

class PythonAlgorithm final : public Algorithm {
 public:
  explicit PythonAlgorithm(nb::handle bridge)
      : bridge_(bridge),
        name_("python:" + nb::cast<std::string>(bridge.attr("name"))),
        trains_(nb::cast<bool>(bridge.attr("trains"))) {}

  Step step() const override { return {name_, "{}"}; }
  bool trains() const override { return trains_; }

  Model apply(Model model, const AlgorithmContext& context) const override {
    const System* sample =
        context.calibration != nullptr ? &context.calibration->sample() : nullptr;
    const nb::gil_scoped_acquire held;
    nb::list frames;
    for (std::size_t i = 0; sample != nullptr && i < sample->frames.size(); ++i)
      frames.append(to_python(sample->frames[i]));
    return nb::cast<ModelArrays>(bridge_.attr("apply")(ModelArrays{std::move(model)}, frames))
        .model;
  }

  void loss(Objective& objective, const AlgorithmContext& /*context*/) const override {
    const nb::gil_scoped_acquire held;
    train::LossSettings& terms = objective.terms;
    const nb::object changed = bridge_.attr("loss")(terms.energy.limit, terms.atomic_energy.limit,
                                                    terms.force.limit, terms.virial.limit);
    std::size_t i = 0;
    for (auto* term : {&terms.energy, &terms.atomic_energy, &terms.force, &terms.virial})
      term->start = term->limit = nb::cast<double>(changed[i++]);
    if (!nb::cast<bool>(changed[i])) return;
    objective.penalties.emplace_back([this](train::Learner& learner, const train::Stage& stage) {
      lend(bridge_, "penalize", learner, stage);
    });
  }

  Callbacks callbacks() const override {
    const nb::gil_scoped_acquire held;
    if (!nb::cast<bool>(bridge_.attr("make_callbacks")())) return {};
    return {std::make_shared<PythonCallbacks>(bridge_)};
  }

  Model convert(Model model, const train::State* checkpoint,
                const AlgorithmContext& context) const override {
    const nb::gil_scoped_acquire held;
    const nb::object converted = bridge_.attr("convert")(
        ModelArrays{std::move(model)}, checkpoint != nullptr,
        std::string(target_names.at(static_cast<std::size_t>(context.target))));
    return nb::cast<ModelArrays>(converted).model;
  }

 private:
  nb::handle bridge_;
  std::string name_;
  bool trains_;
};

class PythonTeacher final : public train::LabelSource {
 public:
  explicit PythonTeacher(nb::handle function) : function_(function) {}

  void label(System& system) override {
    const nb::gil_scoped_acquire held;
    for (Frame& frame : system.frames) {
      const nb::object found = function_(system.type_map, to_python(frame));
      const auto part = [&](int i) { return to_vector(nb::cast<Input<double>>(found[i])); };
      frame.labels = {nb::cast<double>(found[0]), part(1), part(2), part(3)};
    }
  }

 private:
  nb::handle function_;
};

// Ctrl-C stops the work as a signal stops the command, and is raised once the work has ended.
template <typename Work>
void run_interruptibly(CompressOptions& options, Work work) {
  std::exception_ptr interruption;
  options.control.should_stop = [&] {
    const nb::gil_scoped_acquire held;
    if (!interruption && PyErr_CheckSignals() != 0)
      interruption = std::make_exception_ptr(nb::python_error());
    return interruption != nullptr;
  };
  try {
    run_released(work);
  } catch (const Error&) {
    if (!interruption) throw;
  }
  if (interruption) std::rethrow_exception(interruption);
}

// Returns the JSON, and what failed, if anything did.
nb::tuple compress(const nb::kwargs& given) {
  const auto read = [&](const char* key, auto& target) {
    if (given.contains(key) && !given[key].is_none())
      target = nb::cast<std::decay_t<decltype(target)>>(given[key]);
  };
  CompressOptions options;
  std::string precision, engine, checkpoint, recipe, recipe_file;
  read("input", options.input);
  read("output", options.output);
  read("precision", precision);
  read("data", options.data);
  read("structures", options.structures);
  read("temperatures", options.temperatures);
  read("part", options.part);
  read("properties", options.properties);
  read("command", options.command);
  read("step", options.tables.step);
  read("extrapolate", options.tables.extrapolate);
  read("names", options.names);
  read("type_map", options.type_map);
  read("threads", options.threads);
  read("max_force_error", options.budget.max_force_error);
  read("max_energy_error", options.budget.max_energy_error);
  read("max_stress_error", options.budget.max_stress_error);
  read("max_error", options.budget.max_error);
  read("head", options.head);
  read("report", options.report);
  read("retrain", options.retrain);
  read("time_limit", options.time_limit);
  read("allow_large_error", options.allow_large_error);
  read("engine", engine);
  read("checkpoint", checkpoint);
  read("recipe", recipe);
  read("recipe_file", recipe_file);
  options.tables.precision = engine_options("", precision).precision.value_or(DType::float32);
  if (!given.contains("input")) options.task = Task::distil;
  if (engine != "cpu" && engine != "cuda")
    fail("engine is {}, expected cpu or cuda", quote(engine));
  options.on_gpu = engine == "cuda";
  options.control.checkpoint = checkpoint;
  Recipe custom;
  for (const nb::handle bridge : given["algorithms"])
    custom.push_back(std::make_shared<PythonAlgorithm>(bridge));
  if (!recipe_file.empty()) options.plan = read_plan(recipe_file);
  if (!recipe.empty())
    options.plan = with_context("recipe", [&] { return parse_plan(recipe, false, custom); });
  const nb::object teacher = given["teacher"];
  if (!teacher.is_none()) options.teacher = std::make_shared<PythonTeacher>(teacher);

  Report report;
  run_interruptibly(options, [&] { report = run_task(options); });
  return nb::make_tuple(to_json_text(report), to_python_text(report.failure));
}

}  // namespace

void define_compression(nb::module_& module) {
  nb::class_<ModelArrays>(module, "ModelArrays")
      .def_prop_ro("type_map", [](const ModelArrays& arrays) { return arrays.model.type_map; })
      .def("names", &ModelArrays::names)
      .def("get", &ModelArrays::get)
      .def("set", &ModelArrays::set);
  nb::class_<LearnerArrays>(module, "LearnerArrays")
      .def("names", &LearnerArrays::names)
      .def("get", &LearnerArrays::get)
      .def("set", &LearnerArrays::set);
  module.def("compress", compress);
}

}  // namespace dpsinter
