// Each thread takes a fixed share of a batch's atoms, and has its own sums, which are added in
// order. So the same input and thread count give the same bits.
#include <cmath>
#include <numeric>
#include <set>

#include "core/error.h"
#include "core/text.h"
#include "core/threads.h"
#include "engine/values.h"
#include "train/adam.h"
#include "train/cpu/dpa4c_weights.h"
#include "train/cpu/group.h"

namespace dpsinter::train {
namespace {

template <typename T>
const Kernels<T>& kernels_named(const std::string& name) {
  const Kernels<T>* kernels = cpu::find_kernels<T>(name);
  if (kernels == nullptr) fail("this CPU or build has no instruction set {}", quote(name));
  return *kernels;
}

template <typename T>
class CpuLearner final : public Learner {
 public:
  CpuLearner(Model model, const LearnerOptions& options)
      : model_(std::move(model)),
        precision_(options.precision),
        layout_(model_, options),
        loaded_{&model_, &layout_, &kernels_named<T>(options.instruction_set)},
        weights_(layout_.size() + spare),
        first_(layout_.size()),
        second_(layout_.size()),
        wide_(layout_.descriptor_size() + spare),
        workers_(options.threads) {
    for (const Layout::Entry& entry : layout_.entries()) {
      if (entry.trains) entry.array->cast(precision_);
      std::ranges::copy(entry.array->values, &weights_[entry.offset]);
      if (entry.offset < layout_.descriptor_size())
        std::ranges::copy(entry.array->values, &wide_[entry.offset]);
    }
    for (std::size_t index = 0; index < model_.blocks.size(); ++index) {
      loaded_.blocks.push_back({.block = &model_.blocks[index],
                                .layout = &layout_,
                                .kernels = loaded_.kernels,
                                .wide_kernels = &kernels_named<double>(options.instruction_set),
                                .weights = weights_.data(),
                                .trains = layout_.block_trains(index),
                                .traces = options.traces});
      if (const Block& block = model_.blocks[index]; block.is_dpa4c())
        loaded_.blocks.back().dpa4c =
            std::make_shared<cpu::Dpa4cTables<T>>(block, *loaded_.kernels);
    }
    loaded_.traces = options.traces;
    loaded_.fittings.resize(model_.head().nets.size(),
                            {.narrow_gradient = options.narrow_gradient});
    for (const Layout::Entry& entry : layout_.entries()) {
      const bool is_matrix = entry.name.ends_with(".weight") || entry.name.ends_with(".factor");
      if (entry.tied || (is_matrix && entry.name.starts_with("fitting."))) continue;
      own_sums_.emplace_back(entry.offset, entry.array->size());
    }
    mark_changed();
    for (Worker& worker : workers_) worker.gradient.narrow.resize(weights_.size());
  }

  std::span<const Result> predict(const Batch& batch) override {
    find_centres(batch);
    load();
    share_out_centres();
    parallel_for(active_, threads(), [&](std::size_t index) { predict_share(batch, index); });
    std::vector<Result>& results = workers_[0].results;
    for (std::size_t frame = 0; frame < batch.size(); ++frame) {
      Result& sum = results[frame];
      for (std::size_t index = 1; index < active_; ++index) {
        const Result& part = workers_[index].results[frame];
        const std::size_t atoms = sum.atomic_energy.size();
        add_scaled(sum.atomic_energy.data(), part.atomic_energy.data(), 1.0, atoms);
        add_scaled(sum.forces.data(), part.forces.data(), 1.0, 3 * atoms);
        add_scaled(sum.virial.data(), part.virial.data(), 1.0, 9);
        add_scaled(sum.atomic_values.data(), part.atomic_values.data(), 1.0,
                   sum.atomic_values.size());
        sum.overflowed_atoms += part.overflowed_atoms;
      }
      sum.energy = std::accumulate(sum.atomic_energy.begin(), sum.atomic_energy.end(), 0.0);
      if (!model_.head().is_energy()) total_values(model_.head(), grids_[frame], sum);
    }
    return results;
  }

  void backpropagate(std::span<const Sensitivity> by_frame) override {
    if (!std::exchange(gradient_clear_, false)) {
      for_each_stretch([&](std::size_t first, std::size_t count) {
        std::fill_n(&gradient()[first], count, T{0});
      });
    }
    parallel_for(active_, threads(), [&](std::size_t index) {
      Worker& worker = workers_[index];
      Gradient<T>& sums = worker.gradient;
      if (index > 0) {
        for (const auto& [first, count] : own_sums_) std::fill_n(&sums.narrow[first], count, T{0});
      }
      sums.terms.clear();
      sums.dpa4c = {};
      sums.wide.assign(wide_.size(), 0);
      // The last group is the likeliest to be in cache still.
      for (std::size_t group = worker.used; group-- > 0;)
        worker.groups[group].add_gradient(by_frame, sums);
      if (const auto& tables = loaded_.blocks[0].dpa4c)
        add_dpa4c_gradient(*tables, sums.dpa4c, layout_, sums.wide.data());
      for (std::size_t i = 0; i < layout_.descriptor_size(); ++i)
        sums.narrow[i] += static_cast<T>(sums.wide[i]);
    });
    join_gradients();
  }

  void update(const AdamStep& step, Communicator& ranks) override {
    double square = 0;
    for (const auto& [first, count] : layout_.runs()) {
      ranks.sum(std::span(gradient()).subspan(first, count));
      for (std::size_t i = first; i < first + count && step.max_norm > 0; ++i)
        square += static_cast<double>(gradient()[i]) * gradient()[i];
    }
    const cpu::Adam<T> adam = adam_of<T>(step, square, ranks.size());
    for_each_stretch([&](std::size_t first, std::size_t count) {
      loaded_.kernels->adam(adam, count, &gradient()[first], &first_[first], &second_[first],
                            &weights_[first]);
    });
    gradient_clear_ = true;
    mark_changed();
  }

  void trace(const std::function<bool(Trace::Place, std::size_t)>& wanted,
             const std::function<void(const Trace&)>& visit) const override {
    for (const Worker& worker : std::span(workers_).first(active_)) {
      for (std::size_t group = 0; group < worker.used; ++group)
        worker.groups[group].trace(wanted, visit);
    }
  }

  void round_activations(bool on) override {
    for (LoadedNet<T>& net : loaded_.fittings) net.rounds = on;
  }

  std::vector<std::string> names() const override { return layout_.names(); }

  Array read(Slot slot, const std::string& name) const override {
    const Layout::Entry& entry = layout_.named(name);
    const T* values = &buffer_of(*this, slot)[entry.offset];
    return {entry.array->shape, {values, values + entry.array->size()}, precision_};
  }

  void write(Slot slot, const std::string& name, std::span<const double> values) override {
    std::ranges::copy(values, &buffer_of(*this, slot)[layout_.place_for(name, values.size())]);
    if (slot == Slot::gradient) gradient_clear_ = false;
    if (slot == Slot::weight) mark_changed();
  }

  void copy_gradient(const std::string& name, std::span<float> out) const override {
    const T* values = &buffer_of(*this, Slot::gradient)[layout_.place_for(name, out.size())];
    std::copy_n(values, out.size(), out.begin());
  }

  void change_weights(const std::string& name, double kept,
                      std::span<const float> change) override {
    T* weights = &weights_[layout_.place_for(name, change.size())];
    const auto factor = static_cast<T>(kept);
    for (std::size_t i = 0; i < change.size(); ++i) weights[i] = factor * weights[i] + change[i];
    mark_changed();
  }

  Model model() const override { return layout_.with_weights(model_, weights_.data()); }

  EngineInfo info() const override {
    return {"cpu", precision_, threads(), std::string(loaded_.kernels->name)};
  }

 private:
  static constexpr std::size_t spare = 2 * cpu::max_lanes;
  static constexpr std::size_t least_share = 16;  // Fewer atoms are not worth a thread.
  // A group fits its curves and reads its net's weights, which takes as long as this many atoms.
  static constexpr std::size_t group_cost = 16;

  struct Worker {
    std::deque<Group<T>> groups;
    std::size_t used = 0;
    std::vector<Result> results;
    Gradient<T> gradient;
    typename WeightBand<T>::Scratch scratch;
  };

  int threads() const { return static_cast<int>(workers_.size()); }
  Buffer<T>& gradient() { return workers_[0].gradient.narrow; }

  template <typename Self>
  static auto& buffer_of(Self& self, Slot slot) {
    if (slot == Slot::weight) return self.weights_;
    if (slot == Slot::gradient) return self.workers_[0].gradient.narrow;
    return slot == Slot::first_moment ? self.first_ : self.second_;
  }

  // Over the weights that train, on all threads.
  void for_each_stretch(const std::function<void(std::size_t, std::size_t)>& work) {
    const std::size_t shares = layout_.size() < 50'000 ? 1 : workers_.size();
    parallel_for(shares, threads(), [&](std::size_t index) {
      for (const auto& [first, count] : layout_.runs()) {
        const std::size_t begin = cpu::round_up(count * index / shares, cpu::max_lanes);
        work(first + begin, cpu::round_up(count * (index + 1) / shares, cpu::max_lanes) - begin);
      }
    });
  }

  void join_gradients() {
    std::vector<const WeightTerm<T>*> terms = workers_[0].gradient.terms;
    for (const Worker& worker : std::span(workers_).first(active_).subspan(1)) {
      for (const auto& [first, count] : own_sums_)
        add_scaled<T>(&gradient()[first], &worker.gradient.narrow[first], 1, count);
      terms.insert(terms.end(), worker.gradient.terms.begin(), worker.gradient.terms.end());
    }
    const std::vector<WeightBand<T>> bands = bands_of(terms);
    parallel_take(bands.size(), static_cast<int>(active_),
                  [&](std::size_t band, std::size_t thread) {
                    bands[band].add_to(gradient().data(), workers_[thread].scratch);
                  });
  }

  void mark_changed() {
    blocks_loaded_ = false;
    fitting_loaded_.assign(loaded_.fittings.size(), false);
  }

  // The model's own descriptors follow the weights, because pair functions are made from them.
  void load_blocks() {
    for (const Layout::Entry& entry : layout_.entries()) {
      const bool wide = entry.offset < layout_.descriptor_size();
      if (!entry.trains || (!wide && entry.array != &model_.type_input)) continue;
      std::copy_n(&weights_[entry.offset], entry.array->size(), entry.array->values.begin());
      if (wide) std::ranges::copy(entry.array->values, &wide_[entry.offset]);
    }
    for (LoadedBlock<T>& loaded : loaded_.blocks) {
      loaded.embeddings.load(*loaded.wide_kernels, *loaded.block, layout_, wide_.data());
      if (loaded.dpa4c && loaded.trains) loaded.dpa4c->forget();
      const auto* atten = std::get_if<SeAtten>(&loaded.block->family);
      loaded.attention.resize(atten == nullptr ? 0 : atten->layers.size());
      for (std::size_t index = 0; index < loaded.attention.size(); ++index) {
        const AttentionLayer& layer = atten->layers[index];
        LoadedLayer<T>* out = loaded.attention[index].data();
        for (const Layer* part : {&layer.query, &layer.key, &layer.value, &layer.out})
          (out++)->load(*loaded.kernels, *part, layout_, weights_.data());
      }
    }
  }

  void load() {
    if (!std::exchange(blocks_loaded_, true)) load_blocks();
    if (const auto& tables = loaded_.blocks[0].dpa4c) tables->prepare(types_, threads());
    std::vector<std::size_t> stale;
    for (const Centre& centre : centres_) {
      const std::size_t net = model_.head().net_index[centre.type];
      if (!fitting_loaded_[net]) stale.push_back(net);
      fitting_loaded_[net] = true;
    }
    parallel_for(stale.size(), threads(), [&](std::size_t index) {
      loaded_.fittings[stale[index]].load(*loaded_.kernels, model_.head().nets[stale[index]],
                                          layout_, weights_.data());
    });
  }

  void find_centres(const Batch& batch) {
    if (grids_.size() < batch.size()) grids_.resize(batch.size());
    parallel_for(batch.size(), threads(), [&](std::size_t index) {
      with_context(describe_frame(*batch[index].system, batch[index].index),
                   [&] { grids_[index].build(batch[index].frame(), model_.rcut()); });
    });
    centres_.clear();
    scenes_.clear();
    std::set<std::size_t> types;
    for (std::uint32_t frame = 0; frame < batch.size(); ++frame) {
      scenes_.push_back({&batch[frame].frame(), &grids_[frame]});
      types.insert(grids_[frame].types().begin(), grids_[frame].types().end());
      for (const std::uint32_t index : grids_[frame].centres()) {
        const Site& site = grids_[frame].sites()[index];
        if (model_.head().skips(site.type) && !loaded_.traces) continue;
        centres_.push_back({frame, index, site.atom, static_cast<std::uint32_t>(site.type)});
      }
    }
    types_.assign(types.begin(), types.end());
    std::ranges::stable_sort(centres_, {}, &Centre::type);
  }

  // Sets the shares so that they cost about the same. Each group in a share adds to its cost.
  void share_out_centres() {
    active_ = std::clamp<std::size_t>(centres_.size() / least_share, 1, workers_.size());
    const auto starts_type = [&](std::size_t i) {
      return i > 0 && centres_[i].type != centres_[i - 1].type;
    };
    std::size_t total = centres_.size();
    for (std::size_t i = 0; i < centres_.size(); ++i) total += starts_type(i) ? group_cost : 0;
    share_starts_.assign(active_ + 1, centres_.size());
    for (std::size_t i = 0, share = 0, cost = 0; i < centres_.size(); ++i, ++cost) {
      cost += starts_type(i) ? group_cost : 0;
      while (share < active_ && cost * active_ >= total * share) share_starts_[share++] = i;
    }
  }

  void predict_share(const Batch& batch, std::size_t index) {
    Worker& worker = workers_[index];
    worker.results.assign(batch.size(), {});
    for (std::size_t frame = 0; frame < batch.size(); ++frame) {
      worker.results[frame].atomic_energy.resize(batch[frame].frame().size());
      worker.results[frame].forces.resize(3 * batch[frame].frame().size());
      if (!model_.head().is_energy())
        worker.results[frame].atomic_values.resize(model_.head().width *
                                                   batch[frame].frame().size());
    }
    std::span<const Centre> rest =
        std::span(centres_).first(share_starts_[index + 1]).subspan(share_starts_[index]);
    for (worker.used = 0; !rest.empty(); ++worker.used) {
      const std::size_t alike =
          std::ranges::upper_bound(rest, rest[0].type, {}, &Centre::type) - rest.begin();
      const std::size_t count = alike / ((alike - 1) / Group<T>::max_rows + 1);
      if (worker.groups.size() == worker.used) worker.groups.emplace_back(loaded_);
      worker.groups[worker.used].predict(batch, scenes_, types_, rest.first(count), worker.results);
      rest = rest.subspan(count);
    }
  }

  Model model_;
  DType precision_;
  Layout layout_;
  LoadedModel<T> loaded_;
  Buffer<T> weights_, first_, second_;
  Buffer<double> wide_;          // The descriptors' weights.
  bool gradient_clear_ = false;  // In the arrays that train. The rest of it is never read.
  bool blocks_loaded_ = false;
  std::vector<bool> fitting_loaded_;
  std::vector<NeighborGrid> grids_;
  std::vector<Scene> scenes_;
  std::vector<std::size_t> types_;
  std::vector<Centre> centres_;  // By type.
  std::vector<Worker> workers_;
  std::size_t active_ = 0;
  std::vector<std::size_t> share_starts_;  // Among the centres, for each active worker and the end.
  // These are the starts and sizes of the arrays whose gradient each worker sums for itself.
  std::vector<std::pair<std::size_t, std::size_t>> own_sums_;
};

}  // namespace

std::unique_ptr<Learner> make_cpu_learner(Model model, const LearnerOptions& options) {
  if (options.precision == DType::float64)
    return std::make_unique<CpuLearner<double>>(std::move(model), options);
  return std::make_unique<CpuLearner<float>>(std::move(model), options);
}

}  // namespace dpsinter::train
