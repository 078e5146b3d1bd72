// One system to train or validate on. A small one is held in memory, and the frames of any other
// are read from its files whenever they are used.
#pragma once

#include <functional>
#include <map>

#include "systems/stored_system.h"
#include "train/hooks.h"
#include "train/settings.h"

namespace dpsinter::train {

// Copies of frames that `numb_copy` may ask for in one system. Each takes 16 bytes.
inline constexpr std::size_t max_copies = 100'000'000;

// A piece is a run of successive frames.
struct Piece {
  System system;
  std::vector<LossArrays> arrays;  // These are for each frame, or empty if the loss needs none.
  std::size_t first = 0;           // This is the number of the first frame in the data system.
};

class DataSystem {
 public:
  explicit DataSystem(System system);
  // Reads every frame once, so that bad data is found at the start. The system is held if it fits
  // in `room`, in bytes, which then shrinks by its size. `loss` decides which arrays are read.
  DataSystem(std::shared_ptr<const StoredSystem> stored, const LossSettings& loss,
             std::size_t& room);

  const std::string& name() const { return outline_.name; }
  const std::vector<std::string>& type_map() const { return outline_.type_map; }
  std::size_t size() const { return size_; }
  std::size_t atoms() const { return atoms_; }  // These are those of the first frame.
  bool is_held() const { return held_ != nullptr; }
  std::vector<std::size_t> set_sizes() const;  // As in StoredSystem.
  // For messages: "data/set.001/virial.npy: frame 3", where `array` is "virial".
  std::string describe(std::size_t frame, std::string_view array) const;
  // Each label and each array here is that of some frame, or empty if no frame has one.
  const Labels& some_labels() const { return some_labels_; }
  const LossArrays& some_arrays() const { return some_arrays_; }

  // Returns how often a frame comes in one pass over the system, which `numb_copy` sets.
  std::size_t copies(std::size_t frame) const { return copies_.empty() ? 1 : copies_[frame]; }
  void leave_out(std::size_t frame);
  // Returns the frames of one pass, in order, each as often as it comes.
  std::vector<std::size_t> pass() const;

  Example example(std::size_t frame) const;
  // The pieces need not have the labels of a teacher.
  void for_each_piece(const std::function<void(const Piece&)>& visit) const;
  // Returns `count` evenly spaced frames, and one more for each type, so that no element is
  // missing. It has none that is left out of training.
  System excerpt(std::size_t count) const;

  // Runs `work` on every frame now, and again whenever one is read. Call it only once.
  void prepare(std::function<void(const DataSystem&, Piece&)> work);
  // The frames take the teacher's labels from now on. The teacher must outlive the system.
  void label_with(LabelSource& teacher);

 private:
  // The arrays of `last` come after all others.
  StoredFrames read_stored(std::size_t first, std::size_t count,
                           const std::vector<ExtraArray>& last) const;
  Piece read(std::size_t first, std::size_t count) const;
  void add_copies(const std::vector<std::vector<double>>& given, std::size_t first, double& total);
  void take_note_of(const Piece& piece);
  void relabel(Piece& piece) const;
  void recall_or_relabel(Piece& single) const;

  std::shared_ptr<const StoredSystem> stored_;  // This is null for a file of structures.
  std::vector<ExtraArray> extras_;
  std::vector<ExtraArray> value_arrays_;
  std::shared_ptr<Piece> held_;
  std::function<void(const DataSystem&, Piece&)> prepare_;
  LabelSource* teacher_ = nullptr;
  // A teacher can be slow, so it labels a frame that is not held only once.
  mutable std::map<std::size_t, Labels> taught_;
  System outline_;  // It has no frames.
  std::size_t size_ = 0;
  std::size_t atoms_ = 0;
  std::vector<std::size_t> copies_;  // This is empty if each frame comes once.
  Labels some_labels_;
  LossArrays some_arrays_;
  std::map<int, std::size_t> frame_with_type_;
};

// A sample lists frames without holding them, so it can be as long as the data.
class Sample {
 public:
  // Adds up to `count` frames that are evenly spaced along a pass. It refers to the system.
  void add(const DataSystem& system, std::size_t count);

  std::size_t size() const { return frames_.size(); }
  Example operator[](std::size_t index) const;
  void for_each(const std::function<void(const Example&)>& visit) const;

 private:
  std::vector<std::pair<const DataSystem*, std::size_t>> frames_;
};

}  // namespace dpsinter::train
