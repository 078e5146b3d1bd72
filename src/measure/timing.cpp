#include "measure/timing.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <fstream>
#include <string>

#include "core/progress.h"
#include "engine/cpu/kernels.h"

namespace dpsinter {
namespace {

// Some kernels advance a thread's clock only every few milliseconds. A sample of this many ticks is
// right to a few percent.
constexpr double ticks_in_sample = 10;

double thread_seconds() {
  timespec now{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

// It is measured, since clock_getres reports a nanosecond for coarse clocks too.
double thread_clock_tick() {
  double tick = HUGE_VAL;
  double before = thread_seconds();
  for (int changes = 0; changes < 3;) {
    const double now = thread_seconds();
    if (now == before) continue;
    tick = std::min(tick, now - before);
    before = now;
    ++changes;
  }
  return tick;
}

double median_of(std::vector<double>& values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

auto stage_shares(const Profile& before, const Profile& after) {
  auto shares = after.seconds;
  double total = 0;
  for (std::size_t i = 0; i < shares.size(); ++i) total += shares[i] -= before.seconds[i];
  for (double& share : shares) share /= total;
  return shares;
}

template <typename T>
double peak_rate(const std::string& instruction_set) {
  const cpu::Kernels<T>* kernels = cpu::find_kernels<T>(instruction_set);
  double best = 0;
  for (int trial = 0; trial < 20; ++trial) {
    std::array<T, 3> sink = {0.5, 1, 0};
    const Stopwatch clock;
    const double operations = kernels->saturate(1'000'000, sink.data());
    best = std::max(best, operations / clock.seconds());
  }
  return best;
}

}  // namespace

Timing time_steps(Evaluator& evaluator, const Frame& frame, double seconds) {
  const EngineInfo engine = evaluator.info();
  const Stopwatch clock;
  const Request request = request_for(evaluator.model());
  Result result;
  evaluator.compute(frame, result, request);
  Timing timing{.first = clock.seconds(), .cpu_time = engine.threads == 1 && engine.device.empty()};
  static const double tick = thread_clock_tick();
  const double least_sample = timing.cpu_time ? ticks_in_sample * tick : 0;
  const auto now = [&] { return timing.cpu_time ? thread_seconds() : clock.seconds(); };

  std::vector<double> times;
  std::vector<double> rates;
  const Profile at_start = evaluator.profile();
  Progress progress("timing", 100);
  for (double total = 0; times.empty() || total < seconds;) {
    const Profile before = evaluator.profile();
    const double start = now();
    double elapsed = 0;
    std::size_t steps = 0;
    do {
      evaluator.compute(frame, result, request);
      ++steps;
      elapsed = now() - start;
    } while (elapsed < least_sample);
    times.push_back(elapsed / static_cast<double>(steps));
    timing.steps += steps;
    const Profile after = evaluator.profile();
    const double spent = after[Stage::net] - before[Stage::net];
    rates.push_back(spent > 0 ? (after.net_operations - before.net_operations) / spent : 0);
    const auto percent = [&] {
      return total < seconds ? static_cast<std::size_t>(100 * total / seconds) : 100;
    };
    const std::size_t shown = percent();
    total += elapsed;
    progress.advance(percent() - shown);
  }
  timing.median = median_of(times);
  timing.best = times.front();
  timing.fitting_rate = std::ranges::max(rates);
  if (timing.fitting_rate > 0) timing.stage_shares = stage_shares(at_start, evaluator.profile());
  return timing;
}

double measure_peak_rate(const EngineInfo& engine) {
  return engine.precision == DType::float64 ? peak_rate<double>(engine.instruction_set)
                                            : peak_rate<float>(engine.instruction_set);
}

std::size_t peak_memory() {
  // Unlike getrusage, this does not count what the parent held before it started this program.
  std::ifstream status("/proc/self/status");
  std::size_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kibibytes) break;
  }
  return kibibytes * 1024;
}

}  // namespace dpsinter
