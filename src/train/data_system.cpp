#include "train/data_system.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/error.h"
#include "measure/value_labels.h"

namespace dpsinter::train {
namespace {

// A pass over a system that is not held reads this many atoms at a time, which take about 5 MB.
constexpr std::size_t piece_atoms = 50'000;

const std::map<std::string, std::vector<double> LossArrays::*> loss_arrays = {
    {"atom_ener_coeff", &LossArrays::energy_factors},
    {"atom_pref", &LossArrays::force_weights},
    {"atomic_weight", &LossArrays::value_factors},
    {"atom_weight", &LossArrays::value_factors},
    {"drdq", &LossArrays::motions}};

std::vector<ExtraArray> extras_for(const LossSettings& loss) {
  std::vector<ExtraArray> extras;
  if (loss.weighs_atoms) extras.push_back({"atom_ener_coeff", 1});
  if (loss.weighted_force.used()) extras.push_back({"atom_pref", 1});
  if (loss.generalized_force.used()) extras.push_back({"drdq", 3 * loss.generalized_coordinates});
  if (!loss.values || !loss.values->weighs_atoms) return extras;
  for (const char* name : {"atomic_weight", "atom_weight"})
    extras.push_back({.name = name, .any_size = true});
  return extras;
}

// `frames` has the arrays of `extras` first.
Piece piece_of(StoredFrames frames, std::size_t first, const std::vector<ExtraArray>& extras,
               const StoredSystem& source) {
  Piece piece{std::move(frames.system), {}, first};
  for (std::size_t array = 0; array < extras.size(); ++array) {
    piece.arrays.resize(piece.system.frames.size());
    for (std::size_t i = 0; i < piece.arrays.size(); ++i) {
      std::vector<double>& values = frames.extras[array][i];
      if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) {
        fail("{}: a value is not finite, and the loss uses it",
             source.describe(first + i, extras[array].name));
      }
      if (!values.empty()) piece.arrays[i].*loss_arrays.at(extras[array].name) = std::move(values);
    }
  }
  return piece;
}

std::size_t bytes_of_first_frame(const Piece& piece) {
  const Frame& frame = piece.system.frames[0];
  const Labels& labels = frame.labels;
  std::size_t values = 4 * frame.size() + frame.aparam.size() + labels.forces.size() +
                       labels.atomic_energy.size() + labels.atomic_virial.size() +
                       labels.values.size() + labels.atomic_values.size();
  for (const auto& [name, array] : loss_arrays)
    values += piece.arrays.empty() ? 0 : (piece.arrays[0].*array).size();
  return 2 * sizeof(Frame) + values * sizeof(double);
}

template <typename T>
void move_to_end(std::vector<T>& to, std::vector<T>& from) {
  std::ranges::move(from, std::back_inserter(to));
}

void append(Piece& whole, Piece part) {
  move_to_end(whole.system.frames, part.system.frames);
  move_to_end(whole.system.frame_numbers, part.system.frame_numbers);
  move_to_end(whole.arrays, part.arrays);
}

void keep_first(std::vector<double>& kept, const std::vector<double>& values) {
  if (kept.empty() && !values.empty()) kept = {values[0]};
}

}  // namespace

DataSystem::DataSystem(System system)
    : outline_{system.name, system.type_map},
      size_(system.frames.size()),
      atoms_(system.frames.at(0).size()) {
  held_ = std::make_shared<Piece>(Piece{std::move(system)});
}

DataSystem::DataSystem(std::shared_ptr<const StoredSystem> stored, const LossSettings& loss,
                       std::size_t& room)
    : stored_(std::move(stored)), extras_(extras_for(loss)), size_(stored_->size()) {
  if (loss.values) value_arrays_ = value_arrays(loss.values->name);
  double total_copies = 0;
  for (std::size_t first = 0; first < size_;) {
    const std::size_t count = first == 0 ? 1 : 1 + piece_atoms / atoms_;
    StoredFrames frames = read_stored(first, stored_->seeks() ? count : size_, {{"numb_copy"}});
    add_copies(frames.extras.back(), first, total_copies);
    Piece piece = piece_of(std::move(frames), first, extras_, *stored_);
    if (first == 0) {
      outline_ = {piece.system.name, piece.system.type_map};
      atoms_ = piece.system.frames[0].size();
      const std::size_t bytes = size_ * bytes_of_first_frame(piece);
      if (bytes <= room || !stored_->seeks()) held_ = std::make_shared<Piece>(Piece{outline_});
      if (held_) room -= std::min(bytes, room);
    }
    take_note_of(piece);
    first += piece.system.frames.size();
    if (held_) append(*held_, std::move(piece));
  }
}

void DataSystem::add_copies(const std::vector<std::vector<double>>& given, std::size_t first,
                            double& total) {
  for (std::size_t i = 0; i < given.size(); ++i) {
    const double count = given[i].empty() ? 1 : given[i][0];
    total += count;
    if (count == 1) continue;
    const std::string place = describe(first + i, "numb_copy");
    if (!(count >= 0) || count != std::floor(count))
      fail("{}: it is {}, expected a whole number that is 0 or more", place, count);
    if (total > max_copies)
      fail("{}: the system's copies are past the limit of {}", place, max_copies);
    copies_.resize(size_, 1);
    copies_[first + i] = static_cast<std::size_t>(count);
  }
}

void DataSystem::take_note_of(const Piece& piece) {
  for (const LossArrays& arrays : piece.arrays) {
    for (const auto& [name, array] : loss_arrays) keep_first(some_arrays_.*array, arrays.*array);
  }
  for (const Frame& frame : piece.system.frames) {
    if (frame.labels.energy) some_labels_.energy = frame.labels.energy;
    for (const auto label : {&Labels::forces, &Labels::virial, &Labels::atomic_energy,
                             &Labels::values, &Labels::atomic_values})
      keep_first(some_labels_.*label, frame.labels.*label);
    const std::size_t number = piece.first + (&frame - piece.system.frames.data());
    for (std::size_t atom = 0; atom < frame.size(); ++atom) {
      if (atom > 0 && frame.types[atom] == frame.types[atom - 1]) continue;
      std::size_t& known = frame_with_type_.try_emplace(frame.types[atom], number).first->second;
      if (copies(known) == 0) known = number;
    }
  }
}

std::vector<std::size_t> DataSystem::set_sizes() const {
  return stored_ ? stored_->set_sizes() : std::vector<std::size_t>();
}

std::string DataSystem::describe(std::size_t frame, std::string_view array) const {
  return stored_ ? stored_->describe(frame, array) : describe_frame(held_->system, frame);
}

void DataSystem::leave_out(std::size_t frame) {
  copies_.resize(size_, 1);
  copies_[frame] = 0;
}

std::vector<std::size_t> DataSystem::pass() const {
  std::vector<std::size_t> frames;
  for (std::size_t frame = 0; frame < size_; ++frame)
    frames.insert(frames.end(), copies(frame), frame);
  return frames;
}

StoredFrames DataSystem::read_stored(std::size_t first, std::size_t count,
                                     const std::vector<ExtraArray>& last) const {
  std::vector<ExtraArray> all = extras_;
  all.insert(all.end(), value_arrays_.begin(), value_arrays_.end());
  all.insert(all.end(), last.begin(), last.end());
  StoredFrames frames = stored_->read(first, count, all);
  if (!value_arrays_.empty()) take_value_labels(frames, extras_.size());
  return frames;
}

Piece DataSystem::read(std::size_t first, std::size_t count) const {
  Piece piece = piece_of(read_stored(first, count, {}), first, extras_, *stored_);
  if (prepare_) prepare_(*this, piece);
  return piece;
}

// The loss's arrays go with the data's own labels.
void DataSystem::relabel(Piece& piece) const {
  teacher_->label(piece.system);
  piece.arrays.clear();
}

void DataSystem::recall_or_relabel(Piece& single) const {
  if (!taught_.contains(single.first)) {
    relabel(single);
    taught_[single.first] = single.system.frames[0].labels;
  }
  single.system.frames[0].labels = taught_[single.first];
  single.arrays.clear();
}

Example DataSystem::example(std::size_t frame) const {
  std::shared_ptr<Piece> piece = held_;
  if (!piece) {
    piece = std::make_shared<Piece>(read(frame, 1));
    if (teacher_ != nullptr) recall_or_relabel(*piece);
  }
  const std::size_t index = frame - piece->first;
  return {.system = &piece->system,
          .index = index,
          .arrays = piece->arrays.empty() ? nullptr : &piece->arrays[index],
          .owner = piece};
}

void DataSystem::for_each_piece(const std::function<void(const Piece&)>& visit) const {
  if (held_) return visit(*held_);
  for (std::size_t first = 0; first < size_;) {
    const Piece piece = read(first, 1 + piece_atoms / atoms_);
    visit(piece);
    first += piece.system.frames.size();
  }
}

System DataSystem::excerpt(std::size_t count) const {
  std::vector<std::size_t> used;
  for (std::size_t frame = 0; frame < size_; ++frame) {
    if (copies(frame) > 0) used.push_back(frame);
  }
  std::set<std::size_t> frames;
  count = std::min(count, used.size());
  for (std::size_t i = 0; i < count; ++i) frames.insert(used[i * used.size() / count]);
  for (const auto& [type, frame] : frame_with_type_) {
    if (copies(frame) > 0) frames.insert(frame);
  }
  System found = outline_;
  for (const std::size_t frame : frames) {
    const Example one = example(frame);
    const std::vector<std::size_t>& numbers = one.system->frame_numbers;
    found.frames.push_back(one.frame());
    found.frame_numbers.push_back(numbers.empty() ? frame : numbers[one.index]);
  }
  return found;
}

void DataSystem::prepare(std::function<void(const DataSystem&, Piece&)> work) {
  prepare_ = std::move(work);
  if (held_) prepare_(*this, *held_);
  some_labels_ = {};
  frame_with_type_.clear();
  for_each_piece([&](const Piece& piece) {
    outline_.type_map = piece.system.type_map;
    take_note_of(piece);
  });
}

void DataSystem::label_with(LabelSource& teacher) {
  teacher_ = &teacher;
  if (held_) relabel(*held_);
  some_labels_ = example(0).frame().labels;
}

void Sample::add(const DataSystem& system, std::size_t count) {
  const std::vector<std::size_t> frames = system.pass();
  const std::size_t taken = std::min(count, frames.size());
  for (std::size_t i = 0; i < taken; ++i)
    frames_.emplace_back(&system, frames[i * frames.size() / taken]);
}

Example Sample::operator[](std::size_t index) const {
  return frames_[index].first->example(frames_[index].second);
}

void Sample::for_each(const std::function<void(const Example&)>& visit) const {
  for (const auto& [system, frame] : frames_) visit(system->example(frame));
}

}  // namespace dpsinter::train
