// dpsinter._native: one frame at a time, in arrays whose shapes the Python side has checked.
#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <mutex>
#include <shared_mutex>

#include "binding.h"
#include "core/error.h"
#include "core/log.h"
#include "core/shared_files.h"
#include "engine/engines.h"
#include "engine/values.h"
#include "formats/dps/dps.h"
#include "formats/model_file.h"
#include "formats/model_paths.h"
#include "formats/outputs.h"
#include "measure/deviation.h"
#include "program/slots.h"
#include "systems/verlet_list.h"
#include "tune/tuner.h"

namespace dpsinter {
namespace {

constexpr double skin = 1;  // In Å.

Frame to_frame(const Input<double>& positions, const Input<int>& types, const Mat3& cell,
               const std::array<bool, 3>& periodic, const Input<double>& fparam,
               const Input<double>& aparam) {
  Frame frame{.cell = {cell, periodic},
              .positions = std::vector<Vec3>(positions.size() / 3),
              .types = to_vector(types),
              .fparam = to_vector(fparam),
              .aparam = to_vector(aparam)};
  for (std::size_t i = 0; i < 3 * frame.positions.size(); ++i) {
    frame.positions[i / 3][i % 3] = positions.data()[i];
  }
  return frame;
}

// A forked child has only the thread that forked, so what another thread had locked or half
// written would stay so for ever. A fork therefore waits for the calls that are under way.
struct ForkGate {
  std::mutex entry;  // A fork that waits holds this, so that no new call overtakes it.
  std::shared_mutex calls;
};

// It is never freed, because threads can still be in a call when the process exits.
ForkGate* fork_gate = new ForkGate;

// While its own fork has the gate, a thread can still run Python, and so a model's finalizer.
thread_local bool holds_fork_gate = false;

// As run_released(), for work that calls no Python and that no fork may interrupt.
template <typename Work>
void run_between_forks(Work work) {
  run_released([&] {
    if (holds_fork_gate) return work();
    std::unique_lock entry(fork_gate->entry);
    const std::shared_lock call(fork_gate->calls);
    entry.unlock();
    work();
  });
}

void register_fork_gate() {
  const auto close = [] {
    const nb::gil_scoped_release released;
    fork_gate->entry.lock();
    fork_gate->calls.lock();
    holds_fork_gate = true;
  };
  const auto open = [] {
    holds_fork_gate = false;
    fork_gate->calls.unlock();
    fork_gate->entry.unlock();
  };
  // The child's thread is not the owner of the old gate's locks.
  const auto replace = [] {
    holds_fork_gate = false;
    fork_gate = new ForkGate;
  };
  nb::module_::import_("os").attr("register_at_fork")(
      nb::arg("before") = nb::cpp_function(close),
      nb::arg("after_in_parent") = nb::cpp_function(open),
      nb::arg("after_in_child") = nb::cpp_function(replace));
}

class Potential {
 public:
  // The engine and the precision by name, and the number of threads.
  using Options = std::tuple<std::string, std::string, int>;
  // A pickle holds the model itself, as .dps, since its file can change.
  using State = std::tuple<nb::bytes, Options>;

  Potential(const Path& path, const std::string& engine, const std::string& precision, int threads,
            const std::string& head)
      : options_(engine, precision, threads) {
    start([&] {
      path_ = find_model(path);
      ModelFile file = open_model(path_, head);
      samples_ = std::move(file.samples);
      return std::make_shared<const Model>(std::move(file.model));
    });
  }
  explicit Potential(const State& state) : options_(std::get<Options>(state)) {
    const auto& bytes = std::get<nb::bytes>(state);
    const std::string_view dps(bytes.c_str(), bytes.size());
    start([&] { return std::make_shared<const Model>(read_dps(dps)); });
  }
  // The two share the model, and compute independently.
  Potential(const Potential& other) : options_(other.options_) {
    start([&] { return other.model_; });
  }

  State state() const {
    std::string dps;
    run_between_forks([&] { dps = write_dps(*model_); });
    return {nb::bytes(dps.data(), dps.size()), options_};
  }

  // A sentence on the overflow of `sel` since the last call, or "" if there was none.
  std::string take_overflow() {
    Overflow overflow;
    run_between_forks([&] {
      const std::lock_guard lock(mutex_);
      overflow = evaluator_->take_overflow();
    });
    return overflow.overflowed_atoms > 0 ? describe_overflow(overflow, *model_) : "";
  }

  // Returns the number of atom-steps so far, and of those that needed a guard's original.
  std::tuple<std::size_t, std::size_t> guard_use() {
    GuardUse use;
    run_between_forks([&] {
      const std::lock_guard lock(mutex_);
      use = evaluator_->guard_use();
    });
    return {use.atoms, use.on_original};
  }

  // Returns a sentence on that, or "" if there is no guard or no frame since the last call.
  std::string take_guard_report() {
    const auto [atoms, on_original] = guard_use();
    const bool is_new = std::exchange(reported_atoms_, atoms) != atoms;
    return model().guard && is_new ? GuardUse{atoms, on_original}.describe(model()) : "";
  }

  // From here on the model tunes itself in advance().
  void start_tuning(double max_force_error, const Path& save, const Path& report,
                    const std::string& name) {
    run_between_forks([&] {
      const std::lock_guard lock(mutex_);
      auto tuner = std::make_unique<tune::Tuner>(
          ModelFile{.model = *model_, .samples = std::move(samples_)}, path_.empty() ? name : path_,
          engine_settings(),
          tune::Settings{max_force_error, save, report, {}, [this](const std::string& line) {
                           lines_.push_back(line);
                         }});
      tuner_ = tuner.get();
      evaluator_ = std::move(tuner);
    });
  }

  // This and the next return the lines for the log.
  std::vector<std::string> advance(const Input<double>& positions, const Input<int>& types,
                                   const Mat3& cell, const std::array<bool, 3>& periodic,
                                   const Input<double>& fparam, const Input<double>& aparam,
                                   std::int64_t step) {
    const Frame frame = to_frame(positions, types, cell, periodic, fparam, aparam);
    return with_tuner([&] {
      validate(frame);
      tuner_->advance(frame, step);
    });
  }
  std::vector<std::string> end_run() {
    return with_tuner([&] { tuner_->end_run(); });
  }

  // Returns the RMS and the largest force error of this run, and its gain in speed.
  std::array<double, 3> run_figures() {
    tune::Tally tally;
    with_tuner([&] { tally = tuner_->tally(); });
    return {tally.force_error(), tally.largest_error(), tally.steps().gain()};
  }

  bool guarded() const { return model_->guard || tuner_ != nullptr; }
  const Model& model() const { return evaluator_->model(); }
  std::size_t searches() const { return list_->searches(); }

  // With a `component` of the frame's value, the energy and the forces are those of that component.
  nb::tuple compute(const Input<double>& positions, const Input<int>& types, const Mat3& cell,
                    const std::array<bool, 3>& periodic, const Input<double>& fparam,
                    const Input<double>& aparam, bool atomic_virial, bool descriptor,
                    bool keep_list, std::optional<std::size_t> component) {
    const Frame frame = to_frame(positions, types, cell, periodic, fparam, aparam);
    if (component && *component >= model().head().width)
      fail("there is no component {}", *component);
    Result result;
    run_between_forks([&] {
      const std::lock_guard lock(mutex_);
      const std::vector<double> weights =
          component ? weights_of_component(model().head(), frame, *component)
                    : std::vector<double>();
      const Request request{atomic_virial, descriptor, !model().head().is_energy(), weights};
      if (descriptor && request.values) return describer().compute(frame, result, request);
      if (keep_list) return evaluator_->compute(frame, *list_, result, request);
      evaluator_->compute(frame, result, request);
    });
    result.guard_weights.resize(frame.size());
    return nb::make_tuple(
        result.energy, to_array(std::move(result.forces)),
        to_array({result.virial.begin(), result.virial.end()}),
        to_array(std::move(result.atomic_energy)), to_array(std::move(result.atomic_virial)),
        to_array(std::move(result.descriptor)), to_array(std::move(result.guard_weights)),
        to_array(std::move(result.values)), to_array(std::move(result.atomic_values)));
  }

 private:
  EngineOptions engine_settings() const {
    const auto& [engine, precision, threads] = options_;
    EngineOptions options = engine_options(engine, precision);
    options.threads = threads;
    return options;
  }

  Evaluator& describer() {
    if (!describer_)
      describer_ = make_evaluator(std::make_shared<const Model>(with_every_type_selected(*model_)),
                                  engine_settings());
    return *describer_;
  }

  // It does nothing unless the model tunes itself.
  template <typename Work>
  std::vector<std::string> with_tuner(Work work) {
    std::vector<std::string> lines;
    run_between_forks([&] {
      const std::lock_guard lock(mutex_);
      if (tuner_ != nullptr) work();
      lines.swap(lines_);
    });
    return lines;
  }

  template <typename GetModel>
  void start(GetModel get_model) {
    run_between_forks([&] {
      model_ = get_model();
      evaluator_ = make_evaluator(model_, engine_settings());
    });
    list_ = std::make_unique<VerletList>(skin, evaluator_->info().threads);
  }

  Options options_;
  std::shared_ptr<const Model> model_;
  std::unique_ptr<Evaluator> evaluator_;
  std::unique_ptr<Evaluator> describer_;  // It is made on first use, for a model of values.
  // These are for tuning. The tuner is then the evaluator.
  std::string path_;
  NamedArrays samples_;
  tune::Tuner* tuner_ = nullptr;
  std::vector<std::string> lines_;
  std::unique_ptr<VerletList> list_;
  std::size_t reported_atoms_ = 0;
  std::mutex mutex_;
};

// The least `sel` that holds every neighbour in the frame, and is nowhere below the graph's.
std::vector<std::size_t> sel_to_hold(const program::SlotLayout& layout, const Frame& frame) {
  NeighborGrid grid;
  grid.build(frame, layout.rcut);
  std::vector<std::size_t> needed = layout.sel;
  std::vector<Neighbor> buffer;
  for (const std::uint32_t centre : grid.centres()) {
    std::vector<std::size_t> counts(needed.size());
    for (const Neighbor& neighbor : grid.find(centre, buffer)) {
      const std::size_t slots = needed.size() == 1 ? 0 : neighbor.type;
      needed[slots] = std::max(needed[slots], ++counts[slots]);
    }
  }
  return needed;
}

// The offsets and the neighbours for an exported graph, how many atoms had too many, and the `sel`
// that would do.
nb::tuple slots_for_graph(std::size_t ntypes, double rcut, const std::vector<std::size_t>& sel,
                          std::optional<std::size_t> max_neighbors, const Input<double>& positions,
                          const Input<int>& types, const Mat3& cell,
                          const std::array<bool, 3>& periodic, const Input<double>& fparam,
                          const Input<double>& aparam) {
  const program::SlotLayout layout{ntypes, rcut, sel, max_neighbors};
  const Frame frame = to_frame(positions, types, cell, periodic, fparam, aparam);
  program::Slots slots;
  std::vector<std::size_t> needed_sel = sel;
  run_between_forks([&] {
    slots = program::fill_slots(layout, frame);
    if (slots.overflowed_atoms > 0) needed_sel = sel_to_hold(layout, frame);
  });
  return nb::make_tuple(to_array(std::move(slots.offsets), {frame.size(), layout.count(), 3}),
                        to_array(std::move(slots.neighbors), {frame.size(), layout.count()}),
                        slots.overflowed_atoms, needed_sel);
}

// Each row is an energy, nine virial components and the forces. With `from_labels` the last row
// holds the labels. Returns the seven columns of model_devi.out, and then each atom's deviation.
auto deviation(const Input<double>& rows, const Input<int>& types, bool from_labels,
               std::optional<double> relative_force, std::optional<double> relative_virial) {
  Frame frame{.types = to_vector(types)};
  const std::size_t width = 10 + 3 * frame.size();
  if (rows.size() % width != 0 || rows.size() < (from_labels ? 2 : 1) * width) {
    fail("expected rows of {} values", width);
  }
  std::vector<Result> results;
  for (const double* row = rows.data(); row < rows.data() + rows.size(); row += width) {
    results.push_back({.energy = row[0], .forces = {row + 10, row + width}});
    std::copy_n(row + 1, 9, results.back().virial.begin());
  }
  if (from_labels) {
    frame.labels = as_labels(results.back());
    results.pop_back();
  }
  Deviation d = measure_deviation(frame, results, {from_labels, relative_force, relative_virial});
  d.atomic_force.insert(d.atomic_force.begin(),
                        {d.virial.max, d.virial.min, d.virial.average, d.force.max, d.force.min,
                         d.force.average, d.energy});
  return to_array(std::move(d.atomic_force));
}

// Fails if deviations cannot be added to the file, or must not be.
void check_table(const Path& path) {
  run_released([&] {
    require_table_output(path);
    const AppendedFile writable(path);
  });
}

void append_table(const Path& path, const std::string& text) {
  run_released([&] {
    AppendedFile file(path);
    file.write(text);
    file.commit();
  });
}

// DeePMD-kit raises either of its two bases for bad input.
void define_error(nb::module_& module) {
  const nb::object error = nb::steal(PyErr_NewExceptionWithDoc(
      "dpsinter.Error", "Bad input, or a result that is not finite.",
      nb::make_tuple(nb::handle(PyExc_ValueError), nb::handle(PyExc_RuntimeError)).ptr(), nullptr));
  module.attr("Error") = error;
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error& caught) {
          PyErr_SetObject(static_cast<PyObject*>(type), to_python_text(caught.what()).ptr());
        }
      },
      error.inc_ref().ptr());
}

}  // namespace
}  // namespace dpsinter

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace dpsinter;
  // Calculators in a script's globals often outlive the module, which is no fault of the script's.
  nb::set_leak_warnings(false);
  define_error(module);
  register_fork_gate();
  module.attr("version") = DPSINTER_VERSION;
  nb::class_<Potential>(module, "Potential")
      .def(nb::init<const Path&, const std::string&, const std::string&, int, const std::string&>())
      .def("__getstate__", &Potential::state)
      .def("__setstate__",
           [](Potential& p, const Potential::State& state) { new (&p) Potential(state); })
      .def("__deepcopy__", [](const Potential& p, nb::handle /*memo*/) { return new Potential(p); })
      .def_prop_ro("type_map", [](const Potential& p) { return p.model().type_map; })
      .def_prop_ro("ntypes", [](const Potential& p) { return p.model().ntypes; })
      .def_prop_ro("rcut", [](const Potential& p) { return p.model().rcut(); })
      .def_prop_ro("dim_fparam", [](const Potential& p) { return p.model().fparam.size(); })
      .def_prop_ro("default_fparam", [](const Potential& p) { return p.model().fparam.defaults; })
      .def_prop_ro("dim_aparam", [](const Potential& p) { return p.model().aparam.size(); })
      .def_prop_ro("dim_descriptor", [](const Potential& p) { return p.model().descriptor_size(); })
      .def_prop_ro("kind",
                   [](const Potential& p) { return std::string(name_of(p.model().head().kind)); })
      .def_prop_ro("output", [](const Potential& p) { return describe_output(p.model().head()); })
      .def_prop_ro("output_name", [](const Potential& p) { return p.model().head().name; })
      .def_prop_ro("width", [](const Potential& p) { return p.model().head().width; })
      .def_prop_ro("intensive", [](const Potential& p) { return p.model().head().intensive; })
      .def_prop_ro("excluded", [](const Potential& p) { return p.model().head().excluded; })
      .def_prop_ro("searches", &Potential::searches)
      .def("take_overflow", &Potential::take_overflow)
      .def_prop_ro("guarded", &Potential::guarded)
      .def("start_tuning", &Potential::start_tuning)
      .def("advance", &Potential::advance)
      .def("end_run", &Potential::end_run)
      .def("run_figures", &Potential::run_figures)
      .def("guard_use", &Potential::guard_use)
      .def("take_guard_report", &Potential::take_guard_report)
      .def("compute", &Potential::compute, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("deviation", deviation);
  module.def("check_table", check_table);
  module.def("append_table", append_table);
  module.def("fill_slots", slots_for_graph);
  define_compression(module);
  define_files(module);
}
