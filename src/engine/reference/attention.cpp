// se_atten with attention layers, line by line as in docs/developers/maths.md. A matrix has one row
// for each neighbour that is not excluded.
#include <algorithm>
#include <cmath>

#include "engine/pair_geometry.h"
#include "engine/reference/moments.h"
#include "model/pair_function.h"
#include "model/slots.h"

namespace dpsinter::reference {
namespace {

using Row = std::vector<double>;
using Matrix = std::vector<Row>;

double inner(const Row& a, const Row& b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

void add_scaled(Row& sum, const Row& term, double factor) {
  sum.resize(term.size());
  for (std::size_t i = 0; i < term.size(); ++i) sum[i] += factor * term[i];
}

Row linear(const Layer& layer, const Row& x) {
  Row y = layer.bias.values;
  for (std::size_t in = 0; in < x.size(); ++in) {
    for (std::size_t out = 0; out < y.size(); ++out)
      y[out] += x[in] * layer.weight[in * y.size() + out];
  }
  return y;
}

Row linear_back(const Layer& layer, const Row& by_y) {
  Row by_x(layer.inputs());
  for (std::size_t in = 0; in < by_x.size(); ++in) {
    for (std::size_t out = 0; out < by_y.size(); ++out)
      by_x[in] += by_y[out] * layer.weight[in * by_y.size() + out];
  }
  return by_x;
}

// A query, key or value.
struct Projection {
  Projection(const SeAtten& family, const Layer& layer, const Row& x) : vector(linear(layer, x)) {
    const double length = std::sqrt(inner(vector, vector));
    unit = family.normalize && length > family.least_norm;
    divisor = family.normalize ? std::max(length, family.least_norm) : 1;
    for (double& value : vector) value /= divisor;
  }

  void add_back(const Layer& layer, Row by, Row& by_x) const {
    if (unit) add_scaled(by, vector, -inner(by, vector));
    add_scaled(by_x, linear_back(layer, by), 1 / divisor);
  }

  Row vector;
  double divisor;
  bool unit;
};

class LayerPass {
 public:
  // `silent` slots have a weight of 0, and only add to the softmax's sums. Replaces `x`.
  LayerPass(const SeAtten& family, const AttentionLayer& layer,
            const std::vector<PairGeometry>& pairs, double silent, Matrix& x)
      : family_(family), layer_(layer), pairs_(pairs) {
    for (const Row& row : x) {
      query_.emplace_back(family, layer.query, row);
      key_.emplace_back(family, layer.key, row);
      value_.emplace_back(family, layer.value, row);
    }
    for (std::size_t i = 0; i < x.size(); ++i) {
      add_softmax(i, silent);
      Row mixed;
      for (std::size_t j = 0; j < x.size(); ++j)
        add_scaled(mixed, value_[j].vector, softmax_[i][j] * weight(i, j) * angle(i, j));
      add_scaled(x[i], linear(layer.out, mixed), 1);
      normalize(x[i]);
    }
  }

  // Replaces the gradient by the layer's output with that by its input.
  void backward(Matrix& by_x, std::vector<PairGeometry::Gradient>& by_pair) const {
    const std::size_t count = by_x.size();
    Matrix by_query(count);
    Matrix by_key(count);
    Matrix by_value(count);
    for (std::size_t i = 0; i < count; ++i) {
      normalize_back(i, by_x[i]);
      const Row by_mixed = linear_back(layer_.out, by_x[i]);
      Row by_attention(count);
      double expected = 0;
      for (std::size_t j = 0; j < count; ++j) {
        const double attention = softmax_[i][j] * weight(i, j) * angle(i, j);
        add_scaled(by_value[j], by_mixed, attention);
        by_attention[j] = inner(by_mixed, value_[j].vector);
        expected += by_attention[j] * attention;
      }
      for (std::size_t j = 0; j < count; ++j) {
        const double p = softmax_[i][j];
        const double by_logit = p * (by_attention[j] * weight(i, j) * angle(i, j) - expected);
        add_scaled(by_query[i], key_[j].vector, by_logit * weight(i, j) * family_.score_scale);
        add_scaled(by_key[j], query_[i].vector, by_logit * weight(i, j) * family_.score_scale);
        const double by_weight = by_attention[j] * p * angle(i, j) + by_logit * score(i, j);
        const double by_angle =
            family_.angular && !masked(i, j) ? by_attention[j] * p * weight(i, j) : 0;
        for (const auto& [one, other] : {std::pair(i, j), std::pair(j, i)}) {
          if (family_.smooth) by_pair[one].weight += by_weight * pairs_[other].weight.value;
          by_pair[one].direction = add(by_pair[one].direction, pairs_[other].direction, by_angle);
        }
      }
    }
    for (std::size_t i = 0; i < count; ++i) {
      query_[i].add_back(layer_.query, by_query[i], by_x[i]);
      key_[i].add_back(layer_.key, by_key[i], by_x[i]);
      value_[i].add_back(layer_.value, by_value[i], by_x[i]);
    }
  }

 private:
  bool masked(std::size_t i, std::size_t j) const { return family_.mask_diagonal && i == j; }
  double weight(std::size_t i, std::size_t j) const {
    return family_.smooth ? pairs_[i].weight.value * pairs_[j].weight.value : 1;
  }
  double angle(std::size_t i, std::size_t j) const {
    if (masked(i, j)) return 0;
    return family_.angular ? dot(pairs_[i].direction, pairs_[j].direction) : 1;
  }
  double score(std::size_t i, std::size_t j) const {
    return family_.score_scale * inner(query_[i].vector, key_[j].vector) + SeAtten::score_shift;
  }

  void add_softmax(std::size_t i, double silent) {
    Row& row = softmax_.emplace_back();
    for (std::size_t j = 0; j < pairs_.size(); ++j) row.push_back(score(i, j) * weight(i, j));
    const double top = silent > 0 ? std::max(std::ranges::max(row), 0.0) : std::ranges::max(row);
    double total = silent > 0 ? silent * std::exp(-top) : 0;
    for (double& value : row) total += value = std::exp(value - top);
    for (double& value : row) value /= total;
  }

  void normalize(Row& x) {
    const Row mean(x.size(), 1 / static_cast<double>(x.size()));
    add_scaled(x, Row(x.size(), 1), -inner(x, mean));
    deviation_.push_back(std::sqrt(inner(x, x) * mean[0] + family_.norm_epsilon));
    for (double& value : x) value /= deviation_.back();
    standard_.push_back(x);
    for (std::size_t m = 0; m < x.size(); ++m) x[m] = x[m] * layer_.scale[m] + layer_.shift[m];
  }

  void normalize_back(std::size_t i, Row& by) const {
    const Row mean(by.size(), 1 / static_cast<double>(by.size()));
    for (std::size_t m = 0; m < by.size(); ++m) by[m] *= layer_.scale[m] / deviation_[i];
    add_scaled(by, standard_[i], -inner(by, standard_[i]) * mean[0]);
    add_scaled(by, Row(by.size(), 1), -inner(by, mean));
  }

  const SeAtten& family_;
  const AttentionLayer& layer_;
  const std::vector<PairGeometry>& pairs_;
  std::vector<Projection> query_, key_, value_;
  Matrix softmax_;
  Matrix standard_;  // The output before its scale and shift.
  Row deviation_;
};

class AttentionDescriptor final : public MomentDescriptor {
 public:
  AttentionDescriptor(const Block& block, const SeAtten& family, const Environment& around)
      : MomentDescriptor(block, {family.axis_neuron, family.appends_type}, around) {
    for (std::size_t type = 0; type < block.ntypes; ++type) {
      if (!selection_.of_type(type).empty()) add_type(family, around, type);
    }
    const std::size_t silent = family.smooth ? block.sel[0] - pairs_.size() : 0;
    for (const AttentionLayer& layer : family.layers)
      layers_.emplace_back(family, layer, pairs_, static_cast<double>(silent), x_);
    const Row empty = empty_share(block, centre_type_, 0);
    for (std::size_t j = 0; j < pairs_.size(); ++j) {
      for (std::size_t m = 0; m < block.channels; ++m) t_[0][m] -= empty[m];
      for (int k = 0; k < 4; ++k) add_scaled(t_[k], x_[j], pairs_[j].row[k] / block.normalization);
    }
    finish();
  }

  std::vector<PairGradient> backward(std::span<const double> by_value) const override {
    const Moments by_t = gradient_by_moments(by_value);
    Matrix by_x(pairs_.size());
    std::vector<PairGeometry::Gradient> by_pair(pairs_.size());
    for (std::size_t j = 0; j < pairs_.size(); ++j) {
      for (int k = 0; k < 4; ++k) {
        add_scaled(by_x[j], by_t[k], pairs_[j].row[k] / block_.normalization);
        by_pair[j].row[k] = inner(by_t[k], x_[j]) / block_.normalization;
      }
    }
    for (std::size_t index = layers_.size(); index-- > 0;) layers_[index].backward(by_x, by_pair);
    std::vector<PairGradient> gradients;
    for (std::size_t j = 0; j < pairs_.size(); ++j) {
      by_pair[j].variable = inner(by_x[j], slopes_[j]);
      gradients.push_back({sites_[j], pairs_[j].offset, pairs_[j].backward(by_pair[j])});
    }
    return gradients;
  }

 private:
  void add_type(const SeAtten& family, const Environment& around, std::size_t type) {
    const auto function = function_of(block_, centre_type_, type);
    if (!function) return;
    const TypePair& types = block_.pair(centre_type_, type);
    for (const Neighbor& neighbor : selection_.of_type(type)) {
      sites_.push_back(neighbor.site);
      pairs_.emplace_back(block_, types, around.offset_to(neighbor), family.least_norm);
      Samples embedded = (*function)({&pairs_.back().variable.value, 1}, types.table);
      x_.push_back(std::move(embedded.value));
      slopes_.push_back(std::move(embedded.slope));
    }
  }

  std::vector<std::uint32_t> sites_;
  std::vector<PairGeometry> pairs_;
  Matrix x_;       // G, and then the output of each layer in turn.
  Matrix slopes_;  // dG/dz
  std::vector<LayerPass> layers_;
};

}  // namespace

std::unique_ptr<Descriptor> describe(const Block& block, const SeAtten& family,
                                     const Environment& around) {
  if (family.layers.empty())
    return describe_radial(block, {family.axis_neuron, family.appends_type}, around);
  return std::make_unique<AttentionDescriptor>(block, family, around);
}

}  // namespace dpsinter::reference
