#include "compress/outputs.h"

#include "core/error.h"
#include "formats/outputs.h"
#include "systems/read_system.h"

namespace dpsinter {
namespace {

// `what` is the file at `path`, in a word.
void require_own_name(const std::string& path, std::string_view what, const Inputs& inputs) {
  const auto place = [](const std::string& name) {
    std::error_code unknown;
    return std::filesystem::weakly_canonical(std::filesystem::absolute(name), unknown);
  };
  std::vector<std::string> taken = {inputs.output};
  if (!inputs.input.empty()) taken.push_back(inputs.input);
  for (const System& system : inputs.systems) taken.push_back(system.name);
  for (const std::string& name : taken) {
    if (place(name) == place(path)) fail("{}: the {} needs a name of its own", path, what);
    protect(name, path);
  }
}

void require_usable_checkpoint(const Inputs& inputs) {
  const std::filesystem::path& path = inputs.control.checkpoint;
  require_own_name(path, "checkpoint", inputs);
  if (!saved_run(inputs.control)) require_output(path, Output::dps);
  const AtomicFile writable(path);
}

}  // namespace

Outputs::Outputs(const CompressOptions& options, const Inputs& inputs)
    : model_path_(inputs.output) {
  if (!options.report.empty()) {
    require_own_name(options.report, "report", inputs);
    require_output(options.report, Output::report);
    report_.emplace(options.report);
  }
  if (!inputs.control.checkpoint.empty()) require_usable_checkpoint(inputs);
  if (options.task == Task::verify) return;
  for (const System& system : inputs.systems) protect(system.name, model_path_);
  // Plain `compress` may name its input as its output, as long as it changes nothing.
  if (options.task == Task::compress && (options.plan || options.searches()))
    protect(inputs.input, model_path_);
  model_.emplace(model_path_);
}

void Outputs::write_model(std::string_view bytes) {
  if (!model_) return write_file(model_path_, bytes);
  model_->write(bytes);
  model_->commit();
  model_.reset();
}

void Outputs::write_report(const Report& report) {
  if (!report_) return;
  report_->write(to_html(report));
  report_->commit();
}

}  // namespace dpsinter
