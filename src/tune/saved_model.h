// The file that `save` names. It holds the run's current model, and never costs the user another.
#pragma once

#include "formats/model_file.h"
#include "tune/sample_store.h"

namespace dpsinter::tune {

// Returns the hash of the file with which the first of a chain of jobs was started. It returns
// nothing unless the model is as a run saved it.
std::optional<std::string> source_of(const Model& model);

class SavedModel {
 public:
  // `given` is the model that the run was started with, and `source` the hash of its original.
  // Fails if the file `name` cannot be written, or holds another model that no run put there.
  SavedModel(const std::string& name, const Model& given, std::string source);

  // Returns whether the file holds a model that came from the same original as this run's.
  bool is_of_this_original() const { return is_of_this_original_; }
  // Only a guarded model keeps the samples.
  void write(Model model, const SampleStore& store);

 private:
  std::string path_;
  std::string source_;
  bool is_of_this_original_ = false;
};

}  // namespace dpsinter::tune
