#include "train/optimizer.h"

#include "train/muon.h"
#include "train/soap.h"

namespace dpsinter::train {
namespace {

// Every learner has Adam built in, next to its weights.
class Adam final : public Optimizer {
 public:
  explicit Adam(Learner& learner) : learner_(learner) {}

  void step(const AdamStep& step, Communicator& ranks) override { learner_.update(step, ranks); }

 private:
  Learner& learner_;
};

}  // namespace

std::string name_of_state(const OptimizerSettings& settings) {
  if (settings.muon) return "HybridMuon";
  return settings.soap_axes ? "SOAP" : "";
}

std::unique_ptr<Optimizer> make_optimizer(const OptimizerSettings& settings, Learner& learner) {
  if (settings.muon) return make_muon(*settings.muon, learner);
  if (settings.soap_axes) return make_soap(*settings.soap_axes, learner);
  return std::make_unique<Adam>(learner);
}

}  // namespace dpsinter::train
