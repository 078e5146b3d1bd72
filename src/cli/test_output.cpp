#include "cli/test_output.h"

#include <fmt/format.h>

#include "formats/outputs.h"

namespace dpsinter::cli {
namespace {

struct Quantity {
  const char* label;
  const char* label_end;
  const char* unit;
  ErrorSum Errors::*sum;
};

constexpr std::array<Quantity, 8> quantities = {{
    {"Energy", "", "eV", &Errors::energy},
    {"Energy", "/Natoms", "eV", &Errors::energy_per_atom},
    {"Force ", "", "eV/Å", &Errors::force},
    {"Virial", "", "eV", &Errors::virial},
    {"Virial", "/Natoms", "eV", &Errors::virial_per_atom},
    {"Stress", "", "eV/Å^3", &Errors::stress},
    {"Atomic ener", "", "eV", &Errors::atomic_energy},
    {"Atomic virial", "", "eV", &Errors::atomic_virial},
}};

std::string error_lines(const Quantity& quantity, const Errors& errors, std::size_t width = 19) {
  const ErrorSum& sum = errors.*quantity.sum;
  if (sum.count() == 0) return {};
  const auto line = [&](const char* statistic, double value) {
    const std::string label = fmt::format("{} {}{}", quantity.label, statistic, quantity.label_end);
    return fmt::format("{:<{}}: {:e} {}\n", label, width, value, quantity.unit);
  };
  return line("MAE", sum.mae()) + line("RMSE", sum.rmse());
}

// With atomic labels, a tensor's one line is about them.
std::string tensor_lines(std::string_view name, const Errors& errors, bool atomic) {
  const auto line = [&](const char* end, const ErrorSum& sum) {
    return sum.count() == 0 ? "" : fmt::format("{}  RMSE{:<7}: {:e}\n", name, end, sum.rmse());
  };
  if (atomic) return line("", errors.atomic_values);
  return line("", errors.values) + line("/sqrtN", errors.values_per_root) +
         line("/N", errors.values_per_atom);
}

std::string lines_for(const Head& head, const Errors& errors, bool atomic) {
  if (head.takes_vectors())
    return tensor_lines(head.kind == Head::Kind::dipole ? "Dipole" : "Polarizability", errors,
                        atomic);
  if (head.kind == Head::Kind::dos) {
    return error_lines({"DOS", "", "Occupation/eV", &Errors::values}, errors) +
           error_lines({"DOS", "/Natoms", "Occupation/eV", &Errors::values_per_atom}, errors) +
           error_lines({"Atomic DOS", "", "Occupation/eV", &Errors::atomic_values}, errors);
  }
  if (head.kind == Head::Kind::property) {
    return error_lines({"PROPERTY", "", "units", &Errors::values}, errors, 24) +
           error_lines({"Atomic PROPERTY", "", "units", &Errors::atomic_values}, errors, 24);
  }
  std::string text;
  for (const Quantity& quantity : quantities) text += error_lines(quantity, errors);
  return text;
}

const std::vector<std::string> vector_columns = {"x", "y", "z"};
const std::vector<std::string> tensor_columns = {"xx", "xy", "xz", "yx", "yy",
                                                 "yz", "zx", "zy", "zz"};

}  // namespace

std::string describe_errors(const Head& head, const Errors& errors, bool atomic) {
  std::string text = lines_for(head, errors, atomic);
  if (!text.empty()) return text;
  return fmt::format(
      "There are no labels to compare with, such as a dump's fx fy fz. {}-d PREFIX writes the "
      "predictions.\n",
      head.is_energy() || atomic ? "" : "-a compares those of atoms. ");
}

Details::Open::Open(const std::string& path) : file(path) { require_table_output(path, "pred_"); }

Details::Details(const Head& head, std::string prefix, bool atomic)
    : head_(head), prefix_(std::move(prefix)), atomic_(atomic) {
  if (head.takes_vectors()) file("");
  if (!head.is_energy()) return;
  for (const char* suffix : {".e", ".e_peratom", ".f", ".v", ".v_peratom"}) file(suffix);
}

void Details::begin_system(const std::string& name) {
  system_ = header_text(name);
  for (auto& [suffix, open] : files_) open.has_header = false;
}

void Details::add(const Frame& frame, const Result& result) {
  if (head_.is_energy()) return add_energy(frame, result);
  if (head_.takes_vectors()) return add_tensor(frame, result);
  const std::string name(name_of(head_.kind));
  add_list(name, frame.labels.values, result.values);
  if (atomic_) add_list("a" + name, frame.labels.atomic_values, result.atomic_values);
  ++frames_;
}

void Details::add_energy(const Frame& frame, const Result& result) {
  const Labels& labels = frame.labels;
  const double per_atom = 1 / static_cast<double>(std::max<std::size_t>(frame.real_atoms(), 1));
  const double energy = labels.energy.value_or(0);
  const std::vector<std::string> scalar = {""};
  write(".e", "e", scalar, {&energy, 1}, {&result.energy, 1});
  write(".e_peratom", "e", scalar, {&energy, 1}, {&result.energy, 1}, per_atom);
  write(".f", "f", vector_columns, labels.forces, result.forces);
  write(".v", "v", tensor_columns, labels.virial, result.virial);
  write(".v_peratom", "v", tensor_columns, labels.virial, result.virial, per_atom);
  write(".s", "s", tensor_columns, stress_of(frame.cell, labels.virial),
        stress_of(frame.cell, result.virial));
  if (!atomic_) return;
  write(".ae", "e", scalar, labels.atomic_energy, result.atomic_energy);
  write(".av", "v", tensor_columns, labels.atomic_virial, result.atomic_virial);
}

void Details::add_tensor(const Frame& frame, const Result& result) {
  const bool is_dipole = head_.kind == Head::Kind::dipole;
  const std::vector<std::string>& components = is_dipole ? vector_columns : tensor_columns;
  const std::string_view symbol = is_dipole ? "" : "p";
  if (!atomic_) return write("", symbol, components, frame.labels.values, result.values);
  std::vector<std::string> columns;
  std::vector<double> label;
  std::vector<double> predicted;
  for (std::size_t i = 0; i < result.atomic_values.size(); ++i) {
    const std::size_t atom = i / head_.width;
    if (!frame.is_centre(atom) || head_.skips(frame.types[atom])) continue;
    columns.push_back(components[i % head_.width] +
                      std::to_string(columns.size() / head_.width + 1));
    predicted.push_back(result.atomic_values[i]);
    if (!frame.labels.atomic_values.empty()) label.push_back(frame.labels.atomic_values[i]);
  }
  write("", symbol, columns, label, predicted);
}

void Details::add_list(const std::string& name, std::span<const double> label,
                       std::span<const double> predicted) {
  Open open(fmt::format("{}.{}.out.{}", prefix_, name, frames_));
  open.file.write(fmt::format("# {0} - {1}: data_{2} pred_{2}\n", system_, frames_, name));
  for (std::size_t i = 0; i < predicted.size(); ++i)
    open.file.write(fmt::format("{:.18e} {:.18e}\n", label.empty() ? 0.0 : label[i], predicted[i]));
  open.file.commit();
}

void Details::commit() {
  for (auto& [suffix, open] : files_) open.file.commit();
}

Details::Open& Details::file(const std::string& suffix) {
  return files_.try_emplace(suffix, prefix_ + suffix + ".out").first->second;
}

void Details::write(const std::string& suffix, std::string_view symbol,
                    const std::vector<std::string>& columns, std::span<const double> label,
                    std::span<const double> predicted, double scale) {
  if (predicted.empty()) return;
  Open& open = file(suffix);
  std::string text;
  if (!std::exchange(open.has_header, true)) {
    text = fmt::format("# {}{}:", system_, suffix == ".s" ? " (eV/Å³)" : "");
    for (const char* side : {"data", "pred"}) {
      for (const std::string& column : columns)
        text += fmt::format(" {}_{}{}", side, symbol, column);
    }
    text += '\n';
  }
  for (std::size_t first = 0; first < predicted.size(); first += columns.size()) {
    for (const std::span<const double> side : {label, predicted}) {
      for (std::size_t i = first; i < first + columns.size(); ++i) {
        fmt::format_to(std::back_inserter(text), "{:.18e} ", side.empty() ? 0.0 : side[i] * scale);
      }
    }
    text.back() = '\n';
    open.file.write(text);
    text.clear();
  }
}

}  // namespace dpsinter::cli
