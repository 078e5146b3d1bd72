// Making a model with no budget: tables alone, or a plan.
#pragma once

#include "compress/outputs.h"

namespace dpsinter {

// Returns what plain `compress` makes of the model: tables and a cast.
Model plainly_compressed(Model model, const TableOptions& tables, int threads);

// Takes a result made of `inputs.model`, and gives it back the types and the half that were set
// aside. Returns the bytes of its file.
std::string encode_result(Model model, const Inputs& inputs, const TableOptions& tables);

struct MadeModel {
  std::shared_ptr<const Model> model;
  Systems unseen;                               // These frames had no part in making it.
  std::shared_ptr<train::LabelSource> teacher;  // Null unless it was trained on a teacher's labels.
};

MadeModel make_model(const CompressOptions& options, const Inputs& inputs);

// Measures the model, refuses it if its error is far too large, and writes it.
void deliver(const MadeModel& made, const CompressOptions& options, const Inputs& inputs,
             Outputs& outputs, Report& report);

}  // namespace dpsinter
