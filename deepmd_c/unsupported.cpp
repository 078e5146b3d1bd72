// The parts of DeePMD-kit's interface that dpsinter has no models for. They exist so that a program
// which refers to them still starts, and a call reports its failure through CheckOK.
#include "handle.h"

namespace deepmd_c {
namespace {

constexpr const char* no_spin = "dpsinter does not run models with spin";
constexpr const char* no_charge = "a charge and spin cannot be given at run time";
constexpr const char* no_device_arrays = "dpsinter does not take arrays that are on a GPU";

}  // namespace
}  // namespace deepmd_c

using deepmd_c::Handle;

// C's calling convention lets a function ignore the arguments after those that it declares.
#define DEEPMD_C_REFUSE(name, cause)                         \
  void name(Handle* model) {                                 \
    model->attempt([] { deepmd_c::fail(deepmd_c::cause); }); \
  }
#define DEEPMD_C_NEW_SPIN(name)                                              \
  Handle* name() {                                                           \
    return Handle::open([](Handle&) { deepmd_c::fail(deepmd_c::no_spin); }); \
  }
#define DEEPMD_C_SPIN_COMPUTE(stem)  \
  DEEPMD_C_REFUSE(stem##2, no_spin)  \
  DEEPMD_C_REFUSE(stem##3, no_spin)  \
  DEEPMD_C_REFUSE(stem##f2, no_spin) \
  DEEPMD_C_REFUSE(stem##f3, no_spin)

extern "C" {

DEEPMD_C_NEW_SPIN(DP_NewDeepSpin)
DEEPMD_C_NEW_SPIN(DP_NewDeepSpinWithParam2)
DEEPMD_C_NEW_SPIN(DP_NewDeepSpinModelDevi)
DEEPMD_C_NEW_SPIN(DP_NewDeepSpinModelDeviWithParam)
DEEPMD_C_SPIN_COMPUTE(DP_DeepSpinCompute)
DEEPMD_C_SPIN_COMPUTE(DP_DeepSpinComputeNList)
DEEPMD_C_SPIN_COMPUTE(DP_DeepSpinModelDeviCompute)
DEEPMD_C_SPIN_COMPUTE(DP_DeepSpinModelDeviComputeNList)
DEEPMD_C_REFUSE(DP_DeepSpinComputeCanonicalGraphGPU, no_spin)
DEEPMD_C_REFUSE(DP_DeepSpinSetChargeSpin, no_spin)
DEEPMD_C_REFUSE(DP_DeepSpinModelDeviSetChargeSpin, no_spin)

DEEPMD_C_REFUSE(DP_DeepPotSetChargeSpin, no_charge)
DEEPMD_C_REFUSE(DP_DeepPotModelDeviSetChargeSpin, no_charge)

DEEPMD_C_REFUSE(DP_DeepPotComputeEdgesGPU, no_device_arrays)
DEEPMD_C_REFUSE(DP_DeepPotComputeEdgesGPUFloat32, no_device_arrays)
DEEPMD_C_REFUSE(DP_DeepPotComputeCanonicalGraphGPU, no_device_arrays)

bool DP_DeepPotSupportsDeviceEdgeInference(Handle* /*model*/) { return false; }
bool DP_DeepPotUsesFP32EdgeVectors(Handle* /*model*/) { return false; }
bool DP_DeepPotUsesCanonicalGraphInference(Handle* /*model*/) { return false; }
bool DP_DeepSpinUsesCanonicalGraphInference(Handle* /*model*/) { return false; }
bool DP_DeepSpinUsesNativeSpinScheme(Handle* /*model*/) { return false; }
}
