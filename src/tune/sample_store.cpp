#include "tune/sample_store.h"

#include <algorithm>

#include "core/error.h"
#include "measure/errors.h"
#include "model/checks.h"

namespace dpsinter::tune {
namespace {

// The newest samples always stay, because they say where the run is now.
constexpr std::size_t newest_kept = 3;

// An atom's row in a file has its position, its type, its role, whether it is notable, and its
// aparam.
constexpr std::size_t fixed_columns = 6;
enum Role { ghost, centre, core };

// Heat, a change of phase and a change of composition all move the energy, in eV per atom. A change
// of density by 1% counts as much as 0.01 eV.
double unlikeness(const Sample& a, const Sample& b) {
  return std::abs(a.energy_per_atom() - b.energy_per_atom()) +
         std::abs(std::log((a.neighbors + 1) / (b.neighbors + 1)));
}

Array atom_rows(const Sample& sample) {
  const Frame& frame = sample.frame;
  const std::size_t parameters = frame.aparam.size() / frame.size();
  Array rows{{frame.size(), fixed_columns + parameters}, {}};
  for (std::size_t atom = 0; atom < frame.size(); ++atom) {
    const auto& [x, y, z] = frame.positions[atom];
    const Role role = sample.core[atom] ? core : frame.is_centre(atom) ? centre : ghost;
    rows.values.insert(rows.values.end(),
                       {x, y, z, static_cast<double>(frame.types[atom]), static_cast<double>(role),
                        sample.notable[atom] ? 1. : 0.});
    std::copy_n(frame.aparam.data() + atom * parameters, parameters,
                std::back_inserter(rows.values));
  }
  return rows;
}

// These are the cell's vectors, whether each is periodic, and the fparam.
Array frame_values(const Frame& frame) {
  std::vector<double> values;
  for (const Vec3& vector : frame.cell.vectors)
    std::ranges::copy(vector, std::back_inserter(values));
  std::ranges::copy(frame.cell.periodic, std::back_inserter(values));
  std::ranges::copy(frame.fparam, std::back_inserter(values));
  return Array::of(std::move(values));
}

Sample read_sample(const Array& values, const Array& rows, const Model& model) {
  const std::size_t width = fixed_columns + model.aparam.size();
  require_shape("its array of atoms", rows, {rows.size() / width, width});
  if (values.size() != 12 || model.fparam.required())
    require_shape("its frame", values, {12 + model.fparam.size()});
  Sample sample;
  Frame& frame = sample.frame;
  for (std::size_t i = 0; i < 9; ++i) frame.cell.vectors[i / 3][i % 3] = values[i];
  for (std::size_t axis = 0; axis < 3; ++axis) frame.cell.periodic[axis] = values[9 + axis] != 0;
  frame.fparam.assign(values.values.begin() + 12, values.values.end());
  for (std::size_t first = 0; first < rows.size(); first += width) {
    const double* row = &rows.values[first];
    if (!(row[3] >= 0 && row[3] < static_cast<double>(model.ntypes)))
      fail("it has the type {}, expected 0 to {}", row[3], model.ntypes - 1);
    frame.positions.push_back({row[0], row[1], row[2]});
    frame.types.push_back(static_cast<int>(row[3]));
    frame.ghosts.push_back(row[4] == static_cast<double>(ghost));
    sample.core.push_back(row[4] == static_cast<double>(core));
    sample.notable.push_back(row[5] != 0);
    frame.aparam.insert(frame.aparam.end(), row + fixed_columns, row + width);
  }
  validate(frame);
  if (frame.centre_count() == 0) fail("it has no centre");
  return sample;
}

}  // namespace

SampleStore::SampleStore(const NamedArrays& arrays, const Model& model) {
  if (arrays.size() > 2 * capacity) fail("it has over {} samples", capacity);
  for (std::size_t index = 0; 2 * index < arrays.size(); ++index) {
    const auto values = arrays.find(fmt::format("{}.frame", index));
    const auto rows = arrays.find(fmt::format("{}.atoms", index));
    samples_.push_back(with_context(fmt::format("its sample {}", index), [&] {
      if (values == arrays.end() || rows == arrays.end()) fail("an array is missing");
      return read_sample(values->second, rows->second, model);
    }));
  }
}

NamedArrays SampleStore::to_arrays() const {
  NamedArrays arrays;
  for (std::size_t index = 0; index < samples_.size(); ++index) {
    arrays[fmt::format("{}.frame", index)] = frame_values(samples_[index].frame);
    arrays[fmt::format("{}.atoms", index)] = atom_rows(samples_[index]);
  }
  return arrays;
}

bool SampleStore::is_labelled() const {
  return std::ranges::all_of(
      samples_, [](const Sample& sample) { return sample.frame.labels.energy.has_value(); });
}

void SampleStore::label(Evaluator& original) {
  for (Sample& sample : samples_) {
    if (sample.frame.labels.energy) continue;
    sample.count_neighbors(original.model().rcut());
    sample.frame.labels = as_labels(original.compute(sample.frame));
  }
}

void SampleStore::add(Sample sample) {
  samples_.push_back(std::move(sample));
  if (samples_.size() <= capacity) return;
  std::pair<double, std::ptrdiff_t> least = {HUGE_VAL, 0};
  for (std::size_t older = 0; older + newest_kept < samples_.size(); ++older) {
    for (std::size_t newer = older + 1; newer < samples_.size(); ++newer)
      least = std::min(least, {unlikeness(samples_[older], samples_[newer]), older});
  }
  samples_.erase(samples_.begin() + least.second);
}

std::vector<std::size_t> SampleStore::varied(std::size_t count) const {
  std::vector<std::size_t> chosen = {samples_.size() - 1};
  std::vector<double> gaps(samples_.size(), HUGE_VAL);
  while (chosen.size() < std::min(count, samples_.size())) {
    for (std::size_t i = 0; i < gaps.size(); ++i)
      gaps[i] = std::min(gaps[i], unlikeness(samples_[i], samples_[chosen.back()]));
    gaps[chosen.back()] = -1;
    chosen.push_back(std::ranges::max_element(gaps) - gaps.begin());
  }
  return chosen;
}

}  // namespace dpsinter::tune
