#include <map>

#include "cli/common.h"
#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "core/progress.h"
#include "engine/values.h"
#include "measure/errors.h"
#include "systems/io/npy.h"
#include "systems/read_system.h"

namespace dpsinter::cli {
namespace {

namespace fs = std::filesystem;

// The last part of the system's path, also when that is given as "." or ends in a slash.
std::string base_name(const std::string& system) {
  const fs::path path = fs::absolute(system).lexically_normal();
  return (path.has_filename() ? path : path.parent_path()).filename().string();
}

class EvalDesc final : public Command {
 public:
  Arguments arguments() override {
    return Arguments{{"-m,--model", &model_, "The model"}, head_argument(head_)} +
           systems_.arguments() +
           Arguments{{"-o,--output", &folder_, "The folder to write SYSTEM.npy into"},
                     {"--dtype",
                      &dtype_,
                      "The type to write; native is the precision computed in",
                      {"fp32", "fp64", "native"}}} +
           engine_.arguments();
  }

  void run() override {
    auto evaluator = engine_.open(model_, head_);
    if (const Model& model = evaluator->model(); !model.head().is_energy())
      evaluator = make_evaluator(std::make_shared<const Model>(with_every_type_selected(model)),
                                 engine_.options());
    std::map<fs::path, std::string> outputs;
    for (const std::string& name : systems_.find()) {
      const auto [entry, added] =
          outputs.emplace(fs::path(folder_) / (base_name(name) + ".npy"), name);
      require_output(entry->first, Output::array);
      if (!added) {
        fail("{} and {} would both be written to {}; run them one at a time", entry->second, name,
             entry->first.string());
      }
    }
    std::error_code error;
    fs::create_directories(folder_, error);
    if (error) fail("{}: cannot make the folder: {}", folder_, error.message());
    TypeOrder order;
    for (const auto& [path, name] : outputs)
      write(*evaluator, read_system_for(evaluator->model(), name, order), path);
  }

 private:
  void write(Evaluator& evaluator, const System& system, const fs::path& path) const {
    DType dtype = evaluator.info().precision;
    if (dtype_ != "native") dtype = dtype_ == "fp32" ? DType::float32 : DType::float64;
    const std::array<std::size_t, 3> shape = {system.frames.size(), system.frames.front().size(),
                                              evaluator.model().descriptor_size()};
    AtomicFile file(path);
    file.write(npy_header(dtype, shape));
    Result result;
    Progress progress(system.name, system.frames.size());
    for (std::size_t index = 0; index < system.frames.size(); ++index) {
      if (system.frames[index].size() != shape[1]) {
        fail("{}: it has {} atoms and the first frame has {}, so they make no one array",
             describe_frame(system, index), system.frames[index].size(), shape[1]);
      }
      compute_frame(evaluator, system, index, result,
                    {.descriptor = true, .values = !evaluator.model().head().is_energy()});
      file.write(encode(dtype, result.descriptor));
      progress.advance();
    }
    file.commit();
    log_info("wrote {}, of shape {}", path.string(), describe_shape(shape));
  }

  std::string model_ = "frozen_model";
  std::string head_;
  SystemArguments systems_;
  std::string folder_ = "desc";
  std::string dtype_ = "native";
  EngineArguments engine_;
};

}  // namespace

std::unique_ptr<Command> make_eval_desc() { return std::make_unique<EvalDesc>(); }

}  // namespace dpsinter::cli
