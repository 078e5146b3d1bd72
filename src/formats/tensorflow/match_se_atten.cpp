// se_atten: T = Rᵀ · attention(G) / N, where all types of neighbour share the rows of R.
#include <algorithm>
#include <tuple>
#include <utility>

#include "core/error.h"
#include "formats/tensorflow/block_matcher.h"
#include "formats/tensorflow/match_attention.h"
#include "formats/tensorflow/pattern.h"
#include "model/validate.h"

namespace dpsinter::tensorflow {
namespace {

class AttenMatcher {
 public:
  explicit AttenMatcher(BlockMatcher& matcher)
      : matcher_(matcher), block_(matcher.block), slots_(matcher.slots()) {}

  void match_centre(const Term& descriptor) {
    const Term& sum = *matcher_.match_products(descriptor);
    const bool tabulated = sum.op == Op::tabulate && sum.inputs.size() == 5;
    if ((!tabulated && sum.op != Op::contract) || sum.groups != slots_)
      refuse(sum, "the environment times an embedding");
    rows_ = sum.inputs[tabulated ? 3 : 0];
    match_rows();
    layers_.clear();
    if (tabulated) {
      BlockMatcher::require_scalar_part(*sum.inputs[0], *rows_);
      set_embedding(matcher_.add_table(sum, block_.channels));
      match_gate(sum.inputs[4]);
    } else {
      match_embedding(match_layers(sum.inputs[1]));
    }
    const Form form = {layers_, block_.types.mode, damping_};
    if (matcher_.centre == 0) first_ = form;
    if (form != first_) refuse(sum, "the same descriptor for every type");
  }

  void finish() {
    SeAtten family = layers_.empty() ? SeAtten{} : layers_.front().settings;
    for (auto layer = layers_.rbegin(); layer != layers_.rend(); ++layer) {
      if (layer->settings != layers_.front().settings)
        fail("attention layers that differ in their settings are not supported");
      family.layers.push_back(layer->copy(matcher_.terms));
    }
    family.axis_neuron = matcher_.axes();
    block_.family = std::move(family);
    block_.damping = damping_ ? Damping::cubic : Damping::none;
    block_.damping_length = damping_.value_or(0);
  }

 private:
  using Form = std::tuple<std::vector<MatchedAttention>, TypeMode, std::optional<double>>;

  // Fails unless `term` picks rows of `width` values by the neighbours' types.
  void require_lookup(const Term* term, std::size_t width) const {
    if (term->op != Op::lookup || term->inputs[1]->inputs[0] != &matcher_.environment ||
        term->width != slots_ * width ||
        (term->offset + block_.ntypes + 1) * width > term->inputs[0]->width) {
      refuse(*term, "values for each neighbour's type");
    }
  }

  // Which types a mask leaves out.
  std::vector<bool> excluded_by(const Term* mask) const {
    require_lookup(mask, 1);
    const Term& table = *matcher_.terms.fold(mask->inputs[0]);
    std::vector<bool> excluded;
    for (std::size_t type = 0; type <= block_.ntypes; ++type) {
      const double kept = table.value(mask->offset + type);
      if (kept != 1 && (kept != 0 || type == block_.ntypes))
        refuse(*mask, "a mask of excluded types");
      excluded.push_back(kept == 0);
    }
    return excluded;
  }

  // Statistic 0 is the centre type's mean of s, and 1 its deviation.
  bool is_statistic(double value, std::size_t which) const {
    const double own = matcher_.environment.inputs[which]->value(matcher_.centre * 4 * slots_);
    return value == own || value == dpsinter::round_to(DType::float32, own);
  }

  void match_rows() {
    Pattern rows(slots_);
    const bool filled = rows.match(rows_, "select(stretch(mask), all, $fill)");
    const bool masked = filled || rows.match(rows_, "multiply(all, stretch(mask))");
    if ((masked ? rows["all"] : rows_) != &matcher_.environment ||
        (filled && !is_statistic(rows.number("$fill"), 0)))
      refuse(*rows_, "the environment matrix");
    excluded_ = masked ? excluded_by(rows["mask"]) : std::vector<bool>(block_.ntypes + 1);
    for (std::size_t type = 0; type < block_.ntypes; ++type) {
      if (excluded_[type])
        matcher_.pair(type).exclusion = filled ? Exclusion::filled : Exclusion::erased;
    }
  }

  // Returns `weight` without its mask of excluded types. `needed` says whether it must have one.
  const Term* unmasked(const Term* weight, bool needed) const {
    const bool masked = weight->op == Op::multiply && weight->inputs[1]->op == Op::lookup;
    if (masked ? excluded_by(weight->inputs[1]) != excluded_
               : needed && std::ranges::count(excluded_, true) > 0)
      refuse(*weight, "a weight of zero for the excluded types");
    return masked ? weight->inputs[0] : weight;
  }

  void match_damping(const Term* weight) {
    constexpr std::string_view expected = "the switch of a smooth type embedding";
    Pattern form(slots_);
    form.require(weight, "maximum(minimum(add(multiply(multiply(negate(u), u), u), 1), 1), 0)",
                 expected);
    form.require(form["u"], "subtract(1, multiply($length, add(multiply(x, $deviation), $mean)))",
                 expected);
    BlockMatcher::require_scalar_part(*form["x"], matcher_.environment);
    const double length = form.number("$length");
    if (!is_statistic(form.number("$mean"), 0) || !is_statistic(form.number("$deviation"), 1) ||
        damping_.value_or(length) != length)
      refuse(*weight, expected);
    damping_ = length;
  }

  // Returns the first layer's input.
  const Term* match_layers(const Term* x) {
    AttentionInputs inputs;
    while (const auto layer = match_attention(x, slots_, inputs)) {
      if (layers_.size() == model_limits::layers)
        fail("it has more attention layers than the limit of {}", model_limits::layers);
      matcher_.terms.count_steps(layer->settings.mask_diagonal ? slots_ * slots_ / 64 : 16);
      layers_.push_back(*layer);
      const Term* weight = unmasked(inputs.weight, true);
      if (layer->settings.smooth) {
        match_damping(weight);
      } else if (weight->op != Op::occupied || weight->inputs[0] != &matcher_.environment) {
        refuse(*weight, "the mask of empty slots");
      }
      const Term* v = inputs.vectors;
      if (v != nullptr && (v->op != Op::slice || v->inputs[0] != rows_ || v->offset != 1 ||
                           v->groups != slots_ || v->width != 3 * slots_))
        refuse(*v, "the vector part of the environment matrix");
      x = inputs.x;
    }
    return x;
  }

  void set_embedding(std::size_t index) {
    for (std::size_t type = 0; type < block_.ntypes; ++type) matcher_.pair(type).embedding = index;
  }

  void match_embedding(const Term* embedded) {
    Pattern strip(slots_);
    const bool gated = strip.match(embedded, "add(multiply(plain, gate), plain)");
    const MatchedNetwork network = match_network(gated ? strip["plain"] : embedded, matcher_.terms);
    set_embedding(matcher_.add_network(network));
    if (gated) {
      BlockMatcher::require_scalar_part(*network.input, *rows_);
      return match_gate(strip["gate"]);
    }
    const Term* input = matcher_.take_centre_values(network.input);
    BlockMatcher::require_scalar_part(*input->inputs[0], *rows_);
    const Term* values = input->inputs[1];
    const std::size_t width = values->width / slots_;
    require_lookup(values, width);
    for (std::size_t type = 0; type <= block_.ntypes; ++type)
      matcher_.set_type_values(type, *matcher_.terms.fold(values->inputs[0]),
                               (values->offset + type) * width, width);
  }

  void match_gate(const Term* gate) {
    Pattern damped(slots_);
    if (damped.match(gate, "multiply(gate, stretch(w))")) {
      // An erased row adds nothing, whatever its gate.
      match_damping(unmasked(damped["w"], rows_->op == Op::select));
      gate = damped["gate"];
    } else if (damping_) {
      refuse(*gate, "a smooth type embedding, as the attention is smooth");
    }
    require_lookup(gate, block_.channels);
    block_.types.mode = TypeMode::strip;
    const Term* table = gate->inputs[0];
    if (table->is_constant()) {
      for (std::size_t type = 0; type <= block_.ntypes; ++type)
        matcher_.set_gate(type, *table, gate->offset + type);
      return;
    }
    // The network has run on a row of the two types' values for every pair of types.
    const MatchedNetwork network = match_network(table, matcher_.terms);
    if (gate_table_ != nullptr && gate_table_ != table)
      refuse(*table, "the same gates for every type");
    if (std::exchange(gate_table_, table) == nullptr)
      block_.types.gate_network = network.copy(matcher_.terms);
    block_.types.two_sided = true;
    const Term& both = *matcher_.terms.fold(network.input);
    const std::size_t width = network.layers.front().inputs / 2;
    for (std::size_t type = 0; type <= block_.ntypes; ++type) {
      const std::size_t first = (gate->offset + type) * 2 * width;
      matcher_.set_type_values(type, both, first, width);
      matcher_.set_type_values(matcher_.centre, both, first + width, width);
    }
  }

  BlockMatcher& matcher_;
  Block& block_;
  std::size_t slots_;
  Form first_;
  std::optional<double> damping_;
  const Term* gate_table_ = nullptr;
  // Of the centre type in hand.
  const Term* rows_ = nullptr;
  std::vector<bool> excluded_;
  std::vector<MatchedAttention> layers_;  // The last first.
};

}  // namespace

void match_se_atten(std::span<const Term* const> descriptors, BlockMatcher& matcher) {
  AttenMatcher atten(matcher);
  for (; matcher.centre < descriptors.size(); ++matcher.centre)
    atten.match_centre(*descriptors[matcher.centre]);
  atten.finish();
}

}  // namespace dpsinter::tensorflow
