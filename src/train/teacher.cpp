#include "measure/errors.h"
#include "measure/matching.h"
#include "train/hooks.h"

namespace dpsinter::train {
namespace {

class Teacher final : public LabelSource {
 public:
  explicit Teacher(std::unique_ptr<Evaluator> evaluator) : evaluator_(std::move(evaluator)) {}

  void label(System& system) override {
    System own = system;
    match_to(evaluator_->model(), own);
    Result result;
    for (std::size_t index = 0; index < own.frames.size(); ++index) {
      compute_frame(*evaluator_, own, index, result, request_for(evaluator_->model()));
      system.frames[index].labels = as_labels(result);
    }
  }

 private:
  std::unique_ptr<Evaluator> evaluator_;
};

}  // namespace

std::unique_ptr<LabelSource> make_teacher(std::unique_ptr<Evaluator> teacher) {
  return std::make_unique<Teacher>(std::move(teacher));
}

}  // namespace dpsinter::train
