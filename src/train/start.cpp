#include "train/start.h"

#include <fmt/ranges.h>

#include "core/file.h"
#include "core/log.h"
#include "core/text.h"
#include "formats/dps/dps.h"
#include "formats/model_file.h"
#include "formats/model_paths.h"
#include "formats/torch/read_torch.h"
#include "measure/matching.h"
#include "model/jumps.h"
#include "model/validate.h"
#include "train/adopt.h"
#include "train/bias.h"
#include "train/differences.h"
#include "train/new_model.h"
#include "train/new_types.h"
#include "train/select_data.h"
#include "train/statistics.h"

namespace dpsinter::train {
namespace {

namespace fs = std::filesystem;

// TensorFlow's checkpoints have it in their names: model.ckpt-1000.index.
std::optional<std::size_t> step_in_name(const fs::path& path) {
  std::error_code unknown;
  const std::string stem = fs::canonical(path, unknown).stem().string();
  const std::size_t dash = stem.rfind('-');
  const auto step = dash == std::string::npos ? std::nullopt : to_integer(stem.substr(dash + 1));
  if (!step || path.extension() != ".index") return std::nullopt;
  return static_cast<std::size_t>(*step);
}

// DeePMD-kit rounds an automatic `sel` up to a multiple of this.
constexpr std::size_t sel_granule = 4;

// A type that is no atom's neighbour in the data gets as many slots as the commonest one. With
// none, the model could never see it, even after more training.
std::vector<std::size_t> automatic_sel(const std::vector<std::size_t>& most, double margin) {
  std::vector<std::size_t> sel;
  for (const std::size_t count : most) {
    const auto room = static_cast<double>(count > 0 ? count : std::ranges::max(most)) * margin;
    const std::size_t padded = std::max<std::size_t>(static_cast<std::size_t>(room), 1);
    sel.push_back((padded + sel_granule - 1) / sel_granule * sel_granule);
  }
  return sel;
}

// To a few frames of each system, weighted as the loss weighs them. False if they have no energies.
bool fit_bias_to_sample(Model& model, const Settings& settings, const DataSet& data,
                        std::vector<std::size_t> fixed_types, int threads) {
  BiasFit fit{.rcond = settings.model.fitting.rcond,
              .fixed_types = std::move(fixed_types),
              .threads = threads};
  const std::size_t asked = settings.model.bias_frames;
  Batch sample;
  for (std::size_t i = 0; i < data.systems.size(); ++i) {
    if (data.probabilities[i] == 0) continue;
    const std::size_t first = sample.size();
    data.add_sample(i, asked > 0 ? asked : data.systems[i].frames.size(), sample);
    const std::size_t atoms = std::max<std::size_t>(data.systems[i].frames[0].size(), 1);
    fit.weights.resize(sample.size(), data.probabilities[i] /
                                          static_cast<double>((sample.size() - first) * atoms));
  }
  return fit_energy_bias(model, sample, fit);
}

void log_bias(const Model& model, bool fitted) {
  if (fitted) {
    log_info("fitted the energy bias: {:.6f} eV", fmt::join(energy_bias(model), " "));
  } else {
    log_warning("the data has no energies, so the energy bias is not fitted");
  }
}

void undo_refit(Checkpoint& checkpoint) {
  for_each_array(checkpoint.model, [&](const std::string& name, Role, Array& array) {
    const auto found = checkpoint.before_refit.find(name);
    if (found != checkpoint.before_refit.end() && found->second.shape == array.shape)
      array = found->second;
  });
  checkpoint.before_refit.clear();
}

class Starter {
 public:
  Starter(const Settings& settings, const Start& start, Data& data, LabelSource* labels,
          int threads)
      : settings_(settings), start_(start), data_(data), labels_(labels), threads_(threads) {}

  Checkpoint make(std::uint64_t seed) {
    Checkpoint checkpoint{.seed = seed, .from_scratch = start_.way == Start::Way::scratch};
    if (start_.way == Start::Way::scratch) {
      checkpoint.model = from_scratch(seed);
    } else {
      open(checkpoint);
      go_on_from(checkpoint.model, seed);
    }
    Model& model = checkpoint.model;
    model.training_script = resolved_input(settings_, model, describes_model_);
    if (start_.way != Start::Way::restart) model.history.push_back(training_step(differences_));
    return checkpoint;
  }

 private:
  template <typename Work>
  decltype(auto) in_input(Work work) const {
    return with_context(settings_.file, work);
  }

  void match_data(const Model& model, std::size_t fparam, std::size_t aparam) {
    const auto match = [&](System& system) {
      match_to(model, system);
      for (const Frame& frame : system.frames) {
        if (fparam > 0 && model.fparam.or_defaults(frame.fparam).size() != fparam)
          fail("{}: the model needs fparam, {} for each frame", system.name, fparam);
        if (aparam > 0 && frame.aparam.size() != aparam * frame.size())
          fail("{}: the model needs aparam, {} for each atom", system.name, aparam);
      }
      if (labels_ != nullptr) labels_->label(system);
    };
    const auto prepare = [&](DataSet& data) {
      std::ranges::for_each(data.systems, match);
      remove_unusable_labels(settings_.loss, data);
      // These arrays go with the data's own labels.
      for (DataFiles& files : data.files) {
        if (labels_ != nullptr) files.arrays.clear();
      }
    };
    prepare(data_.training);
    if (data_.validation) prepare(*data_.validation);
  }

  Batch statistics_sample() const {
    const std::size_t batches = settings_.model.stat_batches;
    if (batches == 0)
      fail("{}: model.data_stat_nbatch is 0, but this run needs statistics", settings_.file);
    Batch sample;
    const DataSet& data = data_.training;
    for (std::size_t i = 0; i < data.systems.size(); ++i)
      data.add_sample(i, batches * data.batch_sizes[i], sample);
    return sample;
  }

  // Returns the most neighbours of each type.
  std::vector<std::size_t> survey(Model& model, double rcut, bool pooled,
                                  const std::vector<std::size_t>& sel) const {
    const NeighborStat stat =
        count_neighbors(data_.training, model.ntypes(), rcut, pooled, threads_);
    if (stat.min_distance) {
      model.min_neighbor_distance =
          std::min(*stat.min_distance, model.min_neighbor_distance.value_or(*stat.min_distance));
    }
    for (std::size_t type = 0; type < sel.size() && sel.size() == stat.max_neighbors.size();
         ++type) {
      if (sel[type] == 0 || sel[type] >= stat.max_neighbors[type]) continue;
      log_warning(
          "sel is {}, but the data has up to {} neighbours within {:g} Å; the nearest are kept",
          sel, stat.max_neighbors, rcut);
      break;
    }
    return stat.max_neighbors;
  }

  // A model of nothing but its types.
  Model bare_model() const {
    Model bare{.type_map = settings_.model.type_map};
    std::size_t ntypes = 0;
    for (const System& system : data_.training.systems) {
      for (const std::string& name : system.type_map) {
        if (settings_.model.type_map.empty() && std::ranges::count(bare.type_map, name) == 0)
          bare.type_map.push_back(name);
      }
      for (const Frame& frame : system.frames) {
        for (const int type : frame.types) ntypes = std::max<std::size_t>(ntypes, type + 1);
      }
    }
    if (const auto& sel = settings_.model.descriptors[0].sel; sel.size() > 1) ntypes = sel.size();
    if (!bare.type_map.empty()) ntypes = bare.type_map.size();
    if (ntypes == 0 || ntypes > model_limits::types)
      fail("{}: there are {} types, expected 1 to {}", settings_.file, ntypes, model_limits::types);
    bare.fittings.resize(ntypes);
    return bare;
  }

  void choose_sel(ModelSettings& settings, Model& bare) const {
    for (DescriptorSettings& descriptor : settings.descriptors) {
      if (!descriptor.family) fail("{}: {}.type is missing", settings_.file, descriptor.path);
      if (start_.skip_neighbor_stat && !descriptor.sel.empty()) continue;
      const bool pooled = std::holds_alternative<SeAtten>(*descriptor.family);
      const std::vector<std::size_t> most = survey(bare, descriptor.rcut, pooled, descriptor.sel);
      if (!descriptor.sel.empty()) continue;
      descriptor.sel = automatic_sel(most, descriptor.sel_margin);
      log_info("{}.sel is {}", descriptor.path, descriptor.sel);
      for (std::size_t type = 0; type < most.size(); ++type) {
        if (pooled || most[type] > 0) continue;
        log_warning("no atom in the data has {} as a neighbour, so the model does not learn that",
                    bare.type_map.empty() ? fmt::format("type {}", type) : bare.type_map[type]);
      }
    }
  }

  void apply_bias_of_table(Model& model) const {
    const auto& table = settings_.model.short_range;
    if (model.short_range && table && !table->add_bias)
      std::ranges::fill(model.short_range->bias.values, 0);
  }

  void warn_of_jumps(Model& model) const {
    const std::vector<std::string> known = std::exchange(model.caveats, {});
    note_jumps(model);
    for (const std::string& caveat : std::exchange(model.caveats, known)) {
      if (std::ranges::count(known, caveat) > 0) continue;
      log_warning("{}: {}", settings_.file, caveat);
      model.caveats.push_back(caveat);
    }
  }

  Model from_scratch(std::uint64_t seed) {
    ModelSettings settings = settings_.model;
    if (settings.electrons)
      fail("{}: use_econf_tebd is not supported when training from scratch", settings_.file);
    Model bare = bare_model();
    match_data(bare, settings.fitting.fparam, settings.fitting.aparam);
    choose_sel(settings, bare);
    Model model = in_input([&] { return new_model(settings, bare.ntypes(), seed); });
    model.type_map = bare.type_map;
    model.min_neighbor_distance = bare.min_neighbor_distance;

    const Batch sample = statistics_sample();
    for (std::size_t i = 0; i < model.blocks.size(); ++i)
      fit_statistics(model.blocks[i], sample, settings.descriptors[i].zero_mean);
    model.fparam =
        fit_scaling(sample, &Frame::fparam, settings.fitting.fparam, settings.stat_protect);
    model.aparam =
        fit_scaling(sample, &Frame::aparam, settings.fitting.aparam, settings.stat_protect);
    if (settings.short_range) impose_short_range(*settings.short_range, model);
    in_input([&] { validate(model); });
    refit_bias(model, settings_, data_.training, /*keep_atom_ener=*/true, threads_);
    apply_bias_of_table(model);
    warn_of_jumps(model);
    return model;
  }

  void open(Checkpoint& checkpoint) const {
    if (start_.model) {
      checkpoint.model = *start_.model;
      return;
    }
    const fs::path path = find_model(start_.file);
    const ModelFile file = open_model(path);
    checkpoint.model = file.model;
    if (start_.way != Start::Way::restart) return;
    if (file.format == dps_checkpoint_format) {
      checkpoint = read_checkpoint(path);
      if (checkpoint.step < settings_.steps) undo_refit(checkpoint);
      return;
    }
    const std::optional<std::size_t> step =
        file.format == "pytorch" ? read_torch_step(read_file(path, model_limits::file_bytes))
                                 : step_in_name(path);
    if (!step)
      fail("{}: it gives no step to restart from; to train it further, use --init-model",
           path.string());
    log_warning("{}: DeePMD-kit wrote it, so the optimiser starts afresh at step {}", path.string(),
                *step);
    checkpoint.step = *step;
    widen_bias(checkpoint.model);
  }

  void check_sel(Model& model, std::size_t index) const {
    const Block& block = model.blocks[index];
    if (start_.skip_neighbor_stat && std::ranges::count(block.sel, 0U) == 0) return;
    const std::vector<std::size_t> most = survey(model, block.rcut, block.pooled(), block.sel);
    const auto& descriptors = settings_.model.descriptors;
    for (std::size_t type = 0;
         type < most.size() && descriptors[index % descriptors.size()].sel.empty(); ++type) {
      if (block.sel[type] > 0 || most[type] == 0) continue;
      fail(
          "{}: its sel is {}, so it cannot see the data's neighbours of type {}; train a new "
          "model, or give that sel in {} to go on",
          start_.file, block.sel, type, settings_.file);
    }
  }

  bool finetunes() const { return start_.way == Start::Way::finetune; }

  // Whether the input's `descriptor` and `fitting_net` count.
  bool has_architecture() const {
    return settings_.model.descriptors[0].family && !start_.use_pretrain_script;
  }

  // Returns the types that the model did not have.
  std::vector<std::size_t> take_types(Model& model, std::uint64_t seed) const {
    const std::vector<std::string>& names = settings_.model.type_map;
    std::vector<std::size_t> added = new_types(model, names);
    with_context(start_.file, [&] {
      if (!added.empty() && !finetunes()) {
        fail("it has no element {} (it has {}); only --finetune can add one",
             quote(names[added[0]]), fmt::join(model.type_map, " "));
      }
      if (!added.empty() && model.short_range && !settings_.model.short_range) {
        fail("its short-range table has no element {}; give one that has in model.use_srtab",
             quote(names[added[0]]));
      }
      model = with_type_map(with_new_types(model, names, seed), names);
    });
    for (const std::size_t type : added)
      log_info("{} is new to the model, so its type embedding starts at random", names[type]);
    return added;
  }

  // Gives the model those of the input's settings that no weight depends on. Returns the types
  // whose bias the input fixes.
  std::vector<std::size_t> impose_input(Model& model) const {
    const ModelSettings& input = settings_.model;
    const bool retunes = finetunes() && has_architecture();
    std::vector<std::size_t> fixed_types;
    widen_bias(model);
    in_input([&] {
      if (retunes && settings_.backend == Backend::pytorch) impose_cutoffs(input, model);
      impose_exclusions(settings_, has_architecture(), model);
      if (retunes) fixed_types = impose_atom_energies(input.fitting, model);
    });
    if (input.short_range) impose_short_range(*input.short_range, model);
    apply_bias_of_table(model);
    in_input([&] { validate(model); });
    warn_of_jumps(model);
    return fixed_types;
  }

  void check_differences(const Model& model, const KnownDifferences& known) {
    differences_ = differences(settings_.model, model);
    describes_model_ = settings_.model.descriptors[0].family && differences_.empty();
    std::vector<Difference> unknown = differences_;
    std::erase_if(unknown, [&](const Difference& one) { return known.contains(one); });
    if (unknown.empty() || start_.use_pretrain_script) return;
    // DeePMD-kit's TensorFlow back end takes the architecture of a model that it fine-tunes.
    const auto excludes = [](const Difference& one) {
      return one.key.find("exclude_types") != std::string::npos;
    };
    if (!finetunes() || settings_.backend == Backend::pytorch ||
        std::ranges::any_of(unknown, excludes)) {
      fail("{}: {}; to train {} as it is, add --use-pretrain-script", settings_.file,
           describe(unknown), start_.file);
    }
    log_warning("{}: a fine-tune keeps the model's architecture: {}", settings_.file,
                describe(unknown));
  }

  // New elements take up the error first, so that the others move only by what is then left.
  void refit_for_finetune(Model& model, const std::vector<std::size_t>& added,
                          const std::vector<std::size_t>& fixed_types) const {
    if (!added.empty()) {
      std::vector<std::size_t> others = fixed_types;
      for (std::size_t type = 0; type < model.ntypes(); ++type) {
        if (std::ranges::count(added, type) == 0) others.push_back(type);
      }
      fit_bias_to_sample(model, settings_, data_.training, others, threads_);
    }
    log_bias(model, fit_bias_to_sample(model, settings_, data_.training, fixed_types, threads_));
    apply_bias_of_table(model);
  }

  void go_on_from(Model& model, std::uint64_t seed) {
    const std::string& head = settings_.model.finetune_head;
    if (finetunes() && !head.empty() && head != "Default")
      fail("{}: model.finetune_head {} is not supported", settings_.file, quote(head));
    const bool restarts = start_.way == Start::Way::restart;
    const KnownDifferences known(model);
    const std::vector<std::size_t> added = take_types(model, seed);
    std::vector<std::size_t> fixed_types;
    if (!restarts) {
      const std::vector<Difference> before = differences(settings_.model, model);
      fixed_types = impose_input(model);
      note_imposed(before, model);
    }
    check_differences(model, known);
    match_data(model, model.fparam.size(), model.aparam.size());
    if (restarts) return;
    for (std::size_t index = 0; index < model.blocks.size(); ++index) check_sel(model, index);
    if (!added.empty()) fit_new_statistics(model, added, statistics_sample());
    if (finetunes()) refit_for_finetune(model, added, fixed_types);
  }

  // The model's own script no longer describes a model that the input has changed.
  void note_imposed(std::vector<Difference> before, Model& model) const {
    const std::vector<Difference> after = differences(settings_.model, model);
    std::erase_if(before,
                  [&](const Difference& one) { return std::ranges::count(after, one) > 0; });
    for (const Difference& one : before)
      log_info("{} becomes {}, from {}", one.key, one.asked, one.found);
    if (!before.empty()) model.training_script.clear();
  }

  const Settings& settings_;
  const Start& start_;
  Data& data_;
  LabelSource* labels_;
  int threads_;
  std::vector<Difference> differences_;  // Between the input and the model that trains.
  bool describes_model_ = true;          // Whether the input does.
};

}  // namespace

Data read_data(Settings& settings, std::size_t ranks) {
  Data data{read_data_set(settings.training, settings, ranks)};
  if (settings.validation) data.validation = read_data_set(*settings.validation, settings, ranks);
  const auto has_motions = [](const DataFiles& files) {
    return std::ranges::any_of(files.arrays, [](const auto& one) { return !one.motions.empty(); });
  };
  if (settings.loss.generalized_force.used() &&
      std::ranges::none_of(data.training.files, has_motions))
    fail("{}: the gf loss needs drdq.npy, and no training system has one", settings.file);
  if (settings.epochs) {
    const double steps = std::ceil(*settings.epochs * static_cast<double>(data.training.epoch));
    with_context(settings.file, [&] { set_steps(settings, steps); });
    log_info("an epoch has {} steps, so the run has {}", data.training.epoch, settings.steps);
  }
  return data;
}

Checkpoint first_checkpoint(const Settings& settings, const Start& start, Data& data,
                            LabelSource* labels, std::uint64_t seed, int threads) {
  return Starter(settings, start, data, labels, threads).make(seed);
}

void refit_bias(Model& model, const Settings& settings, const DataSet& data, bool keep_atom_ener,
                int threads) {
  std::vector<std::size_t> fixed_types;
  for (std::size_t type = 0; type < model.ntypes(); ++type) {
    if (keep_atom_ener && model.fittings[type].subtract_vacuum) fixed_types.push_back(type);
  }
  log_bias(model, fit_bias_to_sample(model, settings, data, std::move(fixed_types), threads));
}

}  // namespace dpsinter::train
