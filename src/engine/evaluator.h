// The interface of every engine.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/overflow.h"
#include "engine/profile.h"
#include "model/model.h"
#include "systems/frame.h"
#include "systems/neighbor_grid.h"

namespace dpsinter {

// Outputs that cost extra.
struct Request {
  bool atomic_virial = false;
  bool descriptor = false;
  // This asks for a dipole, a polarisability, a density of states or a property, and not for an
  // energy. It must agree with what the model gives.
  bool values = false;
  // With these, as [atom][width], the result's energy is Σ weights · atomic values, and its forces
  // and virials are those of that energy. Without them, all three are zero.
  std::span<const double> value_weights;

  bool has_forces() const { return !values || !value_weights.empty(); }
};

// Returns the request for what the model gives, whether that is an energy or not.
inline Request request_for(const Model& model) { return {.values = !model.head().is_energy()}; }

// In eV and Å. Reusing one between calls saves allocating it.
struct Result {
  double energy = 0;
  std::array<double, 9> virial{};     // [3][3]
  std::vector<double> forces;         // [atom][3]
  std::vector<double> atomic_energy;  // [atom]
  std::vector<double> atomic_virial;  // [atom][3][3], on request
  std::vector<double> descriptor;     // [atom][descriptor_size], on request
  // Each atom's weight is the share of its energy that came from a guard's original. The list is
  // empty for a model with no guard.
  std::vector<double> guard_weights;
  std::size_t atoms_on_original = 0;  // Those whose weight is above zero.
  std::size_t overflowed_atoms = 0;   // Those with more neighbours of a type than `sel`.
  // These two are empty for an energy model.
  std::vector<double> values;         // [width], of the whole frame
  std::vector<double> atomic_values;  // [atom][width]

  bool operator==(const Result&) const = default;
};

// An atom counts once for each frame.
struct GuardUse {
  std::size_t atoms = 0;
  std::size_t on_original = 0;

  double share() const {
    return atoms == 0 ? 0 : static_cast<double>(on_original) / static_cast<double>(atoms);
  }
  GuardUse& operator+=(const GuardUse& other) {
    atoms += other.atoms;
    on_original += other.on_original;
    return *this;
  }
  // Returns a sentence with the share and the counts.
  std::string describe(const Model& model) const;
};

// How an evaluator computes, for reports.
struct EngineInfo {
  std::string engine;
  DType precision = DType::float64;
  int threads = 1;
  std::string instruction_set;  // Empty for an engine that does not dispatch.
  std::string device;           // Empty for the CPU.
};

// One evaluator serves one thread of callers at a time. Several can share a model.
class Evaluator {
 public:
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;
  // Warns with the total of any overflow of `sel` that has not been taken, unless it is silenced.
  virtual ~Evaluator();

  // The frame's types are the model's: see match_types(). Fails on an invalid frame, and on a
  // result that is not finite.
  void compute(const Frame& frame, Result& result, const Request& request = {});
  Result compute(const Frame& frame, const Request& request = {});
  // With another source of neighbours than the evaluator's own grid. Atoms that are no centres of
  // it have no energy, but do feel forces.
  void compute(const Frame& frame, NeighborSearch& search, Result& result,
               const Request& request = {});

  const Model& model() const { return *model_; }
  virtual EngineInfo info() const = 0;
  virtual Profile profile() const { return profile_; }

  // The first frame that overflows `sel` gets a warning, and so does the total at the end. This
  // stops both, for frames that the user did not supply and for callers that report it themselves.
  void silence_overflow_warning() { reports_overflow_ = false; }
  // The tally of the frames since the last call, or since the start. A new one then begins.
  Overflow take_overflow();
  // This is the tally of all frames so far.
  const GuardUse& guard_use() const { return guard_use_; }
  // The warnings start with this, such as the model's path. An evaluator with a name and a guard
  // also logs its guard_use() at its end.
  void set_name(const std::string& name) { prefix_ = name + ": "; }

 protected:
  // `model` must be valid.
  explicit Evaluator(std::shared_ptr<const Model> model)
      : model_(std::move(model)), overflow_{.needed_sel = flat_sel(*model_)} {}

  struct Job {
    const Frame& frame;
    const NeighborSearch& search;
    Request request;
    // The engine raises this for each centre that overflows: see make_room().
    std::span<std::size_t> needed_sel;
  };

  // If so, the job's search is built only if it is a HostList, since the others give all
  // neighbours.
  virtual bool finds_neighbors() const { return false; }
  // Fills in `result`, which comes sized and zeroed, except for the totals of the energy and the
  // values. It leaves out the centres that the head skips.
  virtual void run(const Job& job, Result& result) = 0;
  // These are for an evaluator that passes its work on to others.
  static void run_on(Evaluator& other, const Job& job, Result& result) { other.run(job, result); }
  const std::shared_ptr<const Model>& shared_model() const { return model_; }

 private:
  void check(const Frame& frame, const Request& request) const;
  void count_overflow(std::size_t overflowed_atoms, std::size_t atoms);

  std::shared_ptr<const Model> model_;
  NeighborGrid grid_;
  std::string prefix_;
  Overflow overflow_;
  GuardUse guard_use_;
  Profile profile_;
  bool reports_overflow_ = true;
  bool warned_of_overflow_ = false;
};

}  // namespace dpsinter
