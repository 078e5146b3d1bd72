#include "compress/driver.h"

#include "compress/halves.h"
#include "compress/make_model.h"
#include "compress/search/search.h"
#include "compress/search/value_search.h"
#include "core/error.h"
#include "train/cuda/choose_gpu.h"

namespace dpsinter {
namespace {

void require_one_job(const RunControl& control) {
  std::string first = control.job;
  control.ranks->broadcast(first, 0);
  control.ranks->together([&] {
    if (control.job != first)
      fail("its model, recipe or frames are not those of rank 0, but ranks train one model");
  });
}

}  // namespace

Report run_task(const CompressOptions& options) {
  train::Communicator& ranks = *options.control.ranks;
  Inputs inputs;
  std::unique_ptr<Outputs> outputs;
  ranks.together([&] {
    require_consistent(options);
    inputs = read_inputs(options);
    if (ranks.rank() == 0) outputs = std::make_unique<Outputs>(options, inputs);
  });
  require_one_job(inputs.control);
  if (options.on_gpu) inputs.control.gpu = train::choose_gpu(ranks);

  Report report{.input = inputs.input, .output = inputs.output};
  if (options.task == Task::verify && !inputs.model->head().is_energy()) {
    search::verify_values(options, inputs, report);
  } else if (options.budget.max_error) {
    search::find_fastest_for_values(options, inputs, *outputs, report);
  } else if (options.task == Task::verify) {
    search::verify(options, inputs, report);
  } else if (options.searches()) {
    search::find_fastest(options, inputs, *outputs, report);
  } else {
    const MadeModel made = make_model(options, inputs);
    ranks.together([&] {
      if (outputs) deliver(made, options, inputs, *outputs, report);
    });
  }
  const bool exists = report.written || options.task == Task::verify;
  if (inputs.both_halves && exists) check_whole_model(options, inputs, report);
  std::visit(
      [&](auto& evidence) {
        if constexpr (requires { evidence.provenance; }) {
          evidence.provenance =
              provenance_of(options.command, report.input, exists ? report.output : "");
        }
      },
      report.evidence);
  if (outputs) outputs->write_report(report);
  return report;
}

}  // namespace dpsinter
