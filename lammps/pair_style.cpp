#include "pair_style.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "atom.h"
#include "comm.h"
#include "exclusions.h"
#include "memory.h"
#include "modify.h"
#include "neigh_list.h"
#include "neighbor.h"
#include "universe.h"

namespace dpsinter_lammps {
namespace {

// Collective. The partitions of a run cannot talk here, so each counts on from those before it.
std::size_t rank_on_node(LAMMPS_NS::LAMMPS* lmp) {
  int rank = 0;
  int ranks = 1;
#if !defined(MPI_STUBS)
  MPI_Comm node{};
  MPI_Comm_split_type(lmp->world, MPI_COMM_TYPE_SHARED, lmp->comm->me, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &rank);
  MPI_Comm_size(node, &ranks);
  MPI_Comm_free(&node);
#endif
  return static_cast<std::size_t>(lmp->universe->iworld) * ranks + rank;
}

}  // namespace

PairStyle::PairStyle(LAMMPS_NS::LAMMPS* host) : Pair(host) {
  single_enable = 0;
  manybody_flag = 1;
  no_virial_fdotr_compute = 1;
  centroidstressflag = LAMMPS_NS::CENTROID_AVAIL;
  pppmflag = ewaldflag = 1;
  nextra = static_cast<int>(figures_.size());
  pvector = figures_.data();
}

PairStyle::~PairStyle() {
  memory->destroy(setflag);
  memory->destroy(cutsq);
  memory->destroy(scale_);
}

void PairStyle::settings(int count, char** words) {
  // If this fails and a library's caller goes on, nothing of the old style may be left to run.
  committee_.clear();
  Settings given;
  Committee loaded;
  on_every_rank(lmp, [&] { given = parse_settings({words, words + count}); });
  // Copies of LAMMPS that each run alone know nothing of each other, but their launcher may.
  if (given.engine == "cuda" && lmp->universe->nprocs > 1) given.rank_on_node = rank_on_node(lmp);
  on_every_rank(lmp, [&] {
    loaded = load_committee(lmp, given);
    parameters_.emplace(lmp, given, loaded);
  });
  on_every_rank(lmp, [&] { open_deviation_file(given); });
  committee_ = std::move(loaded);
  allows_exclusions_ = given.allow_exclusions;
  short_range_only_ = given.short_range_only;
  on_every_rank(lmp, [&] {
    read_units();
    if (allocated != 0) map_types();  // LAMMPS keeps pair_coeff when a style is given again.
  });
  comm_reverse = deviation_ ? 3 * static_cast<int>(committee_.size()) : 0;

  for (const Member& member : committee_) {
    const dpsinter_description& about = member.about();
    inform(lmp, text("dpsinter ", dpsinter_version(), " runs ", member.path(), ": cutoff ",
                     about.rcut, " Angstrom, ", about.engine, ", ", about.precision, ", ",
                     about.threads, about.threads == 1 ? " thread" : " threads",
                     member.tunes()       ? ", tuning itself"
                     : about.guarded != 0 ? ", with a guard"
                                          : ""));
  }
  if (given.engine != "cuda") return;
  constexpr int most_listed = 16;
  for (int rank = 0; rank < std::min(comm->nprocs, most_listed); ++rank)
    inform(lmp,
           text("  rank ", rank, ": ", from_rank(lmp, rank, committee_.front().about().device)));
}

void PairStyle::open_deviation_file(const Settings& settings) {
  const DeviationSettings& wanted = settings.deviation;
  deviation_.reset();
  if (settings.models.size() < 2 || wanted.frequency == 0) return;
  // The command `clear` forgets that there has been a run, and so the table starts again.
  const bool goes_on = update->first_update != 0 && was_opened_before(wanted.file);
  deviation_.emplace(lmp, wanted, goes_on || lmp->restart_ver > 0);
}

void PairStyle::read_units() {
  units_ = Units::of(lmp);
  cutoff_ = 0;
  for (const Member& member : committee_) {
    cutoff_ = std::max(cutoff_, member.about().rcut * units_.length);
  }
}

void PairStyle::map_types() {
  assign_types(committee_, elements_, atom->ntypes);
  naming_ = naming_of(committee_.front(), elements_);
}

void PairStyle::require_long_range_styles() const {
  if (committee_.front().about().ewald_beta == 0 || short_range_only_) return;
  if (!modify->get_fix_by_style("^dplr$").empty() && force->kspace_match("pppm/dplr", 1) != nullptr)
    return;
  fail(committee_.front().path(),
       " is a DPLR model, and its forces would lack their long-range part; ",
       "add fix dplr and kspace_style pppm/dplr, or add short_range_only to pair_style if this is "
       "meant");
}

void PairStyle::allocate() {
  const int size = atom->ntypes + 1;
  memory->create(setflag, size, size, "dpsinter:setflag");
  memory->create(cutsq, size, size, "dpsinter:cutsq");
  memory->create(scale_, size, size, "dpsinter:scale");
  allocated = 1;
}

void PairStyle::coeff(int count, char** words) {
  const int types = atom->ntypes;
  on_every_rank(lmp, [&] {
    if (committee_.empty()) fail("give pair_style again first: a restart file holds no model");
    for (int i = 0; i < std::min(count, 2); ++i) {
      int low = 0;
      int high = 0;
      LAMMPS_NS::utils::bounds(FLERR, words[i], 1, types, low, high, error);
      if (low != 1 || high != types)
        fail("pair_coeff must cover every type, as in \"pair_coeff * *\"");
    }
    elements_.assign(words + std::min(count, 2), words + count);
    map_types();
  });
  const Member& first = committee_.front();
  inform(lmp, "dpsinter: atom types " + describe_types(first));
  if (count <= 2 && first.about().types > static_cast<std::size_t>(types)) {
    warn(lmp, text("the atom types are taken to be the first ", types, " of the model's ",
                   first.about().types, "; to be sure, name the elements in pair_coeff"));
  }

  // A pair with a NULL type counts as set, as with DeePMD-kit. But plain `hybrid` has one style for
  // each pair, and there it is not taken from another.
  const std::string_view style = force->pair_style;
  const bool exclusive = style == "hybrid" || style == "hybrid/omp" || style == "hybrid/kk";
  if (allocated == 0) allocate();
  for (int i = 1; i <= types; ++i) {
    for (int j = i; j <= types; ++j) {
      const bool ours = first.types[i - 1] >= 0 && first.types[j - 1] >= 0;
      setflag[i][j] = ours || !exclusive || force->pair->setflag[i][j] == 0 ? 1 : 0;
      scale_[i][j] = 1;
    }
  }
}

void PairStyle::init_style() {
  on_every_rank(lmp, [&] {
    if (committee_.empty() || committee_.back().types.empty()) {
      fail("give pair_style with a model, and then pair_coeff");
    }
    if (force->newton_pair == 0) fail("forces on ghost atoms need \"newton on\"");
    require_long_range_styles();
    if (atom->sp_flag != 0) fail("atoms with spin are not supported");
    if (deviation_ && deviation_->settings().atomic && atom->tag_enable == 0) {
      fail("the keyword atomic needs atom IDs");
    }
    read_units();
  });
  uses_list_ = needs_list();
  if (uses_list_) neighbor->add_request(this, LAMMPS_NS::NeighConst::REQ_FULL);
}

// A GPU finds neighbours much faster than LAMMPS can list them. Only the list knows which pairs a
// hybrid style or an exclusion leaves out, though, and a tuned run also needs it on the CPU.
bool PairStyle::needs_list() const {
  const Member& first = committee_.front();
  return std::string_view(first.about().engine) != "cuda" || first.tunes() || force->pair != this ||
         hides_pairs(lmp);
}

double PairStyle::init_one(int /*i*/, int /*j*/) { return cutoff_; }

void PairStyle::setup() {
  parameters_->set_up();
  if (deviation_) deviation_->start_run();
  ++list_revision_;
}

void PairStyle::compute(int eflag, int vflag) {
  ev_init(eflag, vflag);
  if (committee_.front().tunes() && tuning_clock_.is_due(lmp)) tune();
  const bool deviates = deviation_ && deviation_->is_due();
  const std::size_t members = deviates ? committee_.size() : 1;
  on_every_rank(lmp, [&] {
    if (vflag_atom != 0) {
      fail("the atomic virial is not symmetric: use compute centroid/stress/atom, not stress/atom");
    }
    const double scale = checked_scale();
    parameters_->update();
    run_members(members);
    tally(scale);
  });
  for (std::size_t i = 0; i < members; ++i) committee_[i].warn_of_overflow();
  if (eflag_global != 0) update_figures();
  if (!deviates) return;
  comm->reverse_comm(this);
  on_every_rank(lmp, [&] { deviation_->write_step(voters_of(committee_), units_); });
}

void PairStyle::finish() {
  for (Member& member : committee_) {
    member.report_overflow();
    member.report_guard();
  }
}

void PairStyle::tune() {
  dpsinter_atoms atoms{};
  on_every_rank(lmp, [&] {
    parameters_->update();
    committee_.front().read_atom_types();
    atoms = read_atoms();
  });
  on_every_rank(lmp, [&] { committee_.front().tune(atoms, Box(lmp, units_)); });
}

void PairStyle::update_figures() {
  const auto [last_step, whole_run] = committee_.front().guard_shares();
  const dpsinter_run run = committee_.front().run();
  figures_ = {last_step, whole_run, run.force_error * units_.force,
              run.largest_force_error * units_.force, run.gain};
  // `compute pair` adds up the ranks' values.
  if (comm->me > 0) figures_ = {};
}

dpsinter_atoms PairStyle::read_atoms() {
  dpsinter_atoms atoms = reader_.read(lmp, units_);
  atoms.fparam = parameters_->fparam.empty() ? nullptr : parameters_->fparam.data();
  atoms.aparam = parameters_->aparam.data();
  return atoms;
}

void PairStyle::run_members(std::size_t members) {
  const dpsinter_atoms atoms = read_atoms();
  const std::vector<int>& types = committee_.front().read_atom_types();
  if (std::exchange(list_builds_, neighbor->ncalls) != neighbor->ncalls || neighbor->ago == 0) {
    // Bonds can appear during a run, as when molecules are inserted.
    require_bonded_atoms_listed(lmp, types);
    if (!allows_exclusions_) require_whole_bodies_listed(lmp, types);
    if (!uses_list_ && hides_pairs(lmp))
      fail("an exclusion was added after the run had begun; give it before, with neigh_modify");
    ++list_revision_;
  }
  dpsinter_neighbors neighbors{};
  if (uses_list_)
    neighbors = {.size = sizeof neighbors,
                 .centre_count = static_cast<std::size_t>(list->inum),
                 .centres = list->ilist,
                 .counts = list->numneigh,
                 .lists = list->firstneigh,
                 .mask = NEIGHMASK,
                 .revision = list_revision_};
  const dpsinter_neighbors* listed = uses_list_ ? &neighbors : nullptr;
  committee_.front().compute(atoms, listed, eflag_atom != 0, cvflag_atom != 0);
  for (std::size_t i = 1; i < members; ++i) {
    committee_[i].read_atom_types();
    committee_[i].compute(atoms, listed, false, false);
  }
}

// A many-body energy has no part for each pair of types, so that of 1 and 1 scales it all.
double PairStyle::checked_scale() const {
  for (int i = 1; i <= atom->ntypes; ++i) {
    for (int j = i; j <= atom->ntypes; ++j) {
      if (scale_[i][j] == 1 || scale_[i][j] == scale_[1][1]) continue;
      fail("scale differs between pairs of types; adapt it for * *");
    }
  }
  return scale_[1][1];
}

void PairStyle::tally(double scale) {
  const Outputs& outputs = committee_.front().outputs;
  const double energy = scale * units_.energy;
  for (std::size_t i = 0; i < outputs.forces.size(); ++i) {
    atom->f[0][i] += scale * units_.force * outputs.forces[i];
  }
  if (eflag_global != 0) eng_vdwl += energy * outputs.energy;
  if (vflag_global != 0) {
    for (int k = 0; k < 6; ++k) virial[k] += energy * outputs.virial[virial_order[k]];
  }
  for (std::size_t i = 0; i < outputs.atomic_energy.size(); ++i) {
    eatom[i] += energy * outputs.atomic_energy[i];
  }
  for (std::size_t i = 0; i < outputs.atomic_virial.size() / 9; ++i) {
    for (int k = 0; k < 9; ++k)
      cvatom[i][k] += energy * outputs.atomic_virial[9 * i + virial_order[k]];
  }
}

void* PairStyle::extract(const char* name, int& dimension) {
  if (std::string_view(name) == "scale") {
    dimension = 2;
    return scale_;
  }
  if (std::string_view(name) == naming_key) return &naming_;
  if (std::string_view(name) != "cut_coul") return nullptr;
  // A k-space solver asks for this. The styles of a hybrid must agree on it, so one that has a true
  // Coulomb cutoff answers alone.
  thread_local bool asking_others = false;
  if (asking_others) return nullptr;
  asking_others = true;
  const void* other = force->pair->extract(name, dimension);
  asking_others = false;
  dimension = 0;
  return other != nullptr ? nullptr : &cutoff_;
}

// `fix pair` asks once as it is made, to see whether the name is known, and then after each step.
void* PairStyle::extract_peratom(const char* name, int& columns) {
  if (std::string_view(name) != "guard_weight") return nullptr;
  columns = 0;
  guard_weights_.clear();
  if (!committee_.empty()) guard_weights_ = committee_.front().outputs.guard_weights;
  guard_weights_.resize(atom->nlocal + 1);
  return guard_weights_.data();
}

int PairStyle::pack_reverse_comm(int count, int first, double* buffer) {
  double* out = buffer;
  for (std::size_t i = first; i < static_cast<std::size_t>(first) + count; ++i) {
    for (const Member& member : committee_)
      out = std::copy_n(&member.outputs.forces[3 * i], 3, out);
  }
  return static_cast<int>(out - buffer);
}

void PairStyle::unpack_reverse_comm(int count, int* atoms, double* buffer) {
  for (int i = 0; i < count; ++i) {
    for (Member& member : committee_) {
      for (std::size_t k = 0; k < 3; ++k)
        member.outputs.forces[3 * std::size_t(atoms[i]) + k] += *buffer++;
    }
  }
}

}  // namespace dpsinter_lammps
