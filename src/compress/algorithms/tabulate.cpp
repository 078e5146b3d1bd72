#include "compress/algorithms/tabulate.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/progress.h"
#include "core/threads.h"
#include "tables/dpa4c_table.h"

namespace dpsinter {
namespace {

class Tabulate final : public Algorithm {
 public:
  explicit Tabulate(const TableOptions& options) : options_(options) {
    if (options.precision < DType::float32)
      fail("tabulate: the precision must be float32 or float64");
    if (!(options.extrapolate >= 1 && options.extrapolate <= 1000)) {
      fail("tabulate: extrapolate is {}, expected 1 to 1000", options.extrapolate);
    }
    if (!(options.step >= 0 && options.step <= 1000)) {
      fail("tabulate: the step is {}, expected 0 to 1000", options.step);
    }
  }

  Step step() const override {
    nlohmann::json config = {{"precision", name_of(options_.precision)},
                             {"extrapolate", options_.extrapolate},
                             {"step", options_.step}};
    if (options_.order > 0) config["order"] = options_.order;
    if (options_.tolerance > 0) config["tolerance"] = options_.tolerance;
    return {"tabulate", config.dump()};
  }

  Model apply(Model model, const AlgorithmContext& context) const override {
    // Tables made from weights that have since been rounded would differ, and for the worse.
    const auto last = std::find_if(model.history.rbegin(), model.history.rend(),
                                   [](const Step& step) { return step.algorithm == "tabulate"; });
    const bool repeated = last != model.history.rend() && *last == step();
    for (Block& block : model.blocks) {
      // An engine makes an exact table of DPA-4C in milliseconds.
      if (block.is_dpa4c()) {
        if (options_.tolerance > 0 && !(repeated && has_tables(block)))
          tabulate_dpa4c(block, options_.tolerance, options_.precision);
        continue;
      }
      // An engine makes a shared table with the default options, so only others need to be stored.
      if (shares_table(block, block.ntypes) && has_default_options() && !has_tables(block))
        continue;
      if (stores_tables(block) && !(repeated && has_tables(block)))
        tabulate(model, block, context.threads);
    }
    return model;
  }

 private:
  bool has_default_options() const {
    return options_.extrapolate == TableOptions().extrapolate && options_.step == 0 &&
           options_.order == 0 && options_.tolerance == 0;
  }

  void tabulate(const Model& model, Block& block, int threads) const {
    Progress progress("building tables", block.pairs.size());
    parallel_for(block.pairs.size(), threads, [&](std::size_t index) {
      const auto function = function_of(block, index / block.ntypes, index % block.ntypes);
      if (function) block.pairs[index].table = make_table(model, *function, options_);
      progress.advance();
    });
  }

  TableOptions options_;
};

}  // namespace

std::unique_ptr<Algorithm> make_tabulate(const TableOptions& options) {
  return std::make_unique<Tabulate>(options);
}

}  // namespace dpsinter
