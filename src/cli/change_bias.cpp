#include <cmath>
#include <deque>

#include "cli/common.h"
#include "compress/private_paths.h"
#include "core/error.h"
#include "core/file.h"
#include "core/text.h"
#include "formats/dps/dps.h"
#include "systems/read_system.h"
#include "train/bias.h"
#include "train/checkpoint.h"
#include "train/label_fitter.h"

namespace dpsinter::cli {
namespace {

class ChangeBias final : public Command {
 public:
  Arguments arguments() override {
    return Arguments{{.names = "INPUT",
                      .target = &input_,
                      .help = "A model or a checkpoint",
                      .required = true}} +
           systems_.arguments() +
           Arguments{
               {"-b,--bias-value", &values_, "The energy of each type in eV, in place of a fit"},
               {.names = "-n,--numb-batch",
                .target = &frames_,
                .help = "The frames to take from each system (default: all)",
                .range = {{0, 1e15}}},
               {"-m,--mode",
                &mode_,
                "Fit to the model's errors, or to the labels alone",
                {"change", "set"}},
               {"-o,--output", &output_, "The .dps file to write (default: INPUT_updated)"},
               head_argument(head_),
               threads_argument(threads_)};
  }

  void run() override {
    const std::filesystem::path input = find_model(input_);
    const ModelFile file = open_model(input, head_);
    if (output_.empty()) {
      output_ = (input.parent_path() / input.stem()).string() + "_updated" +
                (dialect == Dialect::dpsinter ? ".dps" : input.extension().string());
    }
    const std::filesystem::path output = dps_output(model_name(output_, dialect));
    protect(input, output);
    AtomicFile writer(output);
    const bool resumable = file.format == dps_checkpoint_format && file.branches.empty();
    train::Checkpoint state =
        resumable ? train::read_checkpoint(input) : train::Checkpoint{file.model};
    Model model = short_range_part(original_of(state.model));
    with_context(input.string(), [&] { require_energy(model); });
    const std::vector<double> before = train::energy_bias(model);
    if (values_.empty()) {
      fit(model, state.model.long_range, output);
    } else {
      train::set_energy_bias(model, given(model));
    }
    const std::vector<double> after = train::energy_bias(model);
    state.before_refit.clear();
    model.history.push_back({"change_bias", Json{{"bias", after}}.dump()});
    if (state.model.guard) {
      set_original(state.model, model, before);
    } else {
      model.long_range = state.model.long_range;
      state.model = model;
    }
    writer.write(resumable ? train::encode_checkpoint(state)
                           : write_dps(without_paths(state.model)));
    writer.commit();
    std::string text = fmt::format("{:<8}{:>18}{:>18}\n", "type", "old bias (eV)", "new bias (eV)");
    for (std::size_t type = 0; type < model.ntypes; ++type) {
      text += fmt::format("{:<8}{:18.8f}{:18.8f}\n",
                          model.type_map.empty() ? std::to_string(type) : model.type_map[type],
                          before[type], after[type]);
    }
    print_text(text + fmt::format("wrote {}\n", output.string()));
  }

 private:
  // The bias of a guarded model is that of its original, and the reduced part moves with it.
  static void set_original(Model& guarded, Model original, const std::vector<double>& before) {
    const std::vector<double> after = train::energy_bias(original);
    std::vector<double> bias = train::energy_bias(guarded);
    for (std::size_t type = 0; type < bias.size(); ++type) bias[type] += after[type] - before[type];
    train::set_energy_bias(guarded, bias);
    guarded.guard.value().original = std::make_shared<const Model>(std::move(original));
  }

  std::vector<double> given(const Model& model) const {
    if (systems_.given()) fail("give either systems or --bias-value, not both");
    if (values_.size() != model.ntypes)
      fail("--bias-value has {} values, but {} has {} types", values_.size(), input_, model.ntypes);
    std::vector<double> bias;
    for (const std::string& word : values_) {
      bias.push_back(to_double(word).value_or(NAN));
      if (!std::isfinite(bias.back())) fail("--bias-value: {} is not a finite number", quote(word));
    }
    return bias;
  }

  void fit(Model& model, const std::optional<LongRange>& long_range,
           const std::filesystem::path& output) const {
    std::deque<train::DataSystem> systems;
    train::Sample sample;
    TypeOrder order;
    const auto fit_labels = train::label_fitter(model.head(), long_range, thread_count(threads_));
    for (const std::string& name : systems_.find()) {
      protect(name, output);
      train::DataSystem& system = systems.emplace_back(read_system_for(model, name, order));
      system.prepare(
          [&](const train::DataSystem& /*system*/, train::Piece& piece) { fit_labels(piece); });
      sample.add(system, frames_ == 0 ? system.size() : frames_);
    }
    if (!train::fit_energy_bias(model, sample,
                                {.from_labels = mode_ == "set", .threads = thread_count(threads_)}))
      fail("{}: there are no energies to fit the bias to", systems[0].name());
  }

  std::string input_;
  std::string output_;
  std::string head_;
  SystemArguments systems_;
  std::vector<std::string> values_;
  std::int64_t frames_ = 0;
  std::string mode_ = "change";
  std::int64_t threads_ = 0;
};

}  // namespace

std::unique_ptr<Command> make_change_bias() { return std::make_unique<ChangeBias>(); }

}  // namespace dpsinter::cli
