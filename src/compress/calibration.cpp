#include "compress/calibration.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "compress/spreads.h"
#include "core/error.h"
#include "measure/distances.h"

namespace dpsinter {
namespace {

constexpr std::size_t sample_atoms = 4000;
constexpr std::size_t sample_atoms_of_type = 400;
constexpr std::size_t calibration_dimers = 32;

System draw_sample(const std::vector<System>& systems) {
  System sample{systems.at(0).name, systems[0].type_map};
  std::map<int, std::size_t> counts;
  std::set<const Frame*> drawn;
  std::size_t atoms = 0;
  for (const Frame* frame : shuffled_frames(systems)) {
    const auto scarce = [&](int type) {
      return type != virtual_type &&
             counts[type] < (atoms < 4 * sample_atoms ? sample_atoms_of_type : 1);
    };
    if (atoms >= sample_atoms && std::ranges::none_of(frame->types, scarce)) continue;
    sample.frames.push_back(*frame);
    drawn.insert(frame);
    atoms += frame->centre_count();
    for (std::size_t atom = 0; atom < frame->size(); ++atom)
      counts[frame->types[atom]] += frame->is_centre(atom) ? 1 : 0;
  }
  // A system of one frame is apt to be unlike the rest, and a random draw would seldom take it.
  std::size_t lone_atoms = 0;
  for (const System& system : systems) {
    if (lone_atoms >= sample_atoms / 2) break;
    if (system.frames.size() != 1 || drawn.contains(system.frames.data())) continue;
    sample.frames.push_back(system.frames[0]);
    lone_atoms += system.frames[0].real_atoms();
  }
  return sample;
}

System disturbed_copies(const System& sample) {
  System copies{sample.name + ", rattled", sample.type_map};
  for (std::size_t i = 0, atoms = 0; atoms < sample_atoms / 2 && i < sample_atoms; ++i) {
    const double stretch = 1 + 0.02 * (static_cast<double>(i % 3) - 1);
    copies.frames.push_back(disturbed(sample.frames[i % sample.frames.size()], 0.04, stretch, i));
    atoms += copies.frames.back().real_atoms();
  }
  return copies;
}

}  // namespace

std::string element_name(const Model& model, std::size_t type) {
  return model.type_map.empty() ? fmt::format("type {}", type) : model.type_map[type];
}

void require_every_element(const Model& model, const std::vector<System>& systems) {
  std::vector<bool> present(model.ntypes);
  for (const System& system : systems) {
    for (const Frame& frame : system.frames) {
      for (const int type : frame.types) {
        if (type != virtual_type) present[type] = true;
      }
    }
  }
  std::vector<std::string> found, missing;
  for (std::size_t type = 0; type < present.size(); ++type)
    (present[type] ? found : missing).push_back(element_name(model, type));
  if (missing.empty()) return;
  const std::string more = missing.size() > 5 ? " and others" : "";
  missing.resize(std::min<std::size_t>(missing.size(), 5));
  fail(
      "the frames have no {}{}, so its forces could go wrong unseen; add frames that have it, or "
      "{}",
      fmt::join(missing, ", "), more,
      model.type_map.empty()
          ? "name the types and keep some with --name-types and --type-map"
          : fmt::format("leave it out with --type-map {}", fmt::join(found, " ")));
}

Calibration::Calibration(const std::vector<System>& systems,
                         std::shared_ptr<train::LabelSource> teacher, int threads,
                         const System& squeezed, Use use)
    : systems_(&systems),
      teacher_(std::move(teacher)),
      threads_(threads),
      use_(use),
      sample_(draw_sample(systems)) {
  const std::vector<System> all = {squeezed};
  std::size_t atoms = 0;
  for (const Frame* frame : shuffled_frames(all)) {
    if (atoms >= sample_atoms) break;
    squeezed_.push_back(*frame);
    atoms += frame->real_atoms();
  }
}

Calibration::~Calibration() = default;

const System& Calibration::sample() {
  if (teacher_ && !std::exchange(labelled_, true)) teacher_->label(sample_);
  return sample_;
}

const Spreads& Calibration::spreads(const Model& model, const Places& places) {
  if (spreads_ && places == places_ && model == measured_) return *spreads_;
  if (unusual_.empty()) {
    require_every_element(model, {sample_});
    unusual_ = {use_ == Use::alone ? disturbed_copies(sample_)
                                   : borderline_copies(sample_, sample_atoms / 2),
                {"dimers", sample_.type_map}};
    unusual_[0].frames.insert(unusual_[0].frames.end(), squeezed_.begin(), squeezed_.end());
    const std::size_t points = use_ == Use::alone ? calibration_dimers : 0;
    for (const DimerScan& scan : scan_dimers(*systems_, model.ntypes, model.rcut(), points))
      unusual_[1].frames.insert(unusual_[1].frames.end(), scan.frames.begin(), scan.frames.end());
  }
  spreads_ = std::make_unique<Spreads>(model, places, sample_, unusual_[0], unusual_[1], threads_);
  measured_ = model;
  places_ = places;
  return *spreads_;
}

}  // namespace dpsinter
