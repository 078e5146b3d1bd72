#include "train/learning_curve.h"

#include <cmath>
#include <cstring>

#include "core/error.h"

namespace dpsinter::train {
namespace {

std::string title_of(const LearningCurve::Column& column, const char* data) {
  return column.name + data + (column.task.empty() ? "" : "_" + column.task);
}

}  // namespace

std::vector<double> measure(Learner& learner, const Loss& loss, const std::vector<Batch>& batches,
                            const Stage& stage) {
  std::vector<double> sums(1 + loss.names().size());
  std::vector<double> weights(sums.size());
  for (const Batch& batch : batches) {
    const Loss::Value value = loss.evaluate(batch, learner.predict(batch), stage);
    const auto atoms = static_cast<double>(batch[0].frame().size());
    for (std::size_t i = 0; i < sums.size(); ++i) {
      const double error = i == 0 ? std::sqrt(value.total) : value.errors[i - 1];
      if (i > 0 && std::isnan(error)) continue;
      sums[i] += atoms * error;
      weights[i] += atoms;
    }
  }
  for (std::size_t i = 0; i < sums.size(); ++i)
    sums[i] = weights[i] > 0 ? sums[i] / weights[i] : std::nan("");
  return sums;
}

LearningCurve::LearningCurve(std::filesystem::path path, std::vector<Column> columns,
                             bool validates)
    : path_(std::move(path)), columns_(std::move(columns)) {
  std::string header = "# step ";
  for (const Column& column : columns_) {
    header += validates ? fmt::format("   {:>11}", title_of(column, "_val")) : "  ";
    header += fmt::format(" {:>11}", title_of(column, "_trn"));
  }
  header += "         lr";
  // A restart may have other columns than the rows before it.
  std::string last_header;
  if (std::error_code unknown; std::filesystem::is_regular_file(path_, unknown)) {
    std::ifstream earlier(path_);
    for (std::string line; std::getline(earlier, line);) {
      if (line.starts_with("# step")) last_header = line;
    }
  }
  file_.open(path_, std::ios::app);
  if (!file_ || header != last_header) write(header);
}

void LearningCurve::write(const std::string& line) {
  if (!(file_ << line << '\n' << std::flush))
    fail("{}: cannot write: {}", path_.string(), std::strerror(errno));
}

std::string LearningCurve::add(std::size_t step, double rate, const std::vector<double>& training,
                               const std::vector<double>& validation) {
  std::string row = fmt::format("{:7}", step);
  std::string words;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    row += validation.empty() ? "  " : fmt::format("   {:11.2e}", validation[i]);
    row += fmt::format(" {:11.2e}", training[i]);
    if (columns_[i].name == "rmse") continue;
    // One task of several may have no validation data.
    const bool validated =
        !validation.empty() && (columns_[i].task.empty() || !std::isnan(validation[i]));
    words += fmt::format("{} {:.2e}, ", title_of(columns_[i], ""),
                         (validated ? validation : training)[i]);
  }
  write(row + fmt::format("   {:8.1e}", rate));
  return words + fmt::format("lr {:.1e}", rate);
}

}  // namespace dpsinter::train
