// The pair styles `deepmd` and `dpsinter`, which are one and the same.
#pragma once

#include <optional>

#include "atom_reader.h"
#include "committee.h"
#include "deviation.h"
#include "pair.h"
#include "parameters.h"

namespace dpsinter_lammps {

class PairStyle final : public LAMMPS_NS::Pair {
 public:
  explicit PairStyle(LAMMPS_NS::LAMMPS* host);
  ~PairStyle() override;

  void settings(int count, char** words) override;
  void coeff(int count, char** words) override;
  void init_style() override;
  double init_one(int i, int j) override;
  void setup() override;
  void compute(int eflag, int vflag) override;
  void finish() override;
  void* extract(const char* name, int& dimension) override;
  void* extract_peratom(const char* name, int& columns) override;

  // A restart file holds only the style's name, as with DeePMD-kit, so each reads the other's.
  void write_restart(FILE* /*file*/) override {}
  void read_restart(FILE* /*file*/) override {
    inform(lmp,
           "  dpsinter: a restart file holds no model, so give pair_style and pair_coeff again");
  }

  int pack_reverse_comm(int count, int first, double* buffer) override;
  void unpack_reverse_comm(int count, int* atoms, double* buffer) override;

 private:
  void open_deviation_file(const Settings& settings);
  void allocate();
  void read_units();
  void map_types();
  bool needs_list() const;
  void require_long_range_styles() const;
  // Returns the own atoms and the ghosts in Å, without their types.
  dpsinter_atoms read_atoms();
  void tune();
  void run_members(std::size_t members);
  void update_figures();
  double checked_scale() const;
  void tally(double scale);

  Committee committee_;
  std::vector<std::string> elements_;  // From pair_coeff.
  std::optional<Parameters> parameters_;
  std::optional<DeviationFile> deviation_;
  TypeNaming naming_;
  bool allows_exclusions_ = false;
  bool short_range_only_ = false;
  bool uses_list_ = true;
  Units units_;
  double cutoff_ = 0;
  double** scale_ = nullptr;  // [type][type], for `fix adapt`.

  TuningClock tuning_clock_;
  std::array<double, 5> figures_{};    // For `compute pair`.
  std::vector<double> guard_weights_;  // For `fix pair`.

  AtomReader reader_;
  std::size_t list_revision_ = 0;  // It rises whenever the neighbour list may have changed.
  LAMMPS_NS::bigint list_builds_ = 0;
};

}  // namespace dpsinter_lammps
