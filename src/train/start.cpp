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
#include "train/new_model.h"
#include "train/pair_file.h"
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

// Then the input that it was first trained with no longer gives its widths.
bool is_reduced(const Model& model) {
  return std::ranges::any_of(model.history, [](const Step& step) {
    return step.algorithm == "radial_rank" || step.algorithm == "prune";
  });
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
      go_on_from(checkpoint.model);
    }
    Model& model = checkpoint.model;
    model.training_script = resolved_input(settings_, model, describes_model_);
    if (start_.way != Start::Way::restart) model.history.push_back({"train", "{}"});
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
    std::ranges::for_each(data_.training.systems, match);
    if (data_.validation) std::ranges::for_each(data_.validation->systems, match);
  }

  // Returns the most neighbours of each type.
  std::vector<std::size_t> survey(Model& model, double rcut, bool pooled,
                                  const std::vector<std::size_t>& sel) const {
    const NeighborStat stat =
        count_neighbors(data_.training.systems, model.ntypes(), rcut, pooled, threads_);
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
      for (const std::size_t count : most) {
        const auto padded =
            static_cast<std::size_t>(static_cast<double>(count) * descriptor.sel_margin);
        descriptor.sel.push_back((padded + 3) / 4 * 4);
      }
      log_info("{}.sel is {}", descriptor.path, descriptor.sel);
      if (std::ranges::count(descriptor.sel, 0U) > 0)
        log_warning(
            "an element is no atom's neighbour in the data, so the model will never see it as one");
    }
  }

  static void add_short_range(const ShortRangeSettings& settings, Model& model) {
    const auto pooled = std::ranges::find_if(model.blocks, &Block::pooled);
    const bool typed = pooled == model.blocks.end();
    ShortRange table{.block = typed ? 0 : static_cast<std::size_t>(pooled - model.blocks.begin()),
                     .alpha = settings.alpha,
                     .inner = settings.inner,
                     .outer = settings.outer,
                     .bias = model.atom_bias,
                     .from_graph = typed};
    const std::string text = read_file(settings.file, max_pair_file_bytes);
    with_context(settings.file,
                 [&] { parse_pair_table(text, model.ntypes(), model.rcut(), table); });
    model.short_range = std::move(table);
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

    Batch sample;
    const DataSet& data = data_.training;
    for (std::size_t i = 0; i < data.systems.size(); ++i)
      add_sample(data.systems[i], settings.stat_batches * data.batch_sizes[i], sample);
    for (std::size_t i = 0; i < model.blocks.size(); ++i)
      fit_statistics(model.blocks[i], sample, settings.descriptors[i].zero_mean);
    model.fparam =
        fit_scaling(sample, &Frame::fparam, settings.fitting.fparam, settings.stat_protect);
    model.aparam =
        fit_scaling(sample, &Frame::aparam, settings.fitting.aparam, settings.stat_protect);
    if (settings.short_range) add_short_range(*settings.short_range, model);
    in_input([&] { validate(model); });
    refit_bias(model, settings_, data, /*keep_atom_ener=*/true, threads_);
    if (model.short_range && settings.short_range && !settings.short_range->add_bias)
      std::ranges::fill(model.short_range->bias.values, 0);
    note_jumps(model);
    for (const std::string& caveat : model.caveats) log_warning("{}: {}", settings_.file, caveat);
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

  void go_on_from(Model& model) {
    model = with_context(start_.file,
                         [&] { return with_type_map(std::move(model), settings_.model.type_map); });
    const auto difference = first_difference(settings_.model, model);
    if (difference && !start_.use_pretrain_script) {
      if (start_.way != Start::Way::finetune && !is_reduced(model)) {
        fail("{}: {}; to train {} as it is, add --use-pretrain-script", settings_.file, *difference,
             start_.file);
      }
      log_warning("{}: {}, which is kept", settings_.file, *difference);
    }
    const std::vector<std::string> lesser = lesser_differences(settings_.model, model);
    if (!difference && !lesser.empty() && !start_.use_pretrain_script)
      log_warning("{}: the model differs in {}, and is kept as it is", settings_.file,
                  fmt::join(lesser, ", "));
    describes_model_ = settings_.model.descriptors[0].family && !difference && lesser.empty();
    match_data(model, model.fparam.size(), model.aparam.size());
    if (start_.way == Start::Way::restart) return;
    for (std::size_t index = 0; index < model.blocks.size(); ++index) check_sel(model, index);
    widen_bias(model);
    if (start_.way == Start::Way::finetune)
      refit_bias(model, settings_, data_.training, /*keep_atom_ener=*/false, threads_);
  }

  const Settings& settings_;
  const Start& start_;
  Data& data_;
  LabelSource* labels_;
  int threads_;
  bool describes_model_ = true;  // Whether the input does.
};

}  // namespace

Checkpoint first_checkpoint(const Settings& settings, const Start& start, Data& data,
                            LabelSource* labels, std::uint64_t seed, int threads) {
  return Starter(settings, start, data, labels, threads).make(seed);
}

void refit_bias(Model& model, const Settings& settings, const DataSet& data, bool keep_atom_ener,
                int threads) {
  BiasFit fit{
      .rcond = settings.model.fitting.rcond, .keep_atom_ener = keep_atom_ener, .threads = threads};
  Batch sample;
  for (std::size_t i = 0; i < data.systems.size(); ++i) {
    if (data.probabilities[i] == 0) continue;
    const std::size_t first = sample.size();
    add_sample(data.systems[i], settings.model.bias_frames, sample);
    const std::size_t atoms = std::max<std::size_t>(data.systems[i].frames[0].size(), 1);
    fit.weights.resize(sample.size(), data.probabilities[i] /
                                          static_cast<double>((sample.size() - first) * atoms));
  }
  if (fit_energy_bias(model, sample, fit)) {
    log_info("fitted the energy bias: {:.6f} eV", fmt::join(energy_bias(model), " "));
  } else {
    log_warning("the data has no energies, so the energy bias is not fitted");
  }
}

}  // namespace dpsinter::train
