#include "cli/common.h"
#include "compress/cast.h"
#include "compress/comparison.h"
#include "compress/tabulate.h"
#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "formats/dps/dps.h"
#include "systems/read_system.h"

namespace dpsinter::cli {
namespace {

// Above this RMS change of the forces in eV/Å, or this fraction of larger forces, there is a
// warning.
constexpr double notable_force_error = 1e-3;

// One line of the table.
struct Figure {
  const char* label;
  Errors Comparison::Side::*errors;
  ErrorSum Errors::*quantity;
  double (ErrorSum::*statistic)() const;

  const ErrorSum& sum(const Comparison::Side& side) const { return (side.*errors).*quantity; }
  double of(const Comparison::Side& side) const { return (sum(side).*statistic)(); }
};

constexpr auto from_original = &Comparison::Side::from_original;
constexpr auto from_labels = &Comparison::Side::from_labels;
constexpr std::array<Figure, 7> figures = {{
    {"energy error, RMS (eV/atom)", from_original, &Errors::energy_per_atom, &ErrorSum::rmse},
    {"energy error, mean shift (eV/atom)", from_original, &Errors::energy_per_atom,
     &ErrorSum::mean},
    {"force error, RMS (eV/Å)", from_original, &Errors::force, &ErrorSum::rmse},
    {"force error, largest (eV/Å)", from_original, &Errors::force, &ErrorSum::max},
    {"virial error, RMS (eV/atom)", from_original, &Errors::virial_per_atom, &ErrorSum::rmse},
    {"energy against labels, RMS (eV/atom)", from_labels, &Errors::energy_per_atom,
     &ErrorSum::rmse},
    {"force against labels, RMS (eV/Å)", from_labels, &Errors::force, &ErrorSum::rmse},
}};

Json side_to_json(const Comparison::Side& side, std::size_t bytes) {
  return {{"bytes", bytes},
          {"precision", name_of(side.precision)},
          {"microseconds_per_atom", 1e6 * side.seconds_per_atom},
          {"errors", to_json(side.from_original)},
          {"label_errors", to_json(side.from_labels)}};
}

std::string to_text(const Comparison& comparison, std::size_t bytes_before,
                    std::size_t bytes_after) {
  const Comparison::Side& before = comparison.before;
  const Comparison::Side& after = comparison.after;
  std::string text;
  const auto row = [&](std::string_view label, std::string_view left, std::string_view right) {
    text += fmt::format("{:<38}{:>12}{:>12}\n", label, left, right);
  };
  row("", "before", "after");
  row("precision", name_of(before.precision), name_of(after.precision));
  row("size", describe_bytes(bytes_before), describe_bytes(bytes_after));
  row("time per atom, one thread (µs)", fmt::format("{:.1f}", 1e6 * before.seconds_per_atom),
      fmt::format("{:.1f}", 1e6 * after.seconds_per_atom));
  for (const Figure& figure : figures) {
    if (figure.sum(after).count() == 0) continue;
    const auto number = [&](double value) {
      return value == 0 ? "0" : fmt::format("{:.{}e}", value, figure.errors == from_labels ? 4 : 1);
    };
    row(figure.label, number(figure.of(before)), number(figure.of(after)));
  }
  text += fmt::format(
      "\nMeasured on {} {}: {} atoms, with an RMS force of {:.3g} eV/Å.\n"
      "Errors are differences from the input model's own embedding, evaluated in float64.\n"
      "Both times are dpsinter's. The first is of the input as it is stored, with no tables "
      "added.\n",
      comparison.frames,
      comparison.on_probes ? "probe structures made for the purpose" : "frames of the data",
      comparison.atoms, comparison.rms_force);
  return comparison.on_probes ? text + "To measure on your own structures, add --data SYSTEM.\n"
                              : text;
}

class Compress final : public Command {
 public:
  Arguments arguments() override {
    const std::string unneeded = "As for dp, but not needed";
    return {{"-i,--input", &input_, "The model to compress"},
            {"-o,--output", &output_, "The .dps file to write"},
            {"--precision",
             &precision_,
             "The precision to store and run the model in",
             {"float32", "float64"}},
            {"--data", &data_, "Systems to measure the error on (default: probe structures)"},
            {"-s,--step",
             &tables_.step,
             "The finest table step allowed, in dp's units (default: set by the error)",
             {},
             {{0, 1000}}},
            {"-e,--extrapolate",
             &tables_.extrapolate,
             "How many times the trained range the tables cover",
             {},
             {{1, 1000}}},
            {"-f,--frequency", &frequency_, unneeded + ": pairs outside a table are always right"},
            {"-c,--checkpoint-folder", &checkpoint_folder_, unneeded},
            {"-t,--training-script", &training_script_, unneeded},
            {"-m,--mpi-log", &mpi_log_, unneeded, {"master", "collect", "workers"}},
            names_argument(names_),
            threads_argument(threads_),
            json_argument(json_)};
  }

  void run() override {
    const auto input = find_model(input_);
    const auto output = dps_output(output_);
    const ModelFile file = open_model(input);
    const auto before = std::make_shared<const Model>(
        with_context(input.string(), [&] { return with_names(file.model, names_); }));
    std::vector<System> systems;
    for (const std::string& path : data_) {
      for (const std::string& name : find_systems(path)) {
        protect(name, output);
        systems.push_back(read_system_for(*before, name));
      }
    }
    AtomicFile written(output);

    const int threads = thread_count(threads_);
    const auto after = std::make_shared<const Model>(
        with_context(input.string(), [&] { return apply_recipe(recipe(), *before, {threads}); }));
    const std::string bytes = with_context(input.string(), [&] { return write_dps(*after); });
    const bool changed = *after != file.model || file.format != "dps";
    if (changed) protect(input, output);
    const Comparison comparison = compare(before, after, std::move(systems), threads);
    warn_of_large_error(comparison);
    if (comparison.after.precision > comparison.before.precision) {
      log_warning(
          "{}: its weights are already rounded, and float64 does not undo that; start from a "
          "float64 model if there is one",
          input.string());
    }

    std::string text = to_text(comparison, file.bytes, bytes.size());
    if (!changed)
      text += fmt::format("{} is already compressed in this way, so nothing changed.\n",
                          input.string());
    if (!same_file(input, output)) {
      written.write(bytes);
      written.commit();
      text += fmt::format("Wrote {}\n", output.string());
    }
    if (!json_) return print_text(text);
    print_json({{"input", input.string()},
                {"output", output.string()},
                {"changed", changed},
                {"measured_on", comparison.on_probes ? "probes" : "data"},
                {"frames", comparison.frames},
                {"atoms", comparison.atoms},
                {"rms_force", comparison.rms_force},
                {"before", side_to_json(comparison.before, file.bytes)},
                {"after", side_to_json(comparison.after, bytes.size())}});
  }

 private:
  Recipe recipe() {
    tables_.precision = precision_ == "float32" ? DType::float32 : DType::float64;
    Recipe steps;
    steps.push_back(make_tabulate(tables_));
    steps.push_back(make_cast(tables_.precision));
    return steps;
  }

  void warn_of_large_error(const Comparison& comparison) const {
    const double error = comparison.after.from_original.force.rmse();
    if (error <= notable_force_error * std::max(comparison.rms_force, 1.0)) return;
    log_warning("forces change by {:.1e} eV/Å RMS; for less, {}", error,
                tables_.step > 0 ? "leave out --step" : "use --precision float64");
  }

  std::string input_ = "frozen_model";
  std::string output_ = "frozen_model_compressed";
  std::string precision_ = "float32";
  std::vector<std::string> data_;
  std::vector<std::string> names_;
  TableOptions tables_;
  std::int64_t threads_ = 0;
  bool json_ = false;
  std::int64_t frequency_ = -1;
  std::string checkpoint_folder_;
  std::string training_script_;
  std::string mpi_log_;
};

}  // namespace

std::unique_ptr<Command> make_compress() { return std::make_unique<Compress>(); }

}  // namespace dpsinter::cli
