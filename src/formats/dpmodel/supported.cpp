#include "formats/dpmodel/supported.h"

#include "formats/dpmodel/read_block.h"
#include "formats/refusal.h"

namespace dpsinter::dpmodel {
namespace {

void require_supported_descriptor(const Json& descriptor, bool nested) {
  const auto type = descriptor.value("type", "se_e2_a");
  if (is_set(member(descriptor, "spin"))) formats::refuse_feature("a model with spin");
  if (type != "hybrid") {
    family_named(type);
    return;
  }
  if (nested) formats::refuse_feature("a hybrid inside a hybrid");
  for (const Json& part : formats::to_list(descriptor.at("list")))
    require_supported_descriptor(part, true);
}

}  // namespace

void require_supported(const Json& model) {
  if (model.contains("model_dict")) formats::refuse_multi_task();
  if (is_set(member(model, "spin")) || model.contains("backbone_model"))
    formats::refuse_feature("a model with spin");
  if (is_set(member(model, "modifier")))
    formats::refuse_feature("a modifier (DPLR) outside a TensorFlow graph");
  if (const Json& method = member(model, "bridging_method");
      !method.is_null() && method != "None" && method != "none")
    formats::refuse_feature("a model with a bridging_method");
  const auto type = model.value("type", "standard");
  if (type == "zbl" && model.contains("models")) return require_supported(model["models"].at(0));
  if (type != "standard" && type != "zbl" && !head_kind_named(type))
    formats::refuse_model_type(type == "linear" ? "linear_ener" : type);
  for (const char* key : {"fitting", "fitting_net"}) {
    const Json& kind = member(member(model, key), "type");
    if (!kind.is_null() && !head_kind_named(kind.get<std::string>()))
      formats::refuse_model_type(kind.get<std::string>());
  }
  require_supported_descriptor(model.at("descriptor"), false);
}

}  // namespace dpsinter::dpmodel
