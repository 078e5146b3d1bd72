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
#include "model/validate.h"
#include "train/adopt.h"
#include "train/bias.h"
#include "train/hand_over.h"
#include "train/label_fitter.h"
#include "train/modifier.h"
#include "train/new_model.h"
#include "train/new_types.h"
#include "train/select_data.h"
#include "train/statistics.h"
#include "train/value_bias.h"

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

// This name of a head asks for a new fitting net.
constexpr std::string_view random_head = "RANDOM";

// DeePMD-kit calibrates DPA-4C on at most this many frames of each system.
constexpr std::size_t dpa4c_frames = 64;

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

void undo_refit(Checkpoint& checkpoint) {
  for_each_array(checkpoint.model, [&](const std::string& name, Role, Array& array) {
    const auto found = checkpoint.before_refit.find(name);
    if (found != checkpoint.before_refit.end() && found->second.shape == array.shape)
      array = found->second;
  });
  checkpoint.before_refit.clear();
}

// The data is matched to a model's types, which are known before a new model can be built.
struct ModelTypes {
  std::vector<std::string> type_map;
  std::size_t ntypes = 0;
};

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
    model.long_range = long_range_;
    if (long_range_) with_context(settings_.file, [&] { validate(model); });
    const bool described = settings_.model.descriptors[0].family && differences_.empty();
    model.training_script = resolved_input(settings_, model, described);
    if (start_.way != Start::Way::restart) model.history.push_back(training_step(differences_));
    return checkpoint;
  }

 private:
  template <typename Work>
  decltype(auto) in_input(Work work) const {
    return with_context(settings_.file, work);
  }

  void choose_long_range(const ModelTypes& types) {
    if (const auto& modifier = settings_.model.modifier)
      long_range_ = load_long_range(*modifier, settings_.file, types.type_map, types.ntypes);
    if (long_range_ && !settings_.model.modifier)
      log_info("the model keeps the long-range part of {}", start_.file);
    if (long_range_ && labels_ != nullptr)
      fail("{}: a long-range model cannot learn from a teacher", settings_.file);
  }

  void match_data(const ModelTypes& types, const Head& head,
                  const std::vector<double>& default_fparam, std::size_t fparam,
                  std::size_t aparam) {
    choose_long_range(types);
    const auto fit_labels = label_fitter(head, long_range_, threads_);
    const auto match = [=, order = std::make_shared<TypeOrder>()](System& system) {
      order->check(types.type_map, types.ntypes, system);
      match_to(types.type_map, types.ntypes, system);
      for (Frame& frame : system.frames) {
        if (frame.fparam.empty()) frame.fparam = default_fparam;
        if (fparam > 0 && frame.fparam.size() != fparam)
          fail("{}: the model needs fparam, {} for each frame", system.name, fparam);
        if (aparam > 0 && frame.aparam.size() != aparam * frame.size())
          fail("{}: the model needs aparam, {} for each atom", system.name, aparam);
      }
    };
    const auto prepare = [&](DataSet& data) {
      for (std::size_t i = 0; i < data.systems.size(); ++i) {
        const bool labels_count = labels_ == nullptr && data.probabilities[i] > 0;
        const LossSettings loss = labels_count ? settings_.loss : LossSettings();
        data.systems[i].prepare([match, fit_labels, loss](const DataSystem& system, Piece& piece) {
          match(piece.system);
          fit_labels(piece);
          remove_unusable_labels(loss, system, piece);
        });
        if (labels_ != nullptr) data.systems[i].label_with(*labels_);
      }
    };
    prepare(data_.training);
    if (data_.validation) prepare(*data_.validation);
  }

  Sample statistics_sample(std::size_t most_frames = SIZE_MAX) const {
    const std::size_t batches = settings_.model.stat_batches;
    if (batches == 0)
      fail("{}: model.data_stat_nbatch is 0, but this run needs statistics", settings_.file);
    Sample sample;
    const DataSet& data = data_.training;
    for (std::size_t i = 0; i < data.systems.size(); ++i)
      sample.add(data.systems[i], std::min(batches * data.batch_sizes[i], most_frames));
    return sample;
  }

  // Returns the most neighbours of each type, and lowers `min_distance` to the least in the data.
  std::vector<std::size_t> survey(std::size_t ntypes, double rcut, bool pooled,
                                  const std::vector<std::size_t>& sel,
                                  std::optional<double>& min_distance) const {
    const NeighborStat stat = count_neighbors(data_.training, ntypes, rcut, pooled, threads_);
    if (stat.min_distance)
      min_distance = std::min(*stat.min_distance, min_distance.value_or(*stat.min_distance));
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

  ModelTypes choose_types() const {
    std::vector<std::string> names = settings_.model.type_map;
    for (const DataSystem& system : data_.training.systems) {
      for (const std::string& name : system.type_map()) {
        if (settings_.model.type_map.empty() && std::ranges::count(names, name) == 0)
          names.push_back(name);
      }
    }
    std::size_t ntypes = names.size();
    const std::size_t selected = settings_.model.descriptors[0].sel.size();
    if (ntypes == 0) ntypes = selected > 1 ? selected : count_types(data_.training);
    if (ntypes == 0 || ntypes > model_limits::types)
      fail("{}: there are {} types, expected 1 to {}", settings_.file, ntypes, model_limits::types);
    return {std::move(names), ntypes};
  }

  void choose_sel(ModelSettings& settings, const ModelTypes& types,
                  std::optional<double>& min_distance) const {
    for (DescriptorSettings& descriptor : settings.descriptors) {
      if (!descriptor.family) fail("{}: {}.type is missing", settings_.file, descriptor.path);
      if (start_.skip_neighbor_stat && !descriptor.sel.empty()) continue;
      const bool pooled = Block{*descriptor.family}.pooled();
      const std::vector<std::size_t> most =
          survey(types.ntypes, descriptor.rcut, pooled, descriptor.sel, min_distance);
      if (!descriptor.sel.empty()) continue;
      descriptor.sel = automatic_sel(most, descriptor.sel_margin);
      log_info("{}.sel is {}", descriptor.path, descriptor.sel);
      for (std::size_t type = 0; type < most.size(); ++type) {
        if (pooled || most[type] > 0) continue;
        log_warning("no atom in the data has {} as a neighbour, so the model does not learn that",
                    types.type_map.empty() ? fmt::format("type {}", type) : types.type_map[type]);
      }
    }
  }

  void fit_head_statistics(Model& model, const Sample& sample) const {
    const ModelSettings& settings = settings_.model;
    model.fparam =
        fit_scaling(sample, &Frame::fparam, settings.fitting.fparam, settings.stat_protect);
    model.fparam.defaults = settings.fitting.default_fparam;
    model.aparam =
        fit_scaling(sample, &Frame::aparam, settings.fitting.aparam, settings.stat_protect);
    if (model.head().kind == Head::Kind::property) fit_value_scale(model.head(), sample);
  }

  // A task of a multi-task run goes on from the head of its own name, unless it names another.
  std::string head_to_open() const {
    const std::string& named = settings_.model.finetune_head;
    if (!start_.head.empty() && !settings_.branch.name.empty() &&
        start_.way != Start::Way::finetune)
      fail("{}: each of its heads goes on from that of its own name, so leave out --head",
           settings_.file);
    if (start_.way == Start::Way::finetune && !named.empty() && start_.head.empty()) return named;
    return start_.head.empty() ? settings_.branch.name : start_.head;
  }

  // Returns whether a fine-tune keeps only the model's descriptor.
  bool needs_new_head(const Head& head) const {
    const FittingSettings& asked = settings_.model.fitting;
    const bool same = head.kind == asked.kind && head.width == asked.width;
    if (start_.way == Start::Way::finetune) return !same || head_to_open() == random_head;
    if (!same) {
      fail(
          "{}: it gives {} with {} values for each atom, but model.fitting_net of {} is of the "
          "type {} with {}; only --finetune can change that",
          start_.file, describe_output(head), head.width, settings_.file, name_of(asked.kind),
          asked.width);
    }
    return false;
  }

  Model from_scratch(std::uint64_t seed) {
    ModelSettings settings = settings_.model;
    if (settings.electrons)
      fail("{}: use_econf_tebd is not supported when training from scratch", settings_.file);
    const ModelTypes types = choose_types();
    match_data(types, in_input([&] { return new_output(settings, types.ntypes); }),
               settings.fitting.default_fparam, settings.fitting.fparam, settings.fitting.aparam);
    std::optional<double> min_distance;
    choose_sel(settings, types, min_distance);
    Model model = in_input([&] { return new_model(settings, types.ntypes, seed); });
    model.type_map = types.type_map;
    model.min_neighbor_distance = min_distance;

    const Sample sample = statistics_sample();
    for (std::size_t i = 0; i < model.blocks.size(); ++i)
      fit_statistics(model.blocks[i], sample, settings.descriptors[i].zero_mean);
    fit_head_statistics(model, sample);
    if (settings.short_range) impose_short_range(*settings.short_range, model);
    in_input([&] { validate(model); });
    if (model.blocks[0].is_dpa4c())
      calibrate_dpa4c(model, statistics_sample(dpa4c_frames), threads_);
    refit_bias(model, settings_, data_.training, /*keep_atom_ener=*/true, threads_);
    apply_bias_of_table(settings_.model, model);
    warn_of_jumps(settings_.file, model);
    return model;
  }

  void open(Checkpoint& checkpoint) const {
    if (start_.model) {
      checkpoint.model = *start_.model;
      return;
    }
    const fs::path path = find_model(start_.file);
    const std::string head = head_to_open();
    const bool any_will_do = head == random_head || !settings_.branch.name.empty();
    const ModelFile file =
        any_will_do ? open_head_or_only_model(path, head == random_head ? any_branch : head)
                    : open_model(path, head);
    checkpoint.model =
        with_context(path.string(), [&] { return take_part(file.model, start_.part, "training"); });
    if (start_.way != Start::Way::restart) return;
    if (file.format == dps_checkpoint_format) {
      checkpoint = read_checkpoint(path, head);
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
    const std::vector<std::size_t> most =
        survey(model.ntypes, block.rcut, block.pooled(), block.sel, model.min_neighbor_distance);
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

  void go_on_from(Model& model, std::uint64_t seed) {
    const bool renewed = needs_new_head(model.head());
    if (renewed) {
      in_input([&] { renew_head(model, settings_.model, seed); });
      log_info("the fitting net starts at random, on the descriptor of {}", start_.file);
    }
    const Handover handover = hand_over(model, settings_, start_, seed);
    if (!model.head().is_energy()) model.head().name = settings_.model.fitting.name;
    if (renewed)
      model.head().scale =
          in_input([&] { return new_output(settings_.model, model.ntypes); }).scale;
    long_range_ = std::exchange(model.long_range, {});
    differences_ = handover.differences;
    const std::vector<double>& defaults = settings_.model.fitting.default_fparam;
    if (!defaults.empty() && defaults.size() == model.fparam.size())
      model.fparam.defaults = defaults;
    match_data({model.type_map, model.ntypes}, model.head(), model.fparam.defaults,
               model.fparam.size(), model.aparam.size());
    if (start_.way == Start::Way::restart) return;
    for (std::size_t index = 0; index < model.blocks.size(); ++index) check_sel(model, index);
    if (!handover.new_types.empty())
      fit_new_statistics(model, handover.new_types, statistics_sample());
    if (start_.way != Start::Way::finetune) return;
    if (renewed) fit_head_statistics(model, statistics_sample());
    refit_bias_for_finetune(model, settings_, data_.training, handover.new_types,
                            handover.fixed_types, threads_);
    apply_bias_of_table(settings_.model, model);
  }

  const Settings& settings_;
  const Start& start_;
  Data& data_;
  LabelSource* labels_;
  int threads_;
  std::optional<LongRange> long_range_;  // The model is without it while its bias is fitted.
  std::vector<Difference> differences_;  // Between the input and the model that trains.
};

}  // namespace

Data read_data(Settings& settings, std::size_t ranks, std::size_t room) {
  Data data{read_data_set(settings.training, settings, ranks, room)};
  if (settings.validation)
    data.validation = read_data_set(*settings.validation, settings, ranks, room);
  const auto is_absent = [&](std::vector<double> LossArrays::*array) {
    return std::ranges::all_of(data.training.systems, [&](const DataSystem& system) {
      return (system.some_arrays().*array).empty();
    });
  };
  const LossSettings& loss = settings.loss;
  if (loss.generalized_force.used() && is_absent(&LossArrays::motions))
    fail("{}: the gf loss needs drdq.npy, and no training system has one", settings.file);
  if (loss.weighted_force.used() && !loss.default_force_weights &&
      is_absent(&LossArrays::force_weights))
    fail(
        "{}: the pf loss needs atom_pref.npy or use_default_pf, and no training system has that "
        "file",
        settings.file);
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

}  // namespace dpsinter::train
