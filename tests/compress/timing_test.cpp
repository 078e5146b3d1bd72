// Which clock times a model.
#include "measure/timing.h"

#include <chrono>
#include <thread>

#include "support/models.h"

namespace dpsinter::test {
namespace {

constexpr std::chrono::duration<double> wait_in_step(0.02);

// An engine that waits in each step, as a thread does while other programs have its core.
class Waiting final : public Evaluator {
 public:
  explicit Waiting(EngineInfo info) : Evaluator(share(random_model({}))), info_(std::move(info)) {}

  EngineInfo info() const override { return info_; }

 private:
  void run(const Job& /*job*/, Result& /*result*/) override {
    std::this_thread::sleep_for(wait_in_step);
  }

  EngineInfo info_;
};

double step_seconds(const EngineInfo& info) {
  Waiting engine(info);
  return time_steps(engine, random_frame(engine.model(), 64, 1), 0).median;
}

TEST(Timing, WaitingCountsOnlyWithSeveralThreadsOrAGpu) {
  EXPECT_LT(step_seconds({.threads = 1}), wait_in_step.count() / 2);
  EXPECT_GE(step_seconds({.threads = 2}), wait_in_step.count());
  EXPECT_GE(step_seconds({.threads = 1, .device = "a GPU"}), wait_in_step.count());
}

}  // namespace
}  // namespace dpsinter::test
