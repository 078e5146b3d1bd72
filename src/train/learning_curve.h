// lcurve.out
#pragma once

#include <filesystem>
#include <fstream>

#include "train/hooks.h"

namespace dpsinter::train {

// The root of the loss, and then its errors. Each is a mean over the batches that have it, weighted
// by their atoms.
std::vector<double> measure(Learner& learner, const Loss& loss, const std::vector<Batch>& batches,
                            const Stage& stage);

class LearningCurve {
 public:
  struct Column {
    std::string name;
    std::string task;  // This is empty unless the run has several.
  };

  // Rows are added to a file that exists.
  LearningCurve(std::filesystem::path path, std::vector<Column> columns, bool validates);

  // Returns the row in words. `validation` is empty if the run has none.
  std::string add(std::size_t step, double rate, const std::vector<double>& training,
                  const std::vector<double>& validation);

 private:
  void write(const std::string& line);

  std::filesystem::path path_;
  std::vector<Column> columns_;
  std::ofstream file_;
};

}  // namespace dpsinter::train
