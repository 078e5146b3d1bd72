#include "handle.h"

#include <cstdio>

namespace deepmd_c {

const char* handed_over(std::string_view text) {
  char* copy = new char[text.size() + 1];
  copy[text.copy(copy, text.size())] = '\0';
  return copy;
}

void Handle::report(const char* message) {
  if (error_ != message) std::fprintf(stderr, "dpsinter: error: %s\n", message);
  error_ = message;
}

const char* Handle::take_error() {
  const char* message = handed_over(error_);
  if (!members.empty()) error_.clear();
  return message;
}

dpsinter_description Handle::about() const {
  return members.empty() ? dpsinter_description{} : members.front().about();
}

const char* Handle::type_map() const {
  return handed_over(members.empty() ? "" : members.front().type_map());
}

}  // namespace deepmd_c

using deepmd_c::Handle;

// DeePMD-kit has these functions under the name of each of its classes.
#define DEEPMD_C_LIFETIME(Class)                                                                 \
  void DP_Delete##Class(Handle* model) { delete model; }                                         \
  const char* DP_##Class##CheckOK(Handle* model) { return model->take_error(); }                 \
  double DP_##Class##GetCutoff(Handle* model) { return model->about().rcut; }                    \
  int DP_##Class##GetNumbTypes(Handle* model) { return static_cast<int>(model->about().types); } \
  const char* DP_##Class##GetTypeMap(Handle* model) { return model->type_map(); }

#define DEEPMD_C_ENERGY_MODEL(Class)                       \
  DEEPMD_C_LIFETIME(Class)                                 \
  int DP_##Class##GetNumbTypesSpin(Handle*) { return 0; }  \
  int DP_##Class##GetDimChgSpin(Handle*) { return 0; }     \
  int DP_##Class##GetDimFParam(Handle* model) {            \
    return static_cast<int>(model->about().dim_fparam);    \
  }                                                        \
  int DP_##Class##GetDimAParam(Handle* model) {            \
    return static_cast<int>(model->about().dim_aparam);    \
  }                                                        \
  bool DP_##Class##IsAParamNAll(Handle*) { return false; } \
  bool DP_##Class##HasDefaultFParam(Handle* model) {       \
    return model->about().default_fparam != nullptr;       \
  }

extern "C" {

DEEPMD_C_ENERGY_MODEL(DeepBaseModel)
DEEPMD_C_ENERGY_MODEL(DeepBaseModelDevi)
DEEPMD_C_ENERGY_MODEL(DeepPot)
DEEPMD_C_ENERGY_MODEL(DeepPotModelDevi)
DEEPMD_C_ENERGY_MODEL(DeepSpin)
DEEPMD_C_ENERGY_MODEL(DeepSpinModelDevi)
DEEPMD_C_LIFETIME(DeepTensor)
DEEPMD_C_LIFETIME(DipoleChargeModifier)

void DP_DeleteChar(const char* text) { delete[] text; }
}
