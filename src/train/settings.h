// DeePMD-kit's input file as plain data. docs/training.md describes each key.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "formats/branches.h"
#include "model/model.h"

namespace dpsinter::train {

using TypePairs = std::vector<std::array<std::size_t, 2>>;

// In either order.
inline bool lists(const TypePairs& pairs, std::size_t a, std::size_t b) {
  return std::ranges::count(pairs, std::array{a, b}) + std::ranges::count(pairs, std::array{b, a}) >
         0;
}

// The back end of DeePMD-kit that a run follows where the two read an input differently.
enum class Backend { tensorflow, pytorch };

struct NetSettings {
  std::vector<std::size_t> neuron;
  Activation activation;
  bool resnet_dt = false;
  std::optional<std::uint64_t> seed;
};

struct DescriptorSettings {
  std::string path;  // In the input, for messages.
  // Empty for a section with no type, which can only go with a trained model. It has no attention
  // layers yet.
  std::optional<Family> family;
  double rcut = 0;
  double rcut_smth = 0;
  std::vector<std::size_t> sel;  // Empty for "auto".
  double sel_margin = 0;
  NetSettings net;
  bool one_side = false;
  bool trainable = true;
  TypePairs excluded;
  double protection = 0;
  bool zero_mean = false;
  // For se_atten.
  std::size_t attention_layers = 0;
  std::size_t attention_width = 0;
  bool trainable_norm = true;
  std::size_t type_width = 0;
  TypeMode type_mode = TypeMode::none;
  bool smooth = false;
};

struct FittingSettings {
  NetSettings net;
  std::vector<bool> trainable;  // For all layers, or for each.
  std::size_t fparam = 0;
  std::vector<double> default_fparam;
  std::size_t aparam = 0;
  std::vector<std::optional<double>> atom_ener;
  double rcond = 0;
  // These describe the output, as in Head.
  Head::Kind kind = Head::Kind::energy;
  std::string name;
  std::size_t width = 1;
  bool full_matrix = false;
  bool intensive = false;
  std::optional<std::vector<std::size_t>> selected_types;  // `sel_type`
  std::vector<double> scale;  // A polarisability has one for all types, or one for each.
  bool shifts_diagonal = true;
  bool bias_by_type = true;  // `distinguish_types`
  bool has_cases = false;    // With `dim_case_embd`, a shared net knows which task it serves.
};

// The `dipole_charge` modifier makes a DPLR model.
struct ModifierSettings {
  std::string file;
  std::vector<double> centre_charges;
  std::vector<double> atom_charges;
  double spacing = 0;
  double beta = 0;
};

struct TypeEmbeddingSettings {
  std::size_t width = 0;
  bool trainable = true;
  std::optional<std::uint64_t> seed;
};

struct ShortRangeSettings {
  std::string file;
  double alpha = 0;
  double inner = 0;
  double outer = 0;
  bool add_bias = true;
};

struct ModelSettings {
  std::vector<std::string> type_map;
  std::vector<DescriptorSettings> descriptors;
  FittingSettings fitting;
  std::optional<TypeEmbeddingSettings> type_embedding;
  std::optional<ShortRangeSettings> short_range;
  std::optional<ModifierSettings> modifier;
  TypePairs hidden_pairs;
  std::vector<std::size_t> silent_types;
  std::vector<std::optional<double>> preset_bias;  // `preset_out_bias`, for each type or empty.
  DType precision = DType::float32;
  bool electrons = false;  // `use_econf_tebd`
  std::string finetune_head;
  std::size_t stat_batches = 0;
  double stat_protect = 0;
  std::size_t bias_frames = 0;  // Of each system. Zero for all.

  // Returns whether `atom_exclude_types` or `sel_type` leaves a type's atoms without an output.
  bool silences(std::size_t type) const {
    const auto& selected = fitting.selected_types;
    return std::ranges::count(silent_types, type) > 0 ||
           (selected && std::ranges::count(*selected, type) == 0);
  }
};

struct DataSettings {
  // What `batch` means: frames, for all systems or for each; a number of atoms; or frames that are
  // each from a system of their own.
  enum class Rule { frames, at_least, at_most, filter, mixed };

  std::string path;  // In the input, for messages.
  std::vector<std::string> systems;
  std::vector<std::string> patterns;  // `rglob_patterns`
  double least_distance = 0;          // `min_pair_dist`
  Rule rule = Rule::frames;
  std::vector<std::size_t> batch;
  std::string auto_prob;
  std::vector<double> sys_probs;
};

struct RateSettings {
  // The end of the `wsd` schedule, which holds the rate at `start` until then.
  struct FinalDecay {
    enum class Shape { inverse_linear, cosine, linear };

    Shape shape = Shape::inverse_linear;
    double share = 0;  // Of all steps.
  };

  double start = 0;
  double stop = 0;
  bool cosine = false;
  std::size_t decay_steps = 0;
  std::optional<double> decay_rate;
  bool smooth = false;
  std::size_t warmup_steps = 0;
  double warmup_factor = 0;
  double rank_power = 0;  // The rate is multiplied by this power of the number of ranks.
  std::optional<FinalDecay> final_decay;
  std::optional<double> warmup_share;  // Of all steps. set_steps() turns it into warmup_steps.
};

struct LossSettings {
  struct Prefactor {
    double start = 0;
    double limit = 0;

    bool used() const { return start != 0 || limit != 0; }
  };

  Prefactor energy, force, virial, atomic_energy;
  std::optional<double> relative_force;
  std::optional<std::array<double, 3>> huber;  // δ of energies, forces and virials.
  bool intensive = false;
  bool weighs_atoms = false;  // `enable_atom_ener_coeff`
  Prefactor generalized_force;
  std::size_t generalized_coordinates = 0;
  Prefactor weighted_force;  // The `pf` loss
  Prefactor repulsion;
  bool default_force_weights = false;  // `use_default_pf`
  bool absolute = false;               // The `loss_func` is mae.
  bool force_lengths = false;          // `f_use_norm`

  // These are for an output that is no energy.
  struct Values {
    Head::Kind kind;
    std::string name;  // This is the head's, which names the labels.
    Prefactor global, atomic;
    Prefactor global_sums, atomic_sums;  // These weigh the running sums of a density of states.
    bool per_atom = false;               // The global terms are divided by the number of atoms.
    bool weighs_atoms = false;           // `enable_atomic_weight`
    // A property has these in the place of the terms above.
    std::string function;
    std::vector<std::string> metrics;
    double beta = 0;
  };
  std::optional<Values> values;
};

struct MuonSettings {
  double momentum = 0;
  double adam_divisor = 0;  // `lr_adjust`, which counts only if it is above zero.
  double step_size = 0;     // `lr_adjust_coeff`
  bool gram = false;  // `enable_gram` chooses the polynomials for a matrix that is not square.
  bool magma = false;
};

struct OptimizerSettings {
  double beta1 = 0.9;
  double beta2 = 0.999;
  double weight_decay = 0;
  bool decoupled = false;  // As in AdamStep.
  std::optional<MuonSettings> muon;
  std::optional<std::size_t> soap_axes;  // Only SOAP has this, which is `max_rank`.
};

struct Settings {
  std::string file;
  std::string resolved;  // The input as JSON, with its defaults filled in.

  Backend backend = Backend::tensorflow;
  ModelSettings model;
  RateSettings rate;
  LossSettings loss;
  OptimizerSettings optimizer;
  double max_gradient_norm = 0;
  bool mixed_precision = false;
  std::optional<double> average_decay;       // This is `ema_decay`, with `enable_ema`.
  std::optional<std::size_t> averages_kept;  // By default as many as checkpoints.

  DataSettings training;
  std::optional<DataSettings> validation;
  std::size_t validation_batches = 0;

  std::size_t steps = 0;
  std::optional<double> epochs;  // If set, the steps are known only once the data is read.
  std::optional<std::uint64_t> seed;
  std::filesystem::path curve_file;
  std::size_t display_every = 0;  // Zero for never.
  std::filesystem::path checkpoint;
  std::size_t save_every = 0;  // Zero for only at the end.
  std::size_t checkpoints_kept = 0;
  std::optional<double> share_kept;       // set_steps() turns it into checkpoints_kept.
  std::optional<bool> refit_bias_at_end;  // By default, only for a model that the run made.

  // A multi-task input has whole settings for each head. Its own are the first head's, but for
  // `resolved`.
  std::vector<Settings> tasks;
  // These are for one of those tasks. Tasks with the same key in `shared_dict` share that part.
  Branch branch;
  std::optional<double> task_weight;  // `model_prob`
  std::string descriptor_key;
  std::string fitting_key;
};

// JSON, or YAML if the name ends so. Errors name the file and the key.
Settings read_settings(const std::filesystem::path& path, Backend backend = Backend::tensorflow);
Settings parse_settings(std::string_view text, bool yaml, Backend backend = Backend::tensorflow);
// Sets the length of the run, and everything that the input gives as a share of it.
void set_steps(Settings& settings, double steps);
// Only those paths, from an input whose other keys need not be supported.
std::vector<std::string> read_training_systems(const std::filesystem::path& path);

// `settings.resolved`, with the type map and the `sel` that the model has. Unless the settings
// describe the model, that section is the one that the model records, or has only the type map.
std::string resolved_input(const Settings& settings, const Model& model, bool describes_model);

}  // namespace dpsinter::train
