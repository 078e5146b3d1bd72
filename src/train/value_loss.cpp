#include "train/value_loss.h"

#include <cmath>
#include <numeric>

#include "engine/values.h"

namespace dpsinter::train {
namespace {

Head without_nets(Head head) {
  head.nets.clear();
  return head;
}

// `slopes` are the loss's derivatives by the frame's values.
void add_to_atoms(const Head& head, const Frame& frame, std::span<const double> slopes,
                  Sensitivity& by) {
  const double share = share_in_total(head, frame);
  for (std::size_t i = 0; i < by.atomic_values.size(); ++i)
    by.atomic_values[i] += share * slopes[i % head.width];
}

Sensitivity no_sensitivity(const Head& head, const Frame& frame) {
  Sensitivity by(frame.size());
  by.atomic_values.resize(frame.size() * head.width);
  return by;
}

// This is the mean square of one kind of error over a batch.
struct SquareTerm {
  std::string name;
  LossSettings::Prefactor prefactor;
  bool atomic;
  bool of_sums;  // It takes the running sums of the errors.
  double shown = 0;
  double frames = 0;

  // Replaces each error with the derivative of their mean square, and returns that mean.
  double differentiate(std::span<double> errors) const {
    if (of_sums) std::partial_sum(errors.begin(), errors.end(), errors.begin());
    const auto count = static_cast<double>(errors.size());
    const double square =
        std::inner_product(errors.begin(), errors.end(), errors.begin(), 0.0) / count;
    if (of_sums) std::partial_sum(errors.rbegin(), errors.rend(), errors.rbegin());
    for (double& error : errors) error *= 2 / count;
    return square;
  }
};

class SquareLoss final : public Loss {
 public:
  SquareLoss(const LossSettings::Values& settings, const Head& head)
      : head_(without_nets(head)), per_atom_(settings.per_atom) {
    const bool tensor = head.takes_vectors();
    terms_ = {{tensor ? "rmse_lc" : "rmse_ados", settings.atomic, true, false},
              {"rmse_acdf", settings.atomic_sums, true, true},
              {tensor ? "rmse_gl" : "rmse_dos", settings.global, false, false},
              {"rmse_cdf", settings.global_sums, false, true}};
    std::erase_if(terms_, [](const SquareTerm& term) { return !term.prefactor.used(); });
  }

  std::vector<std::string> names() const override {
    std::vector<std::string> found(terms_.size());
    std::ranges::transform(terms_, found.begin(), &SquareTerm::name);
    return found;
  }

  Value evaluate(const Batch& batch, std::span<const Result> predicted,
                 const Stage& stage) const override {
    Value value;
    for (const Example& example : batch)
      value.by_frame.push_back(no_sensitivity(head_, example.frame()));
    for (SquareTerm term : terms_) {
      const auto [start, limit] = term.prefactor;
      const double weight =
          (limit + (start - limit) * stage.decay) / static_cast<double>(batch.size());
      for (std::size_t i = 0; i < batch.size(); ++i) {
        value.total +=
            term.atomic
                ? add_atoms(batch[i], predicted[i], weight, term, value.by_frame[i])
                : add_global(batch[i].frame(), predicted[i], weight, term, value.by_frame[i]);
      }
      value.errors.push_back(term.frames > 0 ? std::sqrt(term.shown / term.frames) : std::nan(""));
    }
    return value;
  }

 private:
  // Both return the frame's part of the loss.
  double add_global(const Frame& frame, const Result& result, double weight, SquareTerm& term,
                    Sensitivity& by) const {
    if (frame.labels.values.empty()) return 0;
    const auto atoms = static_cast<double>(std::max<std::size_t>(count_selected(head_, frame), 1));
    if (per_atom_) weight /= atoms;
    std::vector<double> errors(head_.width);
    std::ranges::transform(result.values, frame.labels.values, errors.begin(), std::minus());
    const double square = term.differentiate(errors);
    for (double& slope : errors) slope *= weight;
    add_to_atoms(head_, frame, errors, by);
    term.shown += square / (atoms * atoms);
    ++term.frames;
    return weight * square;
  }

  double add_atoms(const Example& example, const Result& result, double weight, SquareTerm& term,
                   Sensitivity& by) const {
    const Frame& frame = example.frame();
    const auto atoms = static_cast<double>(count_selected(head_, frame));
    if (frame.labels.atomic_values.empty() || atoms == 0) return 0;
    std::vector<double> errors(head_.width);
    double mean = 0;
    for (std::size_t atom = 0; atom < frame.size(); ++atom) {
      if (!frame.is_centre(atom) || head_.skips(frame.types[atom])) continue;
      const double factor = example.value_factors().empty() ? 1 : example.value_factors()[atom];
      const std::size_t first = atom * head_.width;
      for (std::size_t k = 0; k < head_.width; ++k)
        errors[k] =
            factor * (result.atomic_values[first + k] - frame.labels.atomic_values[first + k]);
      mean += term.differentiate(errors) / atoms;
      for (std::size_t k = 0; k < head_.width; ++k)
        by.atomic_values[first + k] += weight * factor * errors[k] / atoms;
    }
    term.shown += mean;
    ++term.frames;
    return weight * mean;
  }

  Head head_;
  bool per_atom_;
  std::vector<SquareTerm> terms_;
};

class PropertyLoss final : public Loss {
 public:
  PropertyLoss(LossSettings::Values settings, const Head& head)
      : settings_(std::move(settings)), head_(without_nets(head)) {}

  // The learning curve has a column "rmse" of its own.
  std::vector<std::string> names() const override {
    std::vector<std::string> found = settings_.metrics;
    std::ranges::replace(found, std::string("rmse"), "rmse_property");
    return found;
  }

  Value evaluate(const Batch& batch, std::span<const Result> predicted,
                 const Stage& /*stage*/) const override {
    std::vector<Entry> entries;
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const Frame& frame = batch[i].frame();
      const double share =
          head_.intensive
              ? 1
              : 1 / static_cast<double>(std::max<std::size_t>(count_selected(head_, frame), 1));
      for (std::size_t k = 0; k < frame.labels.values.size(); ++k) {
        const double label = share * frame.labels.values[k];
        entries.push_back({i, k, share, label, share * predicted[i].values[k] - label});
      }
    }
    Value value;
    for (const std::string& metric : settings_.metrics)
      value.errors.push_back(entries.empty() ? std::nan("") : mean_of(metric, false, entries));
    for (const Example& example : batch)
      value.by_frame.push_back(no_sensitivity(head_, example.frame()));
    if (entries.empty()) return value;
    const std::string& function = settings_.function;
    // DeePMD-kit adds the other functions up over the batch.
    const double gain =
        function == "rmse" || function == "mape" ? 1 : static_cast<double>(entries.size());
    value.total = gain * mean_of(function, function != "mape", entries);
    std::vector<double> slopes(head_.width);
    for (const Entry& entry : entries) {
      slopes[entry.component] = gain * entry.slope * entry.share;
      if (entry.component + 1 == head_.width)
        add_to_atoms(head_, batch[entry.frame].frame(), slopes, value.by_frame[entry.frame]);
    }
    return value;
  }

 private:
  // This is one component of one frame, for each atom unless the property is intensive.
  struct Entry {
    std::size_t frame;
    std::size_t component;
    double share;
    double label;
    double error;
    double slope = 0;
  };

  // Returns the function of one error and its derivative.
  std::pair<double, double> apply(const std::string& function, double error, double label) const {
    const double sign = error == 0 ? 0 : std::copysign(1.0, error);
    const double beta = settings_.beta;
    if (function == "mse" || function == "rmse") return {error * error, 2 * error};
    if (function == "mape")
      return {std::abs(error / (label + 1e-3)), sign / std::abs(label + 1e-3)};
    if (function == "mae") return {std::abs(error), sign};
    if (std::abs(error) < beta) return {error * error / (2 * beta), error / beta};
    return {std::abs(error) - beta / 2, sign};
  }

  // Sets the entries' slopes. With `scaled`, an error counts in units of the labels' deviation.
  double mean_of(const std::string& function, bool scaled, std::vector<Entry>& entries) const {
    const auto count = static_cast<double>(entries.size());
    const std::size_t first_selected =
        (std::ranges::find(head_.excluded, false) - head_.excluded.begin()) % head_.ntypes();
    double mean = 0;
    for (Entry& entry : entries) {
      const double unit = scaled ? head_.scale[first_selected * head_.width + entry.component] : 1;
      const auto [own, slope] = apply(function, entry.error / unit, entry.label);
      mean += own / count;
      entry.slope = slope / (unit * count);
    }
    if (function != "rmse" || mean == 0) return mean;
    for (Entry& entry : entries) entry.slope /= 2 * std::sqrt(mean);
    return std::sqrt(mean);
  }

  LossSettings::Values settings_;
  Head head_;
};

}  // namespace

bool uses(const LossSettings::Values& settings, const Labels& labels) {
  return ((settings.global.used() || settings.global_sums.used()) && !labels.values.empty()) ||
         ((settings.atomic.used() || settings.atomic_sums.used()) && !labels.atomic_values.empty());
}

std::vector<std::string_view> missing_labels(const LossSettings::Values& settings,
                                             std::span<const Labels> given) {
  const auto lacks = [&](std::vector<double> Labels::*label) {
    return std::ranges::all_of(given,
                               [&](const Labels& labels) { return (labels.*label).empty(); });
  };
  std::vector<std::string_view> missing;
  if (settings.global.used() && lacks(&Labels::values)) missing.emplace_back("global values");
  if (settings.atomic.used() && lacks(&Labels::atomic_values))
    missing.emplace_back("atomic values");
  return missing;
}

std::unique_ptr<Loss> make_value_loss(const LossSettings::Values& settings, const Head& head) {
  if (head.kind == Head::Kind::property) return std::make_unique<PropertyLoss>(settings, head);
  return std::make_unique<SquareLoss>(settings, head);
}

}  // namespace dpsinter::train
