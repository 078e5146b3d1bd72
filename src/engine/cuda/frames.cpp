#include "engine/cuda/frames.h"

#include <numeric>

#include "engine/cuda/box.h"

namespace dpsinter::cuda {

bool Frames::is_as_before(std::span<const Frame* const> frames, const HostList* list) const {
  if (!known_ || frames.size() + 1 != starts_.size()) return false;
  if (list == nullptr ? revision_.has_value()
                      : list->lists().revision == 0 || revision_ != list->lists().revision)
    return false;
  for (std::size_t index = 0; index < frames.size(); ++index) {
    const auto before = std::span(atom_types_).first(starts_[index + 1]).subspan(starts_[index]);
    if (!std::ranges::equal(frames[index]->types, before)) return false;
    if (frames[index]->ghosts != ghosts_[index]) return false;
  }
  return true;
}

void Frames::upload_list(const HostList::Lists& lists) {
  std::vector<Counter> starts(atom_types_.size() + 1);
  for (const Index centre : centres) starts[centre + 1] = lists.counts[centre];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Index> listed(starts.back());
  for (const Index centre : centres) {
    for (int i = 0; i < lists.counts[centre]; ++i) {
      listed[starts[centre] + i] =
          static_cast<Index>(lists.atom_of(centre, lists.neighbors[centre][i], atom_types_.size()));
    }
  }
  list_starts_ = lasting_.next().copy_of(starts);
  listed_ = lasting_.next().copy_of(listed);
}

void Frames::upload_types(const Model& model, std::span<const Frame* const> frames,
                          const HostList* list) {
  known_ = false;
  atom_types_.clear();
  frame_of_.clear();
  ghosts_.clear();
  starts_ = {0};
  for (const Frame* frame : frames) {
    ghosts_.push_back(frame->ghosts);
    atom_types_.insert(atom_types_.end(), frame->types.begin(), frame->types.end());
    frame_of_.resize(atom_types_.size(), static_cast<Index>(starts_.size() - 1));
    starts_.push_back(atom_types_.size());
  }
  if (atom_types_.size() > system_limits::atoms)
    fail("{} atoms are past the limit of {}", atom_types_.size(), system_limits::atoms);

  std::vector<bool> is_centre(atom_types_.size(), list == nullptr);
  if (list != nullptr) {
    for (const int centre : list->lists().centres) is_centre[centre] = true;
  }
  for (std::size_t index = 0; index < frames.size() && list == nullptr; ++index) {
    for (std::size_t atom = 0; atom < ghosts_[index].size(); ++atom)
      is_centre[starts_[index] + atom] = !ghosts_[index][atom];
  }
  std::vector<std::vector<Index>> of_type(model.ntypes);
  std::vector<bool> present(model.ntypes);
  for (Index atom = 0; atom < atom_types_.size(); ++atom) {
    if (atom_types_[atom] == virtual_type) continue;
    present[atom_types_[atom]] = true;
    if (is_centre[atom]) of_type[atom_types_[atom]].push_back(atom);
  }
  types.clear();
  runs.clear();
  centres.clear();
  for (std::size_t type = 0; type < model.ntypes; ++type) {
    if (present[type]) types.push_back(type);
    if (!of_type[type].empty()) runs.push_back({type, centres.size(), of_type[type].size()});
    centres.insert(centres.end(), of_type[type].begin(), of_type[type].end());
  }

  lasting_.reset();
  atoms.types = lasting_.next().copy_of(atom_types_);
  atoms.frames = lasting_.next().copy_of(frame_of_);
  device_centres = lasting_.next().room<Index>((model.guard ? 2 : 1) * centres.size());
  cuda::upload(lasting_.device, device_centres, centres);
  revision_.reset();
  if (list != nullptr) {
    upload_list(list->lists());
    revision_ = list->lists().revision;
  }
  known_ = true;
}

void Frames::sort_into_bins(std::span<const Frame* const> frames) {
  std::vector<Box> boxes;
  Index bins = 0;
  for (const Frame* frame : frames) {
    Box& box = boxes.emplace_back(make_box(*frame, rcut_));
    box.first_bin = bins;
    bins += box.a.bins * box.b.bins * box.c.bins;
  }
  const auto count = static_cast<Index>(atom_types_.size());
  grid_ = {step_.next().copy_of(boxes), step_.next().room<Vector<int>>(count),
           step_.next().zeros<Index>(bins + 1), step_.next().room<Index>(bins),
           step_.next().room<Edge>(count)};
  auto* arrival = step_.next().room<Index>(count);
  auto* members = step_.next().room<Index>(count);
  launch(step_.device, count, CountAtoms{atoms, grid_, arrival});
  launch(step_.device, bins, PlaceBins{grid_, bins});
  launch(step_.device, count, PlaceAtoms{atoms, grid_, arrival, members});
  launch(step_.device, count, PlaceAtoms{atoms, grid_, nullptr, members});
}

void Frames::upload(const Model& model, std::span<const Frame* const> frames, const HostList* list,
                    bool atomic_virial) {
  static_assert(sizeof(Vector<double>) == sizeof(Vec3));
  rcut_ = model.rcut();
  if (!is_as_before(frames, list)) upload_types(model, frames, list);
  const std::size_t count = atom_types_.size();
  step_.reset();
  atoms.positions = step_.next().room<Vector<double>>(count);
  fparam.clear();
  aparam.clear();
  for (std::size_t index = 0; index < frames.size(); ++index) {
    const Frame& frame = *frames[index];
    cuda::upload(step_.device, reinterpret_cast<Vec3*>(atoms.positions) + starts_[index],
                 frame.positions);
    model.fparam.append_normalized(frame.fparam, fparam);
    model.aparam.append_normalized(frame.aparam, aparam);
  }
  outputs = {step_.next().zeros<double>(count), step_.next().zeros<Vector<double>>(count),
             step_.next().zeros<double>(atomic_virial ? 9 * count : 0),
             step_.next().zeros<FrameTotals>(FrameTotals::shares * frames.size())};
  if (!atomic_virial) outputs.virial = nullptr;
  needed_sel = step_.next().zeros<Counter>(flat_sel(model).size());
  if (list == nullptr) sort_into_bins(frames);
}

std::vector<Run> Frames::choose(std::span<const Share> shares) {
  const std::size_t all = runs.back().first + runs.back().count;
  centres.resize(all);
  std::vector<Run> chosen;
  for (const Run& run : runs) {
    const std::size_t first = centres.size();
    for (std::size_t i = run.first; i < run.first + run.count; ++i) {
      if (shares[centres[i]].energy > 0) centres.push_back(centres[i]);
    }
    if (centres.size() > first) chosen.push_back({run.type, first, centres.size() - first});
  }
  cuda::upload(lasting_.device, device_centres + all, std::span(centres).subspan(all));
  return chosen;
}

void Frames::find_edges(const Edges& found) const {
  const double rcut2 = rcut_ * rcut_;
  if (!revision_)
    return launch(step_.device, found.edges.rows, FindEdges{atoms, grid_, found, rcut2});
  launch(step_.device, found.edges.rows, ReadEdges{atoms, list_starts_, listed_, found, rcut2});
}

void Frames::download(std::span<Result> results, std::vector<Copy> copies) {
  std::vector<FrameTotals> totals(FrameTotals::shares * results.size());
  copies.push_back({totals.data(), outputs.totals, totals.size() * sizeof(FrameTotals)});
  for (std::size_t index = 0; index < results.size(); ++index) {
    const auto fetch = [&](const void* from, std::size_t per_atom, std::vector<double>& to) {
      to.resize(from == nullptr ? 0 : per_atom * (starts_[index + 1] - starts_[index]));
      if (to.empty()) return;
      copies.push_back({to.data(), static_cast<const double*>(from) + per_atom * starts_[index],
                        to.size() * sizeof(double)});
    };
    fetch(outputs.energy, 1, results[index].atomic_energy);
    fetch(outputs.forces, 3, results[index].forces);
    fetch(outputs.virial, 9, results[index].atomic_virial);
  }
  std::erase_if(copies, [](const Copy& copy) { return copy.bytes == 0; });
  step_.device.download(copies);

  for (std::size_t index = 0; index < results.size(); ++index) {
    Result& result = results[index];
    result.virial = {};
    result.overflowed_atoms = 0;
    for (const FrameTotals& share :
         std::span(totals).subspan(index * FrameTotals::shares, FrameTotals::shares)) {
      for (std::size_t i = 0; i < 9; ++i) result.virial[i] += share.virial[i];
      result.overflowed_atoms += share.overflowed_atoms;
    }
  }
}

}  // namespace dpsinter::cuda
