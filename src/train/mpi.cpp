// MPI, loaded at run time. Its two binary interfaces, MPICH's and Open MPI's, differ here only in
// the values of five constants, so one build serves a cluster's own library.
#include <dlfcn.h>
#include <fmt/ranges.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <filesystem>

#include "core/error.h"
#include "core/file.h"
#include "core/installation.h"
#include "core/log.h"
#include "train/communicator.h"
#include "train/launch.h"

namespace dpsinter::train {
namespace {

namespace fs = std::filesystem;

// An int or a pointer. Either is passed in one register.
using Handle = std::uintptr_t;

// This counts the entries into MPI and the returns from it, so it is odd during a call.
std::atomic<std::uint64_t> mpi_crossings = 0;

struct Constants {
  Handle world;
  Handle byte;
  Handle float32;
  Handle float64;
  Handle sum;
  Handle in_place;
};

// Beside the launcher that started this process, on the system's paths, and beside this program.
std::vector<std::string> library_names(const Launch& launch) {
  if (const char* chosen = std::getenv("DPSINTER_MPI_LIBRARY")) return {chosen};
  // Only Open MPI can join the ranks of its own launcher. Either kind may be meant by the others.
  std::vector<std::string> files = {"libmpi.so.40"};
  if (!launch.variable.starts_with("OMPI"))
    files.insert(files.begin(), {"libmpi.so.12", "libmpich.so.12"});

  std::vector<std::string> names;
  const auto add_if_there = [&](const fs::path& path) {
    if (std::error_code unknown; fs::exists(path, unknown)) names.push_back(path.string());
  };
  if (const fs::path launcher = find_launcher(); !launcher.empty()) {
    for (const std::string& file : files)
      add_if_there(launcher.parent_path().parent_path() / "lib" / file);
  }
  for (const std::string& file : files) {
    names.push_back(file);
    add_if_there(installation_prefix() / "lib" / file);
  }
  return names;
}

// A shell that srun opened has the variables of a rank, but no other rank will ever join it.
constexpr std::string_view way_to_train_alone =
    "If this is the only process, as in a shell that srun opened, add --no-mpi";

class Mpi final : public Communicator {
 public:
  explicit Mpi(const Launch& launch) {
    const std::vector<std::string> names = library_names(launch);
    for (const std::string& name : names) {
      library_ = ::dlopen(name.c_str(), RTLD_NOW | RTLD_GLOBAL);
      name_ = name;
      if (library_ != nullptr) break;
    }
    if (library_ == nullptr) fail("none of {} can be loaded", fmt::join(names, ", "));
    find_constants();
    int provided = 0;
    constexpr int funneled = 1;
    call("MPI_Init_thread", nullptr, nullptr, funneled, &provided);
    call("MPI_Comm_rank", constants_.world, &rank_);
    call("MPI_Comm_size", constants_.world, &size_);
    if (launch.size == 0 ? size_ > launch.rank : size_ == launch.size) return;
    call("MPI_Finalize");
    fail("{} sees only {}, so it is not the launcher's MPI", name_, size_);
  }
  Mpi(const Mpi&) = delete;
  Mpi& operator=(const Mpi&) = delete;
  ~Mpi() override {
    if (void* finalize = ::dlsym(library_, "MPI_Finalize")) reinterpret_cast<int (*)()>(finalize)();
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  void sum(std::span<float> values) override { sum_as(values, constants_.float32); }
  void sum(std::span<double> values) override { sum_as(values, constants_.float64); }

  void broadcast(std::string& text, int root) override {
    std::size_t length = text.size();
    call("MPI_Bcast", &length, int{sizeof(length)}, constants_.byte, root, constants_.world);
    text.resize(length);
    call("MPI_Bcast", text.data(), static_cast<int>(length), constants_.byte, root,
         constants_.world);
  }

  void abandon() override { call("MPI_Abort", constants_.world, 1); }

 private:
  Handle symbol(const char* name) const {
    return reinterpret_cast<Handle>(::dlsym(library_, name));
  }

  template <typename... Args>
  void call(const char* name, Args... args) const {
    void* function = ::dlsym(library_, name);
    if (function == nullptr) fail("{} has no {}", name_, name);
    ++mpi_crossings;
    const int code = reinterpret_cast<int (*)(Args...)>(function)(args...);
    ++mpi_crossings;
    if (code != 0) fail("{} failed with code {}", name, code);
  }

  void find_constants() {
    if (symbol("ompi_mpi_comm_world") != 0) {
      constants_ = {symbol("ompi_mpi_comm_world"), symbol("ompi_mpi_byte"),
                    symbol("ompi_mpi_float"),      symbol("ompi_mpi_double"),
                    symbol("ompi_mpi_op_sum"),     1};
    } else if (symbol("MPIR_Dup_fn") != 0) {
      constants_ = {0x44000000, 0x4c00010d, 0x4c00040a, 0x4c00080b, 0x58000003, ~Handle{0}};
    } else {
      fail("{} has the binary interface of neither MPICH nor Open MPI", name_);
    }
  }

  template <typename T>
  void sum_as(std::span<T> values, Handle type) {
    call("MPI_Allreduce", constants_.in_place, values.data(), static_cast<int>(values.size()), type,
         constants_.sum, constants_.world);
  }

  void* library_ = nullptr;
  std::string name_;
  Constants constants_{};
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace

std::uint64_t current_mpi_call() {
  const std::uint64_t crossings = mpi_crossings;
  return crossings % 2 == 1 ? crossings : 0;
}

std::unique_ptr<Communicator> join_ranks() {
  const std::optional<Launch> launch = find_launch();
  if (!launch) return std::make_unique<Communicator>();
  // This comes first, because MPI may wait for ever in such a shell, or end the process.
  if (launch->rank == 0 && std::getenv("SLURM_STEP_NUM_TASKS") != nullptr &&
      find_launcher().empty())
    log_info("joining the other tasks of this Slurm step. {}", way_to_train_alone);
  try {
    return std::make_unique<Mpi>(*launch);
  } catch (const Error& error) {
    fail(
        "a launcher started {} ranks ({}), and they cannot be joined: {}. Set "
        "DPSINTER_MPI_LIBRARY to the launcher's libmpi.so. {}",
        launch->size > 0 ? std::to_string(launch->size) : "some", launch->variable, error.what(),
        way_to_train_alone);
  }
}

}  // namespace dpsinter::train
