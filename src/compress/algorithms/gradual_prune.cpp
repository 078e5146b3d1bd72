// Removes neurons, channels and axes during training. A removed one is one whose outgoing weights
// are all zero, so the model itself holds the mask, and no checkpoint is needed to convert it.
#include <map>

#include "compress/algorithms/prune.h"
#include "compress/neurons.h"

namespace dpsinter {
namespace {

using Arrays = std::map<std::string, Array>;

// Things of one kind, of which `target` are to stay.
struct Pool {
  enum class Kind { axes, channels, neurons };

  Kind kind;
  std::size_t owner;  // The block or the net.
  Chain chain;
  std::size_t target;
  std::vector<std::string> readers;   // The matrices that they feed,
  std::vector<linear::Indices> rows;  // and each one's rows in all of those.

  template <typename Visit>
  void for_each_weight(std::size_t unit, const Arrays& weights, Visit visit) const {
    for (const std::string& name : readers) {
      const std::size_t width = weights.at(name).shape[1];
      for (const std::size_t row : rows[unit]) visit(name, row * width, width);
    }
  }

  linear::Indices alive(const Arrays& weights) const {
    linear::Indices found = linear::first(rows.size());
    std::erase_if(found, [&](std::size_t unit) {
      bool dead = true;
      for_each_weight(unit, weights, [&](const std::string& name, std::size_t at, std::size_t n) {
        const double* row = &weights.at(name).values[at];
        dead = dead && std::all_of(row, row + n, [](double value) { return value == 0; });
      });
      return dead;
    });
    return found;
  }
};

std::string reader_name(const Model& model, std::size_t net, std::size_t layer) {
  return array_name(net, layer, !model.head().nets[net].layers[layer].factor.empty());
}

// A block's axes come just before its channels.
std::vector<Pool> pools_of(const Model& model, const PruneSizes& sizes) {
  std::vector<Pool> pools;
  for (std::size_t b = 0; b < model.blocks.size(); ++b) {
    const BlockInputs now(model, b);
    const auto [kept_channels, kept_axes] = sizes.of_block(model, b);
    if (kept_channels == now.channels && kept_axes == now.axes) continue;
    Pool axes{Pool::Kind::axes, b, {}, kept_axes, {}, std::vector<linear::Indices>(now.axes)};
    for (std::size_t net = 0; net < model.head().nets.size(); ++net)
      axes.readers.push_back(reader_name(model, net, 0));
    Pool channels{Pool::Kind::channels,
                  b,
                  {},
                  kept_channels,
                  axes.readers,
                  std::vector<linear::Indices>(now.channels)};
    for (std::size_t m = 0; m < now.channels; ++m) {
      for (std::size_t a = 0; a < now.stride(); ++a) {
        channels.rows[m].push_back(now.row(m, a));
        if (now.axes > 0) axes.rows[a].push_back(now.row(m, a));
      }
    }
    pools.insert(pools.end(), {axes, channels});
  }
  for (std::size_t net = 0; net < model.head().nets.size(); ++net) {
    const Network& network = model.head().nets[net];
    for (const Chain& chain : chains_of(network)) {
      Pool pool{Pool::Kind::neurons, net, chain, width_for(network, chain, sizes.neurons), {}, {}};
      for (std::size_t l = chain.first; l <= chain.last; ++l)
        pool.readers.push_back(reader_name(model, net, l + 1));
      for (std::size_t n = 0; n < network.layers[chain.first].outputs(); ++n)
        pool.rows.push_back({n});
      if (pool.target < pool.rows.size()) pools.push_back(pool);
    }
  }
  return pools;
}

class Masks final : public train::Callback {
 public:
  Masks(PruneSizes sizes, double start, double end)
      : sizes_(std::move(sizes)), start_(start), end_(end) {}

  void on_start(train::Learner& learner, const train::Stage& /*stage*/) override {
    pools_ = pools_of(learner.model(), sizes_);
    const std::vector<std::string> trained = learner.names();
    for (const Pool& pool : pools_) {
      for (const std::string& name : pool.readers) {
        if (std::ranges::count(trained, name) == 0) fail("prune: {} is not trainable", name);
      }
    }
    const Arrays weights = read(learner, train::Slot::weight);
    alive_.clear();
    for (const Pool& pool : pools_) alive_.push_back(pool.alive(weights));
  }

  void on_step(train::Learner& learner, const train::Stage& stage) override {
    const double done = static_cast<double>(stage.step) / static_cast<double>(stage.steps);
    if (done < start_) return;
    // Quickly at first, while there is much to spare.
    const double left = done >= end_ ? 0 : std::pow((end_ - done) / (end_ - start_), 3);
    Arrays weights = read(learner, train::Slot::weight);
    for (std::size_t p = 0; p < pools_.size(); ++p) {
      const Pool& pool = pools_[p];
      const auto spare = static_cast<double>(pool.rows.size() - pool.target);
      const std::size_t wanted = pool.target + static_cast<std::size_t>(std::ceil(left * spare));
      if (alive_[p].size() > wanted)
        cull(p, wanted, weights, read(learner, train::Slot::second_moment));
      for (const std::size_t unit : linear::others(alive_[p], pool.rows.size())) {
        pool.for_each_weight(unit, weights, [&](const auto& name, std::size_t at, std::size_t n) {
          std::fill_n(&weights[name].values[at], n, 0);
        });
      }
    }
    for (const auto& [name, array] : weights)
      learner.write(train::Slot::weight, name, array.values);
  }

 private:
  Arrays read(const train::Learner& learner, train::Slot slot) const {
    Arrays arrays;
    for (const Pool& pool : pools_) {
      for (const std::string& name : pool.readers) {
        if (!arrays.contains(name)) arrays[name] = learner.read(slot, name);
      }
    }
    return arrays;
  }

  // Adam's second moment stands in for the loss's curvature.
  void cull(std::size_t p, std::size_t wanted, const Arrays& weights, const Arrays& curvatures) {
    const Pool& pool = pools_[p];
    std::vector<double> worth(pool.rows.size());
    for (const std::size_t unit : alive_[p]) {
      pool.for_each_weight(unit, weights, [&](const auto& name, std::size_t at, std::size_t n) {
        const Array& weight = weights.at(name);
        const Array& curvature = curvatures.at(name);
        for (std::size_t i = at; i < at + n; ++i)
          worth[unit] += weight[i] * weight[i] * curvature[i];
      });
    }
    if (pool.kind == Pool::Kind::channels) {
      for (const std::size_t axis : alive_[p - 1]) worth[axis] = HUGE_VAL;
    }
    std::ranges::sort(alive_[p], std::greater(),
                      [&](std::size_t unit) { return std::pair(worth[unit], unit); });
    alive_[p].resize(wanted);
  }

  PruneSizes sizes_;
  double start_;
  double end_;
  std::vector<Pool> pools_;
  std::vector<linear::Indices> alive_;  // Of each pool.
};

// `kept`, and then `more`, and then any others that make it `count` of `all`.
linear::Indices filled(linear::Indices kept, const linear::Indices& more, std::size_t count,
                       std::size_t all) {
  for (const std::size_t unit : more) {
    if (std::ranges::count(kept, unit) == 0) kept.push_back(unit);
  }
  for (const std::size_t unit : linear::others(kept, all)) {
    if (kept.size() < count) kept.push_back(unit);
  }
  return kept;
}

class GradualPrune final : public Configured {
 public:
  GradualPrune(PruneSizes sizes, double start, double end)
      : sizes_(std::move(sizes)), start_(start), end_(end) {}

  Model apply(Model model, const AlgorithmContext& /*context*/) const override {
    pools_of(model, sizes_);  // Checks the sizes.
    return model;
  }
  bool trains() const override { return true; }
  Callbacks callbacks() const override { return {std::make_shared<Masks>(sizes_, start_, end_)}; }

  Model convert(Model model, const train::State* /*checkpoint*/,
                const AlgorithmContext& /*context*/) const override {
    Arrays weights;
    for_each_array(std::as_const(model),
                   [&](const std::string& name, Role role, const Array& array) {
                     if (role == Role::weight) weights[name] = array;
                   });
    linear::Indices axes;
    for (const Pool& pool : pools_of(model, sizes_)) {
      const bool channels = pool.kind == Pool::Kind::channels;
      const linear::Indices kept = filled(channels ? axes : linear::Indices(), pool.alive(weights),
                                          pool.target, pool.rows.size());
      if (pool.kind == Pool::Kind::axes) axes = kept;
      if (channels) keep_channels(model, pool.owner, kept, axes.size());
      if (pool.kind == Pool::Kind::neurons)
        keep_neurons(model.head().nets[pool.owner], pool.chain, kept);
    }
    return model;
  }

 private:
  PruneSizes sizes_;
  double start_;
  double end_;
};

}  // namespace

std::unique_ptr<Configured> make_gradual_prune(PruneSizes sizes, double start, double end) {
  return std::make_unique<GradualPrune>(std::move(sizes), start, end);
}

}  // namespace dpsinter
