// The files that a task writes.
#pragma once

#include "compress/inputs.h"
#include "compress/report/report.h"
#include "core/file.h"

namespace dpsinter {

// They are checked and opened before the work, so that a name that cannot be written costs none.
class Outputs {
 public:
  // Fails if an output would replace an input, another output, or a file of another kind.
  Outputs(const CompressOptions& options, const Inputs& inputs);

  // A search calls this for each better model.
  void write_model(std::string_view bytes);
  // Does nothing unless the options name an HTML file.
  void write_report(const Report& report);

 private:
  std::filesystem::path model_path_;
  std::optional<AtomicFile> model_;
  std::optional<AtomicFile> report_;
};

}  // namespace dpsinter
