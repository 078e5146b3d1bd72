#include "engine/cuda/load.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "core/error.h"
#include "core/text.h"
#include "engine/cuda/kernels/all.h"

namespace dpsinter::cuda {
namespace {

namespace fs = std::filesystem;

constexpr const char* module_file = "libdpsinter-cuda-" DPSINTER_VERSION ".so";

// Beside the core library, or from the program's folder to that of the libraries.
std::vector<fs::path> module_folders() {
  std::error_code unknown;
  Dl_info self{};
  ::dladdr(reinterpret_cast<void*>(&gpu_of_process), &self);
  const fs::path file = self.dli_fname != nullptr ? self.dli_fname : "";
  if (file.filename().string().starts_with("libdpsinter")) return {file.parent_path()};
  const fs::path prefix = fs::read_symlink("/proc/self/exe", unknown).parent_path().parent_path();
  std::vector<fs::path> folders = {prefix / DPSINTER_LIBDIR, prefix / "lib"};
  for (const fs::path& python : fs::directory_iterator(prefix / "lib", unknown)) {
    if (!python.filename().string().starts_with("python")) continue;
    for (const char* packages : {"site-packages", "dist-packages"})
      folders.push_back(python / packages / DPSINTER_LIBDIR);
  }
  return folders;
}

const Module& load_module() {
  void* library = ::dlopen(module_file, RTLD_NOW | RTLD_NOLOAD);
  for (const fs::path& folder : module_folders()) {
    std::error_code unknown;
    if (library != nullptr || !fs::exists(folder / module_file, unknown)) continue;
    library = ::dlopen((folder / module_file).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) fail("{}", ::dlerror());
  }
  if (library == nullptr)
    fail("there is no {}; build dpsinter where nvcc is on the PATH", module_file);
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

int gpu_of_process(std::size_t count) {
  // Slurm's comes last: mpirun inside a job has it too, and it does not count mpirun's ranks.
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK",
                           "MPI_LOCALRANKID", "PALS_LOCAL_RANKID", "SLURM_LOCALID"}) {
    if (const char* value = std::getenv(name))
      return static_cast<int>(static_cast<std::size_t>(to_integer(value).value_or(0)) % count);
  }
  return 0;
}

}  // namespace dpsinter::cuda
