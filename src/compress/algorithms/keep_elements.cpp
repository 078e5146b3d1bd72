#include "compress/algorithms/keep_elements.h"

#include <algorithm>

#include "formats/json.h"
#include "model/select_types.h"

namespace dpsinter {
namespace {

class KeepElements final : public Algorithm {
 public:
  explicit KeepElements(std::vector<std::string> elements) : elements_(std::move(elements)) {
    if (elements_.empty()) fail("the type map is empty");
    for (const std::string& name : elements_) {
      if (std::ranges::count(elements_, name) > 1) fail("the type map has {} twice", quote(name));
    }
  }

  Step step() const override {
    return {"keep_elements", formats::to_text({{"type_map", elements_}})};
  }

  Model apply(Model model, const AlgorithmContext& /*context*/) const override {
    if (model.type_map == elements_) return model;
    if (model.type_map.empty()) fail("it names no elements; add --name-types");
    return select_types(model, types_named(model, elements_));
  }

 private:
  std::vector<std::string> elements_;
};

}  // namespace

std::unique_ptr<Algorithm> make_keep_elements(std::vector<std::string> elements) {
  return std::make_unique<KeepElements>(std::move(elements));
}

}  // namespace dpsinter
