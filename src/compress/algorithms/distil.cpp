// Trains on a teacher's energies, atomic energies, forces and virials.
#include "compress/algorithms/configured.h"
#include "compress/calibration.h"
#include "compress/retrain.h"
#include "formats/model_file.h"
#include "formats/model_paths.h"
#include "train/start.h"

namespace dpsinter {
namespace {

class Distil final : public Configured {
 public:
  explicit Distil(Section& config) : terms_(distillation_terms()) {
    if (config.has({"teacher"})) teacher_ = config.text({"teacher"});
    if (config.has({"student"})) {
      const train::Json input = {
          {"model", config.value({"student"})},
          {"training", {{"training_data", {{"systems", {"."}}}}, {"numb_steps", 1}}}};
      student_ = with_context(config.path() + ".student", [&] {
        return train::parse_settings(formats::to_text(input), false);
      });
      student_->file = "student";
    }
    double sum = 0;
    for (const auto& [key, term] :
         {std::pair("energy", &terms_.energy), std::pair("atomic_energy", &terms_.atomic_energy),
          std::pair("force", &terms_.force), std::pair("virial", &terms_.virial)}) {
      sum += term->start = term->limit = config.number({key}, {0, 1e12}, term->limit);
    }
    if (sum == 0) config.refuse("force", "and every other weight is 0");
  }

  Model apply(Model model, const AlgorithmContext& context) const override {
    if (!student_) return model;
    train::Settings settings = *student_;
    std::vector<std::string>& names = settings.model.type_map;
    if (!names.empty() && names != model.type_map)
      fail("the student's type_map is not the model's; leave it out");
    names = model.type_map;
    Calibration& calibration = context.data();
    if (!model.type_map.empty()) require_every_element(model, calibration.systems());
    train::Data data;
    for (const System& system : calibration.systems()) data.training.systems.emplace_back(system);
    data.training.systems.emplace_back(calibration.sample());
    // Only the sample has the teacher's energies, to which the first bias is fitted.
    data.training.batch_sizes.assign(data.training.systems.size(), 1);
    data.training.probabilities.assign(data.training.systems.size(), 0);
    data.training.probabilities.back() = 1;
    Model student = train::first_checkpoint(settings, {}, data, nullptr, 1, context.threads).model;
    student.history.clear();
    return student;
  }

  bool trains() const override { return true; }
  void loss(Objective& objective, const AlgorithmContext& context) const override {
    objective.terms = terms_;
    objective.distils = true;
    if (teacher_.empty()) return;
    Model teacher = load_model(find_model(teacher_));
    with_context(teacher_, [&] { require_energy(teacher); });
    objective.teacher = teacher_from(std::move(teacher), context.threads);
  }

 private:
  train::LossSettings terms_;
  std::string teacher_;
  std::optional<train::Settings> student_;
};

}  // namespace

std::unique_ptr<Configured> make_distil(Section& config) {
  return std::make_unique<Distil>(config);
}

}  // namespace dpsinter
