// Gives each element a copy of a fitting net that all share. That changes no result, and later
// reductions then keep for each element only what it needs.
#include "compress/algorithms/configured.h"

namespace dpsinter {
namespace {

class SeparateNets final : public Configured {
 public:
  Model apply(Model model, const AlgorithmContext& /*context*/) const override {
    model.head().separate_nets();
    return model;
  }
};

}  // namespace

std::unique_ptr<Configured> make_separate_nets(Section& /*config*/) {
  return std::make_unique<SeparateNets>();
}

}  // namespace dpsinter
