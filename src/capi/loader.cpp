// libdpsinter.so: the C API's functions, each of which passes its call to the core library.
//
// The core needs protobuf, HDF5 and others, of which a host such as TensorFlow may hold another
// version under the same symbol names. Opening the core privately keeps ours from the host, and
// binding it to its own libraries first keeps the host's from us.
#include <dlfcn.h>

#include <string>

#include "dpsinter/dpsinter.h"

namespace {

// Deep binding also bypasses a replaced malloc, so it is used only where a rival is in sight.
bool host_has_rival() {
  for (const char* symbol :
       {"_ZN6google8protobuf23ShutdownProtobufLibraryEv", "H5open", "zip_open",
        "_ZN4YAML6ParserC1ERSi", "_ZN3hwy16SupportedTargetsEv", "_ZN6spdlog8shutdownEv"}) {
    if (::dlsym(RTLD_DEFAULT, symbol) != nullptr) return true;
  }
  return false;
}

struct Core {
  Core() {
    // Protobuf ends a process that registers a schema twice, so a copy that is loaded is reused.
    handle = ::dlopen(DPSINTER_CORE_FILE, RTLD_NOW | RTLD_NOLOAD);
    if (handle != nullptr) return;
    Dl_info self{};
    ::dladdr(reinterpret_cast<void*>(&host_has_rival), &self);
    const std::string path = self.dli_fname != nullptr ? self.dli_fname : "";
    handle = ::dlopen((path.substr(0, path.rfind('/') + 1) + DPSINTER_CORE_FILE).c_str(),
                      RTLD_NOW | RTLD_LOCAL | (host_has_rival() ? RTLD_DEEPBIND : 0));
    if (handle == nullptr) failure = std::string("cannot load dpsinter's core: ") + ::dlerror();
  }

  void* handle = nullptr;
  std::string failure;
};

const Core& core() {
  static const Core instance;
  return instance;
}

// The core's function of the same name and type as `Ours`, or null.
template <auto Ours>
auto in_core(const char* name) {
  static const auto function =
      reinterpret_cast<decltype(Ours)>(core().handle ? ::dlsym(core().handle, name) : nullptr);
  return function;
}

template <auto Ours, typename... Args>
dpsinter_status pass(const char* name, Args... args) {
  const auto function = in_core<Ours>(name);
  return function != nullptr ? function(args...) : DPSINTER_ERROR;
}

}  // namespace

const char* dpsinter_version(void) {
  const auto function = in_core<dpsinter_version>(__func__);
  return function != nullptr ? function() : DPSINTER_VERSION;
}

const char* dpsinter_message(void) {
  const auto function = in_core<dpsinter_message>(__func__);
  return function != nullptr ? function() : core().failure.c_str();
}

dpsinter_status dpsinter_load(const char* path, const dpsinter_options* options,
                              dpsinter_model** model) {
  if (model != nullptr) *model = nullptr;
  return pass<dpsinter_load>(__func__, path, options, model);
}

void dpsinter_free(dpsinter_model* model) {
  if (model != nullptr) in_core<dpsinter_free>(__func__)(model);
}

dpsinter_status dpsinter_describe(const dpsinter_model* model, dpsinter_description* description) {
  return pass<dpsinter_describe>(__func__, model, description);
}

dpsinter_status dpsinter_compute(dpsinter_model* model, const dpsinter_atoms* atoms,
                                 const double* cell, const int* periodic,
                                 const dpsinter_outputs* outputs) {
  return pass<dpsinter_compute>(__func__, model, atoms, cell, periodic, outputs);
}

dpsinter_status dpsinter_compute_listed(dpsinter_model* model, const dpsinter_atoms* atoms,
                                        const dpsinter_neighbors* neighbors,
                                        const dpsinter_outputs* outputs) {
  return pass<dpsinter_compute_listed>(__func__, model, atoms, neighbors, outputs);
}

dpsinter_status dpsinter_tune(dpsinter_model* model, const dpsinter_atoms* atoms,
                              const double* cell, const int* periodic, int64_t step) {
  return pass<dpsinter_tune>(__func__, model, atoms, cell, periodic, step);
}

dpsinter_status dpsinter_describe_run(const dpsinter_model* model, dpsinter_run* run) {
  return pass<dpsinter_describe_run>(__func__, model, run);
}

dpsinter_status dpsinter_end_run(dpsinter_model* model) {
  return pass<dpsinter_end_run>(__func__, model);
}

dpsinter_status dpsinter_take_overflow(dpsinter_model* model, dpsinter_overflow* overflow) {
  return pass<dpsinter_take_overflow>(__func__, model, overflow);
}
