#include "engine/cpu/cpu_engine.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <optional>

#include "core/error.h"
#include "core/progress.h"
#include "core/text.h"
#include "core/threads.h"
#include "engine/cpu/families.h"
#include "engine/cpu/fitting_net.h"
#include "engine/short_range.h"
#include "model/readout.h"
#include "systems/neighbor_selection.h"

namespace dpsinter::cpu {
namespace {

template <typename T>
class CpuEngine final : public Evaluator {
 public:
  CpuEngine(std::shared_ptr<const Model> shared, const Kernels<T>& kernels,
            const EngineOptions& options)
      : Evaluator(std::move(shared)),
        kernels_(kernels),
        threads_(options.threads > 0 ? options.threads : default_thread_count()),
        fittings_(model().ntypes) {
    const DescriptorContext<T> context{kernels, model(), options.tables};
    for (const Block& block : model().blocks) {
      descriptors_.push_back(
          std::visit([&](const auto& family) { return make_descriptor(block, family, context); },
                     block.family));
      batch_ = std::min(batch_, descriptors_.back()->batch());
      block_start_.push_back(descriptor_columns_);
      for (const std::size_t column : descriptors_.back()->columns()) {
        column_of_.push_back(block_start_.back() + column);
        descriptor_columns_ = std::max(descriptor_columns_, column_of_.back() + 1);
      }
    }
    columns_ = descriptor_columns_;
    while (column_of_.size() < model().input_size()) column_of_.push_back(columns_++);
  }

  EngineInfo info() const override {
    return {"cpu", sizeof(T) == 4 ? DType::float32 : DType::float64, threads_,
            std::string(kernels_.name)};
  }

  Profile profile() const override {
    Profile total;
    for (const auto& worker : workers_) {
      total.fitting_seconds += worker->profile.fitting_seconds;
      total.fitting_operations += worker->profile.fitting_operations;
    }
    for (const auto& fitting : fittings_) total.fitting_bytes += fitting ? fitting->bytes() : 0;
    return total;
  }

 private:
  // Everything that one thread writes.
  struct Worker {
    std::vector<std::unique_ptr<DescriptorPass<T>>> passes;
    std::vector<std::vector<std::uint32_t>> waiting;  // Centres, by type.
    std::vector<Neighbor> neighbors;
    Buffer<T> input;
    typename FittingNet<T>::Work fitting;
    std::array<ShortRangeTerm, batch_rows> short_range;
    SiteSums sums;
    std::size_t overflowed = 0;
    std::vector<std::size_t> needed_sel;
    Profile profile;
  };

  // Each worker takes a fixed share of space, and the shares are added in order, so the result
  // depends on the thread count but not on timing.
  void run(const Job& job, Result& result) override {
    const std::span<const std::uint32_t> centres = job.search.centres();
    prepare(job.search);
    const std::size_t shares = std::min<std::size_t>(threads_, (centres.size() + 11) / 12);
    while (workers_.size() < shares) workers_.push_back(make_worker());
    parallel_for(shares, threads_, [&](std::size_t share) {
      const std::size_t begin = centres.size() * share / shares;
      const std::size_t end = centres.size() * (share + 1) / shares;
      run_share(job, centres.subspan(begin, end - begin), *workers_[share], result);
    });
    for (std::size_t share = 0; share < shares; ++share) {
      workers_[share]->sums.add_to(job.search.sites(), result);
      result.overflowed_atoms += workers_[share]->overflowed;
      for (std::size_t i = 0; i < job.needed_sel.size(); ++i)
        job.needed_sel[i] = std::max(job.needed_sel[i], workers_[share]->needed_sel[i]);
    }
  }

  void prepare(const NeighborSearch& search) {
    const std::size_t known = types_met_.size();
    std::vector<std::size_t> types = types_met_;
    std::vector<bool> met(model().ntypes);
    for (const std::size_t type : types) met[type] = true;
    for (std::size_t site = 0; types.size() < met.size() && site < search.sites().size(); ++site) {
      const auto type = static_cast<std::size_t>(search.sites()[site].type);
      if (!met[type]) types.push_back(type);
      met[type] = true;
    }
    if (types.size() == known) return;
    for (const auto& descriptor : descriptors_) descriptor->prepare(types, threads_);
    const bool shared = model().energy().shares_net();
    if (shared && known == 0)
      fittings_[0].emplace(kernels_, model().energy().net_of(0), column_of_);
    parallel_for(types.size() - known, threads_, [&](std::size_t index) {
      const std::size_t type = types[known + index];
      if (!shared) fittings_[type].emplace(kernels_, model().energy().net_of(type), column_of_);
      vacuum_[type] = constant_vacuum(model(), model().energy(), type).value_or(0);
    });
    types_met_ = std::move(types);
  }

  std::unique_ptr<Worker> make_worker() const {
    auto worker = std::make_unique<Worker>();
    for (const auto& descriptor : descriptors_) worker->passes.push_back(descriptor->make_pass());
    worker->waiting.resize(model().ntypes);
    return worker;
  }

  void run_share(const Job& job, std::span<const std::uint32_t> centres, Worker& worker,
                 Result& result) const {
    worker.sums.reset(job.search.sites().size(), job.request.atomic_virial);
    worker.overflowed = 0;
    worker.needed_sel.assign(job.needed_sel.size(), 0);
    for (auto& waiting : worker.waiting) waiting.clear();
    for (const std::uint32_t centre : centres) {
      const std::size_t type = job.search.sites()[centre].type;
      worker.waiting[type].push_back(centre);
      if (worker.waiting[type].size() == batch_) run_batch(job, type, worker, result);
    }
    for (std::size_t type = 0; type < worker.waiting.size(); ++type) {
      if (!worker.waiting[type].empty()) run_batch(job, type, worker, result);
    }
  }

  void run_batch(const Job& job, std::size_t type, Worker& worker, Result& result) const {
    const std::span<const Site> sites = job.search.sites();
    std::vector<std::uint32_t>& centres = worker.waiting[type];
    const std::size_t rows = centres.size();
    for (const auto& pass : worker.passes) pass->begin(type);
    for (std::size_t row = 0; row < rows; ++row) {
      const std::uint32_t centre = centres[row];
      const std::span<Neighbor> found = job.search.find(centre, worker.neighbors);
      std::span<Neighbor> neighbors = found;
      bool dropped = keep_nearest(sites, model().max_neighbors, neighbors);
      for (const auto& pass : worker.passes) dropped |= pass->add_centre(sites, centre, neighbors);
      if (dropped) {
        ++worker.overflowed;
        make_room(model(), found, worker.needed_sel);
      }
      worker.short_range[row].prepare(model(), sites, centre, neighbors);
    }

    const FittingNet<T>& fitting = *fittings_[model().energy().net_index[type]];
    const Rows<T> input = rows_in(worker.input, rows, columns_);
    std::array<double, batch_rows> vacuum{};
    vacuum.fill(vacuum_[type]);
    if (model().energy().subtracts_vacuum[type] && model().takes_parameters()) {
      std::fill_n(input.data, rows * input.stride, T{0});
      set_parameters(job, centres, input);
      fitting.forward(input, rows, worker.fitting, vacuum.data());
    }
    for (std::size_t block = 0; block < worker.passes.size(); ++block) {
      worker.passes[block]->forward(input.from_column(block_start_[block]));
    }
    set_parameters(job, centres, input);
    if (job.request.descriptor) copy_descriptors(sites, centres, input, result);

    const Stopwatch clock;
    const Readout readout = readout_of(model().energy(), type);
    std::array<double, batch_rows> energy{};
    fitting.forward(input, rows, worker.fitting, energy.data());
    fitting.backward(input, rows, readout.scale, worker.fitting);
    worker.profile.fitting_seconds += clock.seconds();
    worker.profile.fitting_operations += fitting.operations() * static_cast<double>(rows);

    for (std::size_t row = 0; row < rows; ++row) {
      const double own = readout.value(energy[row], vacuum[row]);
      const ShortRangeTerm& table = worker.short_range[row];
      result.atomic_energy[sites[centres[row]].atom] = table.energy(own);
      if (table.network_share() < 1)
        kernels_.blend(static_cast<T>(table.network_share()), input[row], 0, input[row], columns_,
                       input[row]);
      for (const ShortRangeTerm::Pair& pair : table.pairs(own))
        worker.sums.add_pair(sites, centres[row], pair.site, pair.gradient, pair.to_centre);
    }
    for (std::size_t block = 0; block < worker.passes.size(); ++block) {
      worker.passes[block]->backward(input.from_column(block_start_[block]), sites, worker.sums);
    }
    centres.clear();
  }

  void set_parameters(const Job& job, std::span<const std::uint32_t> centres, Rows<T> input) const {
    const std::size_t per_atom = model().aparam.size();
    for (std::size_t row = 0; row < centres.size(); ++row) {
      const auto& [position, atom, type] = job.search.sites()[centres[row]];
      T* out = std::ranges::copy(model().type_input_of(type), input[row] + descriptor_columns_).out;
      out = std::ranges::copy(job.fparam, out).out;
      std::ranges::copy(job.aparam.subspan(atom * per_atom, per_atom), out);
    }
  }

  void copy_descriptors(std::span<const Site> sites, std::span<const std::uint32_t> centres,
                        Rows<T> input, Result& result) const {
    const std::size_t size = model().descriptor_size();
    for (std::size_t row = 0; row < centres.size(); ++row) {
      double* out = &result.descriptor[sites[centres[row]].atom * size];
      for (std::size_t i = 0; i < size; ++i) out[i] = input[row][column_of_[i]];
    }
  }

  const Kernels<T>& kernels_;
  int threads_;
  std::size_t batch_ = batch_rows;
  std::vector<std::unique_ptr<Descriptor<T>>> descriptors_;
  std::vector<std::optional<FittingNet<T>>> fittings_;  // Of the types met so far.
  // What `subtracts_vacuum` takes off each type's energy, unless that depends on parameters.
  std::vector<double> vacuum_ = std::vector<double>(model().ntypes);
  std::vector<std::size_t> types_met_;
  std::vector<std::unique_ptr<Worker>> workers_;

  // A row of input holds each block's columns, then the type's input, then fparam, then aparam.
  std::vector<std::size_t> block_start_;
  std::vector<std::size_t> column_of_;  // For each input of the model's fitting nets.
  std::size_t descriptor_columns_ = 0;
  std::size_t columns_ = 0;
};

template <typename T>
std::unique_ptr<Evaluator> make(std::shared_ptr<const Model> model, const EngineOptions& options) {
  const Kernels<T>* kernels = find_kernels<T>(options.instruction_set);
  if (kernels == nullptr) {
    fail("the instruction set {} is not available here (available: {})",
         quote(options.instruction_set), fmt::join(instruction_sets(), ", "));
  }
  return std::make_unique<CpuEngine<T>>(std::move(model), *kernels, options);
}

}  // namespace
}  // namespace dpsinter::cpu

namespace dpsinter {

std::unique_ptr<Evaluator> make_cpu_engine(std::shared_ptr<const Model> model,
                                           const EngineOptions& options) {
  const bool wide = options.precision.value_or(model->precision()) == DType::float64;
  return wide ? cpu::make<double>(std::move(model), options)
              : cpu::make<float>(std::move(model), options);
}

}  // namespace dpsinter
