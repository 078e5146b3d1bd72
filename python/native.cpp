// dpsinter._native: one frame at a time, in arrays whose shapes the Python side has checked.
#include <algorithm>
#include <mutex>

#include "binding.h"
#include "core/error.h"
#include "core/log.h"
#include "engine/engines.h"
#include "formats/model_file.h"
#include "formats/model_paths.h"
#include "measure/deviation.h"
#include "program/slots.h"
#include "systems/verlet_list.h"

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

class Potential {
 public:
  Potential(const Path& path, const std::string& engine, const std::string& precision,
            int threads) {
    run_released([&] {
      EngineOptions options = engine_options(engine, precision);
      options.threads = threads;
      evaluator_ =
          make_evaluator(std::make_shared<const Model>(load_model(find_model(path))), options);
    });
    list_ = std::make_unique<VerletList>(skin, evaluator_->info().threads);
  }

  const Model& model() const { return evaluator_->model(); }
  std::size_t searches() const { return list_->searches(); }

  nb::tuple compute(const Input<double>& positions, const Input<int>& types, const Mat3& cell,
                    const std::array<bool, 3>& periodic, const Input<double>& fparam,
                    const Input<double>& aparam, bool atomic_virial, bool descriptor,
                    bool keep_list) {
    const Frame frame = to_frame(positions, types, cell, periodic, fparam, aparam);
    Result result;
    run_released([&] {
      const std::lock_guard lock(mutex_);
      const Request request{atomic_virial, descriptor};
      if (keep_list) return evaluator_->compute(frame, *list_, result, request);
      evaluator_->compute(frame, result, request);
    });
    return nb::make_tuple(result.energy, to_array(std::move(result.forces)),
                          to_array({result.virial.begin(), result.virial.end()}),
                          to_array(std::move(result.atomic_energy)),
                          to_array(std::move(result.atomic_virial)),
                          to_array(std::move(result.descriptor)));
  }

 private:
  std::unique_ptr<Evaluator> evaluator_;
  std::unique_ptr<VerletList> list_;
  std::mutex mutex_;
};

// The offsets and the neighbours for an exported graph, and how many atoms had too many.
nb::tuple slots_for_graph(std::size_t ntypes, double rcut, const std::vector<std::size_t>& sel,
                          std::optional<std::size_t> max_neighbors, const Input<double>& positions,
                          const Input<int>& types, const Mat3& cell,
                          const std::array<bool, 3>& periodic, const Input<double>& fparam,
                          const Input<double>& aparam) {
  const program::SlotLayout layout{ntypes, rcut, sel, max_neighbors};
  const Frame frame = to_frame(positions, types, cell, periodic, fparam, aparam);
  program::Slots slots;
  run_released([&] { slots = program::fill_slots(layout, frame); });
  return nb::make_tuple(to_array(std::move(slots.offsets), {frame.size(), layout.count(), 3}),
                        to_array(std::move(slots.neighbors), {frame.size(), layout.count()}),
                        slots.overflowed_atoms);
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
  module.attr("version") = DPSINTER_VERSION;
  nb::class_<Potential>(module, "Potential")
      .def(nb::init<const Path&, const std::string&, const std::string&, int>())
      .def_prop_ro("type_map", [](const Potential& p) { return p.model().type_map; })
      .def_prop_ro("ntypes", [](const Potential& p) { return p.model().ntypes(); })
      .def_prop_ro("rcut", [](const Potential& p) { return p.model().rcut(); })
      .def_prop_ro("dim_fparam", [](const Potential& p) { return p.model().fparam.size(); })
      .def_prop_ro("dim_aparam", [](const Potential& p) { return p.model().aparam.size(); })
      .def_prop_ro("dim_descriptor", [](const Potential& p) { return p.model().descriptor_size(); })
      .def_prop_ro("searches", &Potential::searches)
      .def("compute", &Potential::compute);
  module.def("deviation", deviation);
  module.def("fill_slots", slots_for_graph);
  define_compression(module);
}
