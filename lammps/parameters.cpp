#include "parameters.h"

#include <algorithm>
#include <string_view>

#include "atom.h"
#include "compute.h"
#include "electrons.h"
#include "failure.h"
#include "modify.h"
#include "update.h"

namespace dpsinter_lammps {
namespace {

using LAMMPS_NS::Compute;
using LAMMPS_NS::Fix;
using Kind = Source::Kind;

Compute& find_compute(LAMMPS_NS::LAMMPS* lmp, const Source& source) {
  Compute* compute = lmp->modify->get_compute_by_id(source.id);
  if (compute == nullptr) fail(source.keyword, ": there is no compute \"", source.id, "\"");
  return *compute;
}

Fix& find_fix(LAMMPS_NS::LAMMPS* lmp, const Source& source) {
  Fix* fix = lmp->modify->get_fix_by_id(source.id);
  if (fix == nullptr) fail(source.keyword, ": there is no fix \"", source.id, "\"");
  return *fix;
}

// LAMMPS keeps a compute's value until the next output, and marks it with the step. Forces need a
// new value at each step, and output must not reuse one from the middle of the step.
template <typename Invoke>
void invoke_afresh(LAMMPS_NS::LAMMPS* lmp, Compute& compute, Invoke invoke) {
  lmp->modify->clearstep_compute();
  invoke();
  lmp->modify->clearstep_compute();
  compute.invoked_scalar = compute.invoked_vector = compute.invoked_peratom = -1;
}

// LAMMPS numbers its fixes, which tells one from a later one of the same ID.
struct FixNumber : Fix {
  static int of(const Fix& fix) { return fix.*(&FixNumber::instance_me); }
};

// An energy or a pressure would be read before the model's part is in it.
void require_known_before_forces(const Compute& compute, const Source& source) {
  if ((compute.peflag | compute.peatomflag | compute.pressflag | compute.pressatomflag) == 0)
    return;
  fail(source.keyword, ": compute ", compute.id, " depends on the forces, which need it first; ",
       "choose another, or average it with fix ave/time and use fparam_from_fix");
}

}  // namespace

Parameters::Parameters(LAMMPS_NS::LAMMPS* lmp, const Settings& settings, const Committee& committee)
    : lmp_(lmp),
      frame_source_(settings.fparam),
      atom_source_(settings.aparam),
      per_frame_(committee.front().about().dim_fparam),
      per_atom_(committee.front().about().dim_aparam),
      fparam_start_(settings.fparam_start) {
  if (!settings.ttm.empty()) {
    Source& source = per_atom_ > 0 ? atom_source_ : frame_source_;
    if (source.kind != Kind::none) fail("give only one of ", source.keyword, " and ttm");
    source = {.kind = Kind::ttm, .keyword = "ttm", .id = settings.ttm};
  }
  for (const Member& member : committee) {
    if (frame_source_.kind == Kind::none && member.about().default_fparam != nullptr) continue;
    check(frame_source_, "fparam", per_frame_, member);
  }
  const Member& first = committee.front();
  check(atom_source_, "aparam", per_atom_, first);
  if (!fparam_start_.empty() && fparam_start_.size() != per_frame_) {
    fail(first.path(), ": the model takes ", per_frame_, " fparam, but fparam_start gives ",
         fparam_start_.size());
  }
}

void Parameters::check(Source& source, const std::string& name, std::size_t size,
                       const Member& model) const {
  if (source.kind == Kind::none && size > 0) {
    fail(model.path(), ": the model needs ", size, " ", name, "; use the keyword ", name, " or ",
         name, "_from_compute");
  }
  const std::size_t given = source.kind == Kind::ttm && size > 0 ? 1 : source.values.size();
  if (given > 0 && given != size) {
    fail(model.path(), ": the model takes ", size, " ", name, ", but ", source.keyword, " gives ",
         given);
  }
  if (source.kind != Kind::none && size == 0) {
    warn(lmp_, text(model.path(), " takes no ", name, ", so ", source.keyword, " has no effect"));
    source = {};
  }
}

// LAMMPS sets its computes up only after the first forces, and until then a temperature does not
// know its degrees of freedom.
void Parameters::set_up() const {
  if (frame_source_.kind != Kind::compute && atom_source_.kind != Kind::compute) return;
  for (Compute* compute : lmp_->modify->get_compute_list()) {
    if (compute->tempflag != 0 || compute->id == frame_source_.id ||
        compute->id == atom_source_.id) {
      compute->setup();
    }
  }
}

void Parameters::update() {
  fparam = frame_source_.values;
  if (frame_source_.kind == Kind::compute) fparam_from_compute();
  if (frame_source_.kind == Kind::fix) fparam_from_fix();
  if (frame_source_.kind == Kind::ttm) {
    fparam = {Electrons(lmp_, find_fix(lmp_, frame_source_)).mean_temperature()};
  }

  const std::size_t own = lmp_->atom->nlocal;
  aparam.assign(per_atom_ * (own + lmp_->atom->nghost), 0);
  if (atom_source_.kind == Kind::values) {
    for (std::size_t i = 0; i < own; ++i) {
      std::copy_n(atom_source_.values.data(), per_atom_, &aparam[i * per_atom_]);
    }
  }
  if (atom_source_.kind == Kind::compute) aparam_from_compute();
  if (atom_source_.kind == Kind::ttm) {
    Fix& fix = find_fix(lmp_, atom_source_);
    const Electrons electrons(lmp_, fix);
    for (std::size_t i = 0; i < own; ++i) {
      if ((lmp_->atom->mask[i] & fix.groupbit) == 0) continue;
      aparam[i] = electrons.temperature_at(lmp_->atom->x[i]);
    }
  }
}

void Parameters::fparam_from_compute() {
  Compute& compute = find_compute(lmp_, frame_source_);
  const std::string name = text("fparam_from_compute: compute ", compute.id);
  if (per_frame_ == 1) {
    if (compute.scalar_flag == 0) fail(name, " has no global scalar");
    require_known_before_forces(compute, frame_source_);
    invoke_afresh(lmp_, compute, [&] { fparam = {compute.compute_scalar()}; });
    return;
  }
  if (compute.vector_flag != 0) {
    require_known_before_forces(compute, frame_source_);
    invoke_afresh(lmp_, compute, [&] { compute.compute_vector(); });
  }
  if (compute.vector_flag == 0 || static_cast<std::size_t>(compute.size_vector) < per_frame_) {
    fail(name, " has no global vector of ", per_frame_, " values");
  }
  fparam.assign(compute.vector, compute.vector + per_frame_);
}

void Parameters::fparam_from_fix() {
  Fix& fix = find_fix(lmp_, frame_source_);
  const std::string name = text("fparam_from_fix: fix ", fix.id);
  if (frame_source_.index == 0) {
    if (fix.scalar_flag == 0) fail(name, " has no global scalar; give an index into its vector");
    fparam.assign(per_frame_, fix.compute_scalar());
  } else {
    const std::size_t end = frame_source_.index - 1 + per_frame_;
    if (fix.vector_flag == 0 || static_cast<std::size_t>(fix.size_vector) < end) {
      fail(name, " has no global vector of ", end, " values");
    }
    for (std::size_t i = end - per_frame_; i < end; ++i) {
      fparam.push_back(fix.compute_vector(static_cast<int>(i)));
    }
  }
  if (std::string_view(fix.style).starts_with("ave/")) await_first_average(fix);
}

// An averaging fix gives zeros until its first average, and has no other way to say so.
void Parameters::await_first_average(const Fix& fix) {
  if (std::ranges::any_of(fparam, [](double value) { return value != 0; }))
    fix_with_average_ = FixNumber::of(fix);
  if (fix_with_average_ == FixNumber::of(fix)) return;
  if (fparam_start_.empty()) {
    fail("fparam_from_fix: fix ", fix.id, " gives 0 at step ", lmp_->update->ntimestep,
         ", as it does until its first average; add \"fparam_start VALUE...\" with the values to ",
         "use until then");
  }
  fparam = fparam_start_;
}

void Parameters::aparam_from_compute() {
  Compute& compute = find_compute(lmp_, atom_source_);
  const auto columns =
      static_cast<std::size_t>(compute.peratom_flag ? compute.size_peratom_cols : 0);
  if (compute.peratom_flag == 0 || (per_atom_ == 1 ? columns != 0 : columns < per_atom_)) {
    fail("aparam_from_compute: compute ", compute.id, " has no per-atom ",
         per_atom_ == 1 ? "vector" : text("array of ", per_atom_, " columns"));
  }
  require_known_before_forces(compute, atom_source_);
  invoke_afresh(lmp_, compute, [&] { compute.compute_peratom(); });
  for (int i = 0; i < lmp_->atom->nlocal; ++i) {
    const double* row = per_atom_ == 1 ? &compute.vector_atom[i] : compute.array_atom[i];
    std::copy_n(row, per_atom_, &aparam[i * per_atom_]);
  }
}

}  // namespace dpsinter_lammps
