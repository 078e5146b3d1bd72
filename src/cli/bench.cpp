#include "cli/common.h"
#include "core/error.h"
#include "core/progress.h"
#include "core/text.h"
#include "measure/timing.h"
#include "systems/read_system.h"

namespace dpsinter::cli {
namespace {

class Bench final : public Command {
 public:
  Arguments arguments() override {
    return Arguments{
               {.names = "-m,--model", .target = &model_, .help = "The model", .required = true},
               {.names = "-s,--system",
                .target = &system_,
                .help = "A system, whose first frame is timed",
                .required = true},
               {.names = "--replicate",
                .target = &copies_,
                .help = "Copies of the cell along a, b and c",
                .range = {{1, 1e6}},
                .count = 3},
               {.names = "--seconds",
                .target = &seconds_,
                .help = "How long to time for",
                .range = {{0, 86400}}},
               head_argument(head_),
               json_argument(json_)} +
           engine_.arguments();
  }

  void run() override {
    const Stopwatch clock;
    const auto evaluator = engine_.open(model_, head_);
    const double load_seconds = clock.seconds();
    TypeOrder order;
    const System system = read_system_for(evaluator->model(), find_systems(system_).front(), order);
    std::size_t atoms = 0;
    const Timing timing = with_context(describe_frame(system, 0), [&] {
      std::array<std::size_t, 3> copies{};
      std::copy_n(copies_.begin(), copies.size(), copies.begin());
      const Frame frame = replicate(system.frames.front(), copies);
      atoms = frame.real_atoms();
      if (atoms == 0) fail("there are no atoms to time");
      return time_steps(*evaluator, frame, seconds_);
    });
    const EngineInfo engine = evaluator->info();
    const double per_atom = 1e6 / static_cast<double>(atoms);
    const double peak = timing.fitting_rate > 0 ? measure_peak_rate(engine) : 0;

    if (json_) {
      Json json = {{"model", model_},
                   {"system", system.name},
                   {"engine", to_json(engine)},
                   {"atoms", atoms},
                   {"steps", timing.steps},
                   {"clock", timing.cpu_time ? "cpu" : "wall"},
                   {"microseconds_per_atom", timing.median * per_atom},
                   {"best_microseconds_per_atom", timing.best * per_atom},
                   {"load_seconds", load_seconds},
                   {"first_step_seconds", timing.first},
                   {"peak_memory_bytes", peak_memory()}};
      if (peak > 0) {
        json.update({{"fitting_gflops", timing.fitting_rate / 1e9}, {"peak_gflops", peak / 1e9}});
        for (std::size_t i = 0; i < stage_names.size(); ++i) {
          json["stage_microseconds_per_atom"][stage_names[i]] =
              timing.stage_shares[i] * timing.median * per_atom;
        }
      }
      print_json(json);
      return;
    }
    std::string text = fmt::format(
        "engine       {}\n"
        "atoms        {}\n"
        "time         {:.3f} µs per atom per step (median of {} steps; best {:.3f})\n"
        "clock        {}\n"
        "start        {:.3f} s to load, {:.3f} s for the first step\n"
        "peak memory  {}\n",
        describe(engine), atoms, timing.median * per_atom, timing.steps, timing.best * per_atom,
        timing.cpu_time ? "the thread's CPU time" : "wall time, which other programs can add to",
        load_seconds, timing.first, describe_bytes(peak_memory()));
    if (peak > 0) {
      text += fmt::format(
          "fitting net  {:.1f} GFLOP/s per thread at best, {:.0f}% of the core's peak\n",
          timing.fitting_rate / 1e9, 100 * timing.fitting_rate / peak);
      text += "\nstage        µs per atom   share\n";
      for (std::size_t i = 0; i < stage_names.size(); ++i) {
        const double share = timing.stage_shares[i];
        text += fmt::format("{:<12} {:>11.3f} {:>6.0f}%\n", stage_names[i],
                            share * timing.median * per_atom, 100 * share);
      }
    }
    print_text(text);
  }

 private:
  std::string model_;
  std::string head_;
  std::string system_;
  std::vector<std::int64_t> copies_ = {1, 1, 1};
  double seconds_ = 2;
  bool json_ = false;
  EngineArguments engine_;
};

}  // namespace

std::unique_ptr<Command> make_bench() { return std::make_unique<Bench>(); }

}  // namespace dpsinter::cli
