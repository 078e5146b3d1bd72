#include "cli/common.h"
#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "ipi/client.h"
#include "ipi/config.h"
#include "systems/io/limits.h"
#include "tune/tuner.h"

namespace dpsinter::cli {
namespace {

class Ipi final : public Command {
 public:
  Arguments arguments() override {
    return Arguments{{.names = "CONFIG",
                      .target = &path_,
                      .help = "The JSON file, as for dp_ipi",
                      .required = true}} +
           engine_.arguments();
  }

  void run() override {
    const std::string json = read_file(path_, ipi::max_config_bytes);
    const ipi::Config config = with_context(path_, [&] { return ipi::parse_config(json); });
    if (config.verbose) set_log_level(LogLevel::debug);
    const auto evaluator = open(config);
    const Model& model = evaluator->model();
    if (model.fparam.required() || model.aparam.required()) {
      fail("{}: the model needs fparam or aparam, which i-PI does not send", config.graph_file);
    }
    std::vector<int> types = read_types(config, model);

    const std::string server = "i-PI at " + config.address.describe();
    const std::size_t frames = with_context(server, [&] {
      const ipi::Connection connection(config.address);
      log_info("connected to {}, with {} atoms on {}", server, types.size(),
               describe(evaluator->info()));
      return ipi::serve(connection, *evaluator, std::move(types));
    });
    log_info("{} has finished, after {} frames", server, frames);
    if (auto* tuner = dynamic_cast<tune::Tuner*>(evaluator.get())) tuner->end_run();
  }

 private:
  std::unique_ptr<Evaluator> open(const ipi::Config& config) const {
    if (!config.max_force_error) return engine_.open(config.graph_file);
    const std::string path = find_model(config.graph_file);
    const ModelFile file = open_model(path);
    return with_context(path_, [&] {
      return std::make_unique<tune::Tuner>(
          file, path, engine_.options(),
          tune::Settings{*config.max_force_error, config.save, config.report});
    });
  }

  static std::vector<int> read_types(const ipi::Config& config, const Model& model) {
    const std::string xyz = read_file(config.coord_file, system_limits::file_bytes);
    return with_context(config.coord_file, [&] { return ipi::parse_types(xyz, config, model); });
  }

  std::string path_;
  EngineArguments engine_;
};

}  // namespace

std::unique_ptr<Command> make_ipi() { return std::make_unique<Ipi>(); }

}  // namespace dpsinter::cli
