#include "systems/neighbor_stat.h"

#include <fmt/ranges.h>

#include "cli/common.h"
#include "core/error.h"
#include "core/progress.h"
#include "model/validate.h"
#include "systems/read_system.h"

namespace dpsinter::cli {
namespace {

class NeighborStatCommand final : public Command {
 public:
  Arguments arguments() override {
    return {
        {"-s,--system", &system_, "A system, or a folder to search for systems"},
        {.names = "-r,--rcut",
         .target = &rcut_,
         .help = "The cutoff in Å",
         .range = {{0.01, model_limits::rcut}},
         .required = true},
        {"-t,--type-map", &type_map_, "The elements, in the order to report (default: the data's)"},
        {"--mixed-type,--one-type", &mixed_, "Count all types as one"},
        threads_argument(threads_),
        json_argument(json_)};
  }

  void run() override {
    const bool given = !type_map_.empty();
    NeighborStat stat;
    for (const std::string& name : find_systems(system_)) {
      System system = read_system(name);
      for (const std::string& element : system.type_map) {
        if (!given && std::ranges::count(type_map_, element) == 0) type_map_.push_back(element);
      }
      match_types(system, type_map_, type_map_.empty() ? model_limits::types : type_map_.size());
      Progress progress(name, system.frames.size());
      for (std::size_t index = 0; index < system.frames.size(); ++index) {
        const Frame& frame = system.frames[index];
        std::size_t types = std::max(stat.max_neighbors.size(), type_map_.size());
        for (const int type : frame.types) types = std::max<std::size_t>(types, type + 1);
        stat.max_neighbors.resize(mixed_ ? 1 : types);
        with_context(describe_frame(system, index),
                     [&] { add_frame(stat, frame, rcut_, mixed_, thread_count(threads_)); });
        progress.advance();
      }
    }
    if (json_) {
      print_json({{"type_map", type_map_},
                  {"min_nbor_dist", stat.min_distance ? Json(*stat.min_distance) : Json()},
                  {"max_nbor_size", stat.max_neighbors}});
      return;
    }
    print_text(fmt::format("type_map: [{}]\nmin_nbor_dist: {}\nmax_nbor_size: [{}]\n",
                           fmt::join(type_map_, " "),
                           stat.min_distance ? fmt::format("{:f}", *stat.min_distance) : "none",
                           fmt::join(stat.max_neighbors, " ")));
  }

 private:
  std::string system_ = ".";
  double rcut_ = 0;
  std::vector<std::string> type_map_;
  bool mixed_ = false;
  std::int64_t threads_ = 0;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_neighbor_stat() { return std::make_unique<NeighborStatCommand>(); }

}  // namespace dpsinter::cli
