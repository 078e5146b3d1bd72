#include "engine/cuda/load.h"

#include <dlfcn.h>

#include <cstdlib>

#include "core/error.h"
#include "core/installation.h"
#include "core/text.h"
#include "engine/cuda/kernels/all.h"

namespace dpsinter::cuda {
namespace {

constexpr const char* module_file = "libdpsinter-cuda-" DPSINTER_VERSION ".so";

const Module& load_module() {
  void* library = ::dlopen(module_file, RTLD_NOW | RTLD_NOLOAD);
  if (library == nullptr) {
    const auto path = find_installed(module_file);
    if (!path) fail("there is no {}; build dpsinter where nvcc is on the PATH", module_file);
    library = ::dlopen(path->c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) fail("{}", ::dlerror());
  }
  const auto find =
      reinterpret_cast<decltype(&dpsinter_cuda_module)>(::dlsym(library, "dpsinter_cuda_module"));
  if (find == nullptr || find()->fingerprint != AllKernels::fingerprint())
    fail("{} is from another build of dpsinter", module_file);
  return *find();
}

const Module& the_module() {
  static const Module& loaded = load_module();
  return loaded;
}

}  // namespace

std::vector<Gpu> visible_gpus() {
  return with_context("the cuda engine cannot run", [] { return the_module().gpus(); });
}

std::unique_ptr<Device> open_gpu(int gpu) {
  return with_context(fmt::format("GPU {}", gpu), [&] { return the_module().open(gpu); });
}

std::size_t launchers_rank_on_node() {
  // Slurm's comes last: mpirun inside a job has it too, and it does not count mpirun's ranks.
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK",
                           "MPI_LOCALRANKID", "PALS_LOCAL_RANKID", "SLURM_LOCALID"}) {
    if (const char* value = std::getenv(name))
      return static_cast<std::size_t>(to_integer(value).value_or(0));
  }
  return 0;
}

}  // namespace dpsinter::cuda
