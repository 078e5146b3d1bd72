#include "formats/tensorflow/match_attention.h"

#include <cmath>

#include "formats/tensorflow/pattern.h"

namespace dpsinter::tensorflow {
namespace {

// Binds x, $epsilon, scale and shift. The forms are DeePMD-kit 3's, and Keras's two.
bool match_layer_norm(const Term* output, Pattern& norm) {
  if (norm.match(output,
                 "add(multiply(divide(subtract(x, stretch(centre)), "
                 "stretch(sqrt(add(mean(square(subtract(x, stretch(centre)))), $epsilon)))), "
                 "scale), shift)") ||
      norm.match(output,
                 "add(multiply(x, factor), subtract(shift, multiply(stretch(centre), factor)))")) {
    norm.require(norm["centre"], "mean(x)", "a layer normalisation");
    if (output->inputs[0]->inputs[0]->op == Op::divide) return true;
    norm.require(norm["factor"],
                 "multiply(stretch(rsqrt(add(mean(square(subtract(x, stretch(centre)))), "
                 "$epsilon))), scale)",
                 "a layer normalisation");
    return true;
  }
  return norm.match(output, "add(multiply(standardize(x, $epsilon), scale), shift)");
}

bool is_off_diagonal(const Term& mask, std::size_t slots) {
  bool fits = mask.width == slots * slots;
  for (std::size_t i = 0; fits && i < mask.width; ++i)
    fits = mask.value(i) == (i % (slots + 1) == 0 ? 0 : 1);
  return fits;
}

class LayerMatcher {
 public:
  LayerMatcher(std::size_t slots, AttentionInputs& inputs) : slots_(slots), inputs_(inputs) {}

  MatchedAttention match(const Pattern& norm) {
    layer_.scale = norm["scale"];
    layer_.shift = norm["shift"];
    layer_.settings.norm_epsilon = norm.number("$epsilon");
    Pattern sum(slots_);
    sum.require(norm["x"], "add(x, update)", "an attention layer");
    inputs_ = {.x = sum["x"]};
    sum.require(match_linear(sum["update"], layer_.linear[3]), "apply(attention, value)",
                "attention times values");
    project(sum["value"], layer_.linear[2]);
    match_scores(match_softmax(match_masks(sum["attention"])));
    return layer_;
  }

 private:
  // Returns its input.
  const Term* match_linear(const Term* term, MatchedLayer& layer) const {
    const Term* input = nullptr;
    layer = match_affine(term, input);
    if (layer.outputs * slots_ != term->width) refuse(*term, "a layer for each slot");
    return input;
  }

  // Returns what was made a unit vector.
  const Term* match_unit(const Term* term) {
    Pattern unit(slots_);
    unit.require(term, "multiply(x, stretch(rsqrt(maximum(sum(square(x)), $least))))",
                 "a unit vector");
    if (least_square_.value_or(unit.number("$least")) != unit.number("$least"))
      refuse(*term, "one way to normalise");
    least_square_ = unit.number("$least");
    layer_.settings.least_norm = std::sqrt(*least_square_);
    return unit["x"];
  }

  void project(const Term* term, MatchedLayer& layer) {
    if (match_linear(match_unit(term), layer) != inputs_.x)
      refuse(*term, "a projection of the layer's input");
  }

  const Term* match_masks(const Term* attention) {
    if (const auto masked = split_constant(attention, Op::multiply)) {
      if (!is_off_diagonal(*masked->constant, slots_)) refuse(*attention, "a mask of the diagonal");
      layer_.settings.mask_diagonal = true;
      attention = masked->other;
    }
    Pattern angles(slots_);
    layer_.settings.angular = angles.match(attention, "multiply(rest, gram(direction, direction))");
    if (!layer_.settings.angular) return attention;
    inputs_.vectors = match_unit(angles["direction"]);
    return angles["rest"];
  }

  // Returns the scores.
  const Term* match_softmax(const Term* attention) {
    static_assert(SeAtten::score_shift == 20);
    Pattern form(slots_);
    layer_.settings.smooth = form.match(attention,
                                        "multiply(multiply(softmax(subtract(multiply(multiply(add("
                                        "scores, 20), w), stretch(w)), 20)), w), stretch(w))");
    if (!layer_.settings.smooth) {
      form.require(
          attention,
          "multiply(softmax(add(multiply(scores, w), multiply($low, subtract(1, w)))), stretch(w))",
          "a softmax over neighbours");
      if (!(form.number("$low") < -1e4)) refuse(*attention, "a softmax without the empty slots");
    }
    inputs_.weight = form["w"];
    return form["scores"];
  }

  void match_scores(const Term* scores) {
    Pattern form(slots_);
    form.require(scores, "gram(divide(query, $temperature), key)", "queries times keys");
    layer_.settings.score_scale = 1 / form.number("$temperature");
    project(form["query"], layer_.linear[0]);
    project(form["key"], layer_.linear[1]);
  }

  std::size_t slots_;
  AttentionInputs& inputs_;
  MatchedAttention layer_{};
  std::optional<double> least_square_;
};

}  // namespace

AttentionLayer MatchedAttention::copy(Terms& terms) const {
  const std::size_t channels = linear[3].outputs;
  return {linear[0].copy(terms),
          linear[1].copy(terms),
          linear[2].copy(terms),
          linear[3].copy(terms),
          terms.expand(*scale, {channels}),
          terms.expand(*shift, {channels})};
}

std::optional<MatchedAttention> match_attention(const Term* output, std::size_t slots,
                                                AttentionInputs& inputs) {
  Pattern norm(slots);
  if (!match_layer_norm(output, norm)) return std::nullopt;
  return LayerMatcher(slots, inputs).match(norm);
}

}  // namespace dpsinter::tensorflow
