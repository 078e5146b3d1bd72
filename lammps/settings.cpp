#include "settings.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <limits>

#include "failure.h"

namespace dpsinter_lammps {
namespace {

constexpr std::array<const char*, 20> keywords = {"out_freq",
                                                  "out_file",
                                                  "atomic",
                                                  "relative",
                                                  "relative_v",
                                                  "fparam",
                                                  "aparam",
                                                  "fparam_from_compute",
                                                  "fparam_from_fix",
                                                  "fparam_start",
                                                  "aparam_from_compute",
                                                  "ttm",
                                                  "precision",
                                                  "engine",
                                                  "threads",
                                                  "allow_exclusions",
                                                  "short_range_only",
                                                  "max_force_error",
                                                  "save",
                                                  "report"};

bool is_keyword(const std::string& word) {
  return std::find(keywords.begin(), keywords.end(), word) != keywords.end();
}

std::optional<double> to_number(const std::string& word) {
  char* end = nullptr;
  const double value = std::strtod(word.c_str(), &end);
  if (word.empty() || *end != '\0' || !std::isfinite(value)) return std::nullopt;
  return value;
}

class Parser {
 public:
  explicit Parser(const std::vector<std::string>& words) : words_(words) {}

  Settings parse() {
    while (has_value()) settings_.models.push_back(words_[next_++]);
    if (settings_.models.empty()) fail("pair_style needs a model file as its first argument");
    while (next_ < words_.size()) {
      keyword_ = words_[next_++];
      read_keyword();
    }
    if (!settings_.fparam_start.empty() && settings_.fparam.kind != Source::Kind::fix)
      fail("fparam_start goes only with fparam_from_fix; for fixed values, use fparam");
    const TuningSettings& tuning = settings_.tuning;
    if (tuning.max_force_error == 0 && !(tuning.save.empty() && tuning.report.empty()))
      fail("save and report go only with max_force_error");
    for (std::size_t index = 1; index < settings_.models.size(); ++index) {
      std::error_code missing;
      if (std::filesystem::equivalent(tuning.save, settings_.models[index], missing))
        fail("save would replace ", tuning.save, ", a member of the committee; give another name");
    }
    return settings_;
  }

 private:
  void read_keyword() {
    DeviationSettings& deviation = settings_.deviation;
    if (keyword_ == "out_freq") {
      deviation.frequency = integer(0);
    } else if (keyword_ == "out_file") {
      deviation.file = word("a file name");
    } else if (keyword_ == "atomic") {
      deviation.atomic = true;
    } else if (keyword_ == "relative") {
      deviation.relative_force = level();
    } else if (keyword_ == "relative_v") {
      deviation.relative_virial = level();
    } else if (keyword_ == "fparam" || keyword_ == "aparam") {
      std::vector<double>& values = source(Source::Kind::values).values;
      values = numbers();
    } else if (keyword_ == "fparam_start") {
      settings_.fparam_start = numbers();
    } else if (keyword_ == "fparam_from_compute" || keyword_ == "aparam_from_compute") {
      source(Source::Kind::compute).id = word("the ID of a compute");
    } else if (keyword_ == "fparam_from_fix") {
      source(Source::Kind::fix).id = word("the ID of a fix");
      if (has_number()) settings_.fparam.index = integer(1);
    } else if (keyword_ == "ttm") {
      settings_.ttm = word("the ID of a fix");
    } else if (keyword_ == "precision") {
      settings_.precision = word("float32 or float64");
    } else if (keyword_ == "engine") {
      settings_.engine = word("the name of an engine");
    } else if (keyword_ == "threads") {
      settings_.threads = integer(1);
    } else if (keyword_ == "allow_exclusions") {
      settings_.allow_exclusions = true;
    } else if (keyword_ == "short_range_only") {
      settings_.short_range_only = true;
    } else if (keyword_ == "max_force_error") {
      settings_.tuning.max_force_error = positive();
    } else if (keyword_ == "save") {
      settings_.tuning.save = word("a file name");
    } else if (keyword_ == "report") {
      settings_.tuning.report = word("a file name");
    } else {
      fail("\"", keyword_, "\" is not a keyword (known: ", keyword_list(), ")");
    }
  }

  Source& source(Source::Kind kind) {
    Source& chosen = keyword_.front() == 'f' ? settings_.fparam : settings_.aparam;
    if (chosen.kind != Source::Kind::none)
      fail("give only one of ", chosen.keyword, " and ", keyword_);
    chosen.kind = kind;
    chosen.keyword = keyword_;
    return chosen;
  }

  bool has_value() const { return next_ < words_.size() && !is_keyword(words_[next_]); }
  bool has_number() const { return has_value() && to_number(words_[next_]); }

  const std::string& word(const char* expected) {
    if (!has_value()) fail(keyword_, " needs ", expected);
    return words_[next_++];
  }

  double number() {
    const std::string& given = word("a number");
    const std::optional<double> value = to_number(given);
    if (!value) fail(keyword_, " needs a number, not \"", given, "\"");
    return *value;
  }

  std::vector<double> numbers() {
    std::vector<double> values = {number()};
    while (has_number()) values.push_back(number());
    return values;
  }

  double level() {
    const double value = number();
    if (value < 0) fail(keyword_, " needs a level of 0 or more, not ", value);
    return value;
  }

  double positive() {
    const double value = number();
    if (value <= 0) fail(keyword_, " needs a number above 0, not ", value);
    return value;
  }

  int integer(int least) {
    const double value = number();
    if (value < least || value > std::numeric_limits<int>::max() || value != std::floor(value)) {
      fail(keyword_, " needs a whole number of ", least, " or more, not ", value);
    }
    return static_cast<int>(value);
  }

  const std::vector<std::string>& words_;
  std::size_t next_ = 0;
  std::string keyword_;
  Settings settings_;
};

}  // namespace

Settings parse_settings(const std::vector<std::string>& words) { return Parser(words).parse(); }

std::string keyword_list() {
  std::string list;
  for (const char* keyword : keywords) list += text(list.empty() ? "" : " ", keyword);
  return list;
}

}  // namespace dpsinter_lammps
