#include "train/lessons.h"

#include <algorithm>

#include "measure/distances.h"

namespace dpsinter::train {
namespace {

constexpr std::size_t batch_atoms = 96;
constexpr std::size_t dimers_in_batch = 2;
constexpr std::size_t dimers_of_pair = 96;
// This share of a batch's frames are squeezed ones.
constexpr double squeezed_share = 0.2;
// Where there are only a few of those, no one of them takes more than this share.
constexpr double share_of_one_squeezed = 0.01;
// A dimer's force grows without bound as it shortens, and its sign matters more than its size. So a
// dimer counts half at this mean square force, in (eV/Å)², and less beyond.
constexpr double large_square_force_of_dimer = 0.1;

constexpr std::size_t extra_atoms_per_step = 3;
// So many take a minute or two to make.
constexpr std::size_t most_extra_atoms = 300'000;
// A teacher need not have a cutoff. This distance, in Å, holds the nearest neighbours of any solid
// or liquid.
constexpr double squeezing_reach = 6;

// Sampler's streams are numbers 0 and 1.
Random random_of(const BatchKey& key) {
  return {key.seed, 2, key.step, static_cast<std::uint64_t>(key.rank)};
}

double mean_square_force(const Frame& frame) {
  double sum = 0;
  for (const double force : frame.labels.forces) sum += force * force;
  return sum / static_cast<double>(std::max<std::size_t>(frame.labels.forces.size(), 1));
}

// Returns ten times the median. Frames at rest count as if they had forces of 0.1 eV/Å.
double large_square_force(const Batch& frames) {
  std::vector<double> squares;
  for (const Example& example : frames) squares.push_back(mean_square_force(example.frame()));
  std::ranges::sort(squares);
  return 10 * std::max(squares[squares.size() / 2], 0.01);
}

// Only the forces are kept, since a teacher's energy for two lone atoms is far from any it knows.
System labelled_dimers(const Systems& data, const Model& student, LabelSource& teacher) {
  System dimers{"dimers", student.type_map};
  for (const DimerScan& scan : scan_dimers(data, student.ntypes, student.rcut(), dimers_of_pair))
    dimers.frames.insert(dimers.frames.end(), scan.frames.begin(), scan.frames.end());
  teacher.label(dimers);
  for (Frame& frame : dimers.frames) frame.labels = {.forces = frame.labels.forces};
  return dimers;
}

}  // namespace

std::size_t extra_atoms_for(std::size_t steps) {
  return std::min(extra_atoms_per_step * steps, most_extra_atoms);
}

Sampling sampling_with(LabelSource& teacher, const Model& student, const Systems& systems,
                       const std::vector<double>& temperatures) {
  const ForceField field = [&teacher, names = student.type_map](const Frame& frame) {
    System one{"a sampled frame", names, {frame}};
    teacher.label(one);
    return one.frames[0].labels;
  };
  return {field, masses_of(student.type_map, student.ntypes),
          sampling_temperatures(temperatures, field, systems), squeezing_reach};
}

Lessons::Lessons(const Systems& data, const Model& student, LabelSource* teacher, System squeezed)
    : data_(&data) {
  for (const System& system : data) {
    for (std::size_t i = 0; i < system.frames.size(); ++i) frames_.push_back({&system, i});
  }
  large_square_force_ = large_square_force(frames_);
  if (teacher == nullptr) return;
  squeezed_ = std::move(squeezed);
  if (!squeezed_.frames.empty()) teacher->label(squeezed_);
  dimers_ = labelled_dimers(data, student, *teacher);
}

Batch Lessons::draw(const BatchKey& key) const {
  Random random = random_of(key);
  Batch batch;
  std::size_t atoms = 0;
  while (atoms < batch_atoms) {
    batch.push_back(perhaps_squeezed(frames_[random.next() % frames_.size()], random));
    // The one more ends a batch of empty frames too.
    atoms += batch.back().frame().size() + 1;
  }
  add_dimers(batch, random);
  set_weights(batch);
  return batch;
}

Batch Lessons::mix(Batch batch, const BatchKey& key) const {
  Random random = random_of(key);
  for (Example& example : batch) example = perhaps_squeezed(example, random);
  add_dimers(batch, random);
  set_weights(batch);
  return batch;
}

Example Lessons::perhaps_squeezed(const Example& example, Random& random) const {
  const std::size_t count = squeezed_.frames.size();
  const double share = std::min(squeezed_share, share_of_one_squeezed * static_cast<double>(count));
  if (random.uniform() >= share) return example;
  return {&squeezed_, random.next() % count};
}

void Lessons::add_dimers(Batch& batch, Random& random) const {
  if (dimers_.frames.empty()) return;
  for (std::size_t i = 0; i < dimers_in_batch; ++i)
    batch.push_back({&dimers_, random.next() % dimers_.frames.size()});
}

// A loss takes a plain mean over the frames. With these weights each atom counts equally instead,
// unless its frame has unusually large forces.
void Lessons::set_weights(Batch& batch) const {
  double atoms = 0;
  for (const Example& example : batch) atoms += static_cast<double>(example.frame().size());
  for (Example& example : batch) {
    const Frame& frame = example.frame();
    const double large =
        example.system == &dimers_ ? large_square_force_of_dimer : large_square_force_;
    example.weight = static_cast<double>(batch.size() * frame.size()) / atoms /
                     (1 + mean_square_force(frame) / large);
  }
}

}  // namespace dpsinter::train
