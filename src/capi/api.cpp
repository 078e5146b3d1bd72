// The C API: exceptions inside, a status and a message at the boundary.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <limits>
#include <new>

#include "core/log.h"
#include "core/text.h"
#include "core/threads.h"
#include "dpsinter/dpsinter.h"
#include "engine/engines.h"
#include "formats/model_file.h"
#include "formats/model_paths.h"
#include "model/validate.h"
#include "systems/atom_error.h"
#include "systems/host_list.h"
#include "tune/tuner.h"

struct dpsinter_model {
  dpsinter_options options{};  // Its strings are not kept.
  std::unique_ptr<dpsinter::Evaluator> evaluator;
  dpsinter::tune::Tuner* tuner = nullptr;  // This is the evaluator, if that tunes itself.
  dpsinter::EngineInfo info;
  std::string precision;
  std::vector<const char*> type_map;
  std::string output;
  std::vector<int> selected;
  std::optional<dpsinter::LongRange> long_range;  // It is kept without its Wannier model.
  dpsinter::Frame frame;
  dpsinter::HostList list;
  dpsinter::Result result;
  // What the last dpsinter_overflow points to.
  std::vector<std::size_t> sel;
  dpsinter::Overflow overflow;
  std::string overflow_summary;
};

namespace dpsinter {
namespace {

thread_local std::string last_message;

template <typename Work>
dpsinter_status guarded(Work work) noexcept {
  try {
    work();
    return DPSINTER_OK;
  } catch (const std::bad_alloc&) {
    last_message = "out of memory";  // Short enough to need none.
    return DPSINTER_OUT_OF_MEMORY;
  } catch (const std::exception& error) {
    last_message = error.what();
    return DPSINTER_ERROR;
  }
}

template <typename T>
T* require(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail("{} is NULL", name);
  return pointer;
}

// The size of each struct in the first release that had it. These never change. A member that is
// added must leave no padding at the struct's end, where an older caller's bytes could be anything.
constexpr std::size_t word = sizeof(void*);
constexpr std::size_t least_size(const dpsinter_options*) { return 5 * word + 2 * sizeof(int); }
constexpr std::size_t least_size(const dpsinter_description*) { return 8 * word + sizeof(double); }
constexpr std::size_t least_size(const dpsinter_atoms*) { return 7 * word; }
constexpr std::size_t least_size(const dpsinter_neighbors*) { return 6 * word; }
constexpr std::size_t least_size(const dpsinter_outputs*) { return 7 * word; }
constexpr std::size_t least_size(const dpsinter_overflow*) { return 9 * word; }
constexpr std::size_t least_size(const dpsinter_tuning*) { return 9 * word + sizeof(double); }
constexpr std::size_t least_size(const dpsinter_run*) { return 3 * word + 4 * sizeof(double); }

template <typename Struct>
std::size_t size_of_given(const Struct* given, std::string_view name) {
  static_assert(least_size(static_cast<Struct*>(nullptr)) <= sizeof(Struct));
  const std::size_t size = require(given, name)->size;
  if (size < least_size(given) || size % word != 0 || size > 4096) {
    fail("{}.size is {}; set it to the size of the struct", name, size);
  }
  return size;
}

// The caller's struct as this release lays it out. An older one lacks members, which become zero.
// A newer one must not set those that this release cannot honour.
template <typename Struct>
Struct read_struct(const Struct* given, std::string_view name) {
  const std::size_t size = size_of_given(given, name);
  Struct known{};
  std::memcpy(&known, given, std::min(size, sizeof known));
  const auto* bytes = reinterpret_cast<const char*>(given);
  if (std::any_of(bytes + std::min(size, sizeof known), bytes + size,
                  [](char byte) { return byte != 0; })) {
    fail("{} sets a member that dpsinter {} does not have", name, DPSINTER_VERSION);
  }
  return known;
}

template <typename Work>
void with_warnings(const dpsinter_options& options, Work work) {
  if (options.warn == nullptr) return work();
  std::vector<std::string> warnings;
  {
    WarningCapture capture;
    work();
    warnings = std::move(capture.warnings);
  }
  for (const std::string& warning : warnings) options.warn(warning.c_str(), options.warn_data);
}

tune::Ranks ranks_of(const dpsinter_tuning& given) {
  if (given.ranks <= 1) return {};
  if (given.rank >= given.ranks) fail("tuning.rank is {}, of {} ranks", given.rank, given.ranks);
  require(given.sum, "tuning.sum");
  require(given.broadcast, "tuning.broadcast");
  return {
      given.rank, given.ranks,
      [given](std::span<double> values) { given.sum(values.data(), values.size(), given.data); },
      [given](std::span<std::byte> bytes) {
        given.broadcast(bytes.data(), bytes.size(), given.data);
      }};
}

tune::Settings settings_of(const dpsinter_tuning& given) {
  const auto inform = [given](const std::string& line) {
    if (given.inform == nullptr) return log_info("{}", line);
    given.inform(line.c_str(), given.data);
  };
  return {given.max_force_error, given.save != nullptr ? given.save : "",
          given.report != nullptr ? given.report : "", ranks_of(given), inform};
}

tune::Tuner& tuner_of(const dpsinter_model* model) {
  if (require(model, "model")->tuner == nullptr)
    fail("the model was loaded without options.tuning");
  return *model->tuner;
}

Cell cell_of(const double* vectors, const int* periodic) {
  Cell cell;
  for (int axis = 0; axis < 3; ++axis) {
    cell.periodic[axis] = periodic != nullptr ? periodic[axis] != 0 : vectors != nullptr;
    if (!cell.periodic[axis]) continue;
    std::copy_n(require(vectors, "an axis is periodic, but cell") + 3 * axis, 3,
                cell.vectors[axis].begin());
  }
  return cell;
}

void keep_part(std::string_view part, Model& model) {
  if (part == "short_range") {
    require_energy(model);
    model.long_range.reset();
    return;
  }
  if (part != "centres") fail("options.part is {}, expected short_range or centres", quote(part));
  if (model.long_range) model = with_names(*model.long_range->centres, model.type_map);
  require_values(model);
}

std::unique_ptr<dpsinter_model> load(const char* path, const dpsinter_options& given) {
  EngineOptions options = engine_options(given.engine != nullptr ? given.engine : "",
                                         given.precision != nullptr ? given.precision : "");
  options.threads =
      given.threads != 0 ? given.threads : default_thread_count(given.fallback_threads);
  if (given.rank_on_node != nullptr) options.rank_on_node = *given.rank_on_node;
  auto model = std::make_unique<dpsinter_model>();
  model->options = {.warn = given.warn, .warn_data = given.warn_data};
  const std::string found = given.contents != nullptr ? path : find_model(path).string();
  const std::string_view branch = given.head != nullptr ? given.head : "";
  const std::string_view contents(static_cast<const char*>(given.contents),
                                  given.contents != nullptr ? given.contents_size : 0);
  if (contents.starts_with("\x89HDF")) fail("{}: a .dp model cannot be loaded from memory", path);
  ModelFile file =
      given.contents != nullptr ? parse_model(contents, found, branch) : open_model(found, branch);
  model->long_range = file.model.long_range;
  // A tuner refuses a long-range model, and must not take one half for the whole.
  if (given.part != nullptr && given.tuning == nullptr)
    with_context(path, [&] { keep_part(given.part, file.model); });
  if (model->long_range) model->long_range->centres.reset();
  if (given.original != 0) file = {without_guards(file.model)};
  if (given.tuning != nullptr) {
    auto tuner = std::make_unique<tune::Tuner>(file, found, options,
                                               settings_of(read_struct(given.tuning, "tuning")));
    model->tuner = tuner.get();
    model->evaluator = std::move(tuner);
  } else {
    const auto loaded = std::make_shared<const Model>(std::move(file.model));
    model->evaluator = with_context(path, [&] { return make_evaluator(loaded, options); });
  }
  model->sel = flat_sel(model->evaluator->model());
  const Head& head = model->evaluator->model().head();
  model->output = name_of(head.kind);
  for (const bool excluded : head.excluded) model->selected.push_back(excluded ? 0 : 1);
  model->info = model->evaluator->info();
  model->precision = name_of(model->info.precision);
  for (const std::string& name : model->evaluator->model().type_map) {
    model->type_map.push_back(name.c_str());
  }
  return model;
}

template <typename T>
void copy_in(const T* from, std::size_t count, std::string_view name, std::vector<T>& to) {
  if (count > 0) require(from, name);
  to.assign(from, from + count);
}

void set_atoms(const dpsinter_atoms& atoms, const Model& model, Frame& frame) {
  if (atoms.count > system_limits::atoms) {
    fail("{} atoms are past the limit of {}", atoms.count, system_limits::atoms);
  }
  copy_in(atoms.types, atoms.count, "atoms.types", frame.types);
  const bool by_default = atoms.fparam == nullptr && !model.fparam.required();
  copy_in(atoms.fparam, by_default ? 0 : model.fparam.size(), "the model needs atoms.fparam, which",
          frame.fparam);
  copy_in(atoms.aparam, model.aparam.size() * atoms.count, "the model needs atoms.aparam, which",
          frame.aparam);
  if (atoms.ghost_count > atoms.count)
    fail("atoms.ghost_count is {}, of {} atoms", atoms.ghost_count, atoms.count);
  frame.ghosts.assign(atoms.ghost_count > 0 ? atoms.count - atoms.ghost_count : 0, false);
  frame.ghosts.resize(frame.ghosts.size() + atoms.ghost_count, true);
  frame.positions.resize(atoms.count);
  if (atoms.count == 0) return;
  std::memcpy(frame.positions.data(), require(atoms.positions, "atoms.positions"),
              atoms.count * sizeof(Vec3));
}

// `search` is null for the evaluator's own.
void compute(dpsinter_model& model, const dpsinter_atoms& atoms, NeighborSearch* search,
             const dpsinter_outputs& outputs) {
  Evaluator& evaluator = *model.evaluator;
  Result& result = model.result;
  set_atoms(atoms, evaluator.model(), model.frame);
  if (outputs.overflowed_atoms != nullptr) evaluator.silence_overflow_warning();
  const std::size_t weights =
      atoms.value_weights != nullptr ? atoms.count * evaluator.model().head().width : 0;
  const Request request{.atomic_virial = outputs.atomic_virial != nullptr,
                        .values = outputs.values != nullptr || outputs.atomic_values != nullptr ||
                                  atoms.value_weights != nullptr,
                        .value_weights = {atoms.value_weights, weights}};
  if (request.values && atoms.value_weights == nullptr &&
      (outputs.energy != nullptr || outputs.forces != nullptr || outputs.virial != nullptr)) {
    require_values(evaluator.model());
    fail("the model gives {}, so an energy, forces or a virial need atoms.value_weights",
         describe_output(evaluator.model().head()));
  }
  try {
    with_warnings(model.options, [&] {
      if (search == nullptr) return evaluator.compute(model.frame, result, request);
      evaluator.compute(model.frame, *search, result, request);
    });
  } catch (const AtomError& error) {
    if (atoms.ids == nullptr) throw;
    std::vector<std::int64_t> ids(error.atoms.size());
    std::ranges::transform(error.atoms, ids.begin(), [&](std::size_t i) { return atoms.ids[i]; });
    throw Error(AtomError::sentence(ids, error.predicate));
  }
  const auto copy_out = [](std::span<const double> from, double* to) {
    if (to != nullptr) std::ranges::copy(from, to);
  };
  copy_out({&result.energy, 1}, outputs.energy);
  copy_out(result.forces, outputs.forces);
  copy_out(result.virial, outputs.virial);
  copy_out(result.atomic_energy, outputs.atomic_energy);
  copy_out(result.atomic_virial, outputs.atomic_virial);
  copy_out(result.values, outputs.values);
  copy_out(result.atomic_values, outputs.atomic_values);
  if (outputs.overflowed_atoms != nullptr) *outputs.overflowed_atoms = result.overflowed_atoms;
  if (outputs.guard_weights != nullptr) std::fill_n(outputs.guard_weights, atoms.count, 0);
  copy_out(result.guard_weights, outputs.guard_weights);
  if (outputs.atoms_on_original != nullptr) *outputs.atoms_on_original = result.atoms_on_original;
}

}  // namespace
}  // namespace dpsinter

using namespace dpsinter;

const char* dpsinter_version(void) { return DPSINTER_VERSION; }

const char* dpsinter_message(void) { return last_message.c_str(); }

dpsinter_status dpsinter_load(const char* path, const dpsinter_options* options,
                              dpsinter_model** model) {
  return guarded([&] {
    *require(model, "model") = nullptr;
    const auto given = options != nullptr ? read_struct(options, "options") : dpsinter_options{};
    std::unique_ptr<dpsinter_model> loaded;
    with_warnings(given, [&] { loaded = load(require(path, "path"), given); });
    *model = loaded.release();
  });
}

void dpsinter_free(dpsinter_model* model) {
  if (model == nullptr) return;
  // A host may free a model as it exits, when its own callback and our logger are both gone.
  WarningCapture capture;
  const bool prints = model->options.warn == nullptr;
  delete model;
  if (!prints) return;
  for (const std::string& warning : capture.warnings)
    std::fprintf(stderr, "dpsinter: warning: %s\n", warning.c_str());
}

dpsinter_status dpsinter_describe(const dpsinter_model* model, dpsinter_description* description) {
  return guarded([&] {
    const Model& data = require(model, "model")->evaluator->model();
    const std::optional<LongRange>& long_range = model->long_range;
    const dpsinter_description known = {
        .size = std::min(size_of_given(description, "description"), sizeof known),
        .rcut = data.rcut(),
        .types = data.ntypes,
        .type_map = model->type_map.empty() ? nullptr : model->type_map.data(),
        .dim_fparam = data.fparam.size(),
        .dim_aparam = data.aparam.size(),
        .engine = model->info.engine.c_str(),
        .precision = model->precision.c_str(),
        .threads = static_cast<std::size_t>(model->info.threads),
        .device = model->info.device.c_str(),
        .default_fparam = data.fparam.defaults.empty() ? nullptr : data.fparam.defaults.data(),
        .guarded = model->tuner == nullptr && only_watches(data) ? 2U
                   : data.guard || model->tuner != nullptr       ? 1U
                                                                 : 0U,
        .output = model->output.c_str(),
        .width = data.head().width,
        .selected = model->selected.data(),
        .ewald_beta = long_range ? long_range->beta : 0,
        .atom_charges = long_range ? long_range->atom_charges.data() : nullptr,
        .centre_charges = long_range ? long_range->centre_charges.data() : nullptr};
    std::memcpy(description, &known, known.size);
  });
}

dpsinter_status dpsinter_compute(dpsinter_model* model, const dpsinter_atoms* atoms,
                                 const double* cell, const int* periodic,
                                 const dpsinter_outputs* outputs) {
  return guarded([&] {
    require(model, "model")->frame.cell = cell_of(cell, periodic);
    compute(*model, read_struct(atoms, "atoms"), nullptr, read_struct(outputs, "outputs"));
  });
}

dpsinter_status dpsinter_compute_listed(dpsinter_model* model, const dpsinter_atoms* atoms,
                                        const dpsinter_neighbors* neighbors,
                                        const dpsinter_outputs* outputs) {
  return guarded([&] {
    require(model, "model")->frame.cell = {};
    const dpsinter_neighbors list = read_struct(neighbors, "neighbors");
    if (list.centre_count > 0) {
      require(list.centres, "neighbors.centres");
      require(list.counts, "neighbors.counts");
      require(list.lists, "neighbors.lists");
    }
    if (list.mask > std::numeric_limits<std::uint32_t>::max()) {
      fail("neighbors.mask is {:#x}, which has more bits than an entry", list.mask);
    }
    model->list.use({.centres = {list.centres, list.centre_count},
                     .counts = list.counts,
                     .neighbors = list.lists,
                     .mask = list.mask != 0 ? static_cast<int>(list.mask) : ~0,
                     .revision = list.revision});
    compute(*model, read_struct(atoms, "atoms"), &model->list, read_struct(outputs, "outputs"));
  });
}

dpsinter_status dpsinter_tune(dpsinter_model* model, const dpsinter_atoms* atoms,
                              const double* cell, const int* periodic, int64_t step) {
  return guarded([&] {
    tune::Tuner& tuner = tuner_of(model);
    Frame own{.cell = cell_of(cell, periodic)};
    set_atoms(read_struct(atoms, "atoms"), tuner.model(), own);
    with_warnings(model->options, [&] { tuner.advance(own, step); });
  });
}

dpsinter_status dpsinter_describe_run(const dpsinter_model* model, dpsinter_run* run) {
  return guarded([&] {
    const tune::Tally& tally = tuner_of(model).tally();
    const dpsinter_run known = {.size = std::min(size_of_given(run, "run"), sizeof known),
                                .force_error = tally.force_error(),
                                .largest_force_error = tally.largest_error(),
                                .share_on_original = tally.steps().share_on_original(),
                                .gain = tally.steps().gain(),
                                .checks = tally.checks(),
                                .switches = tally.switches()};
    std::memcpy(run, &known, known.size);
  });
}

dpsinter_status dpsinter_end_run(dpsinter_model* model) {
  return guarded([&] {
    tune::Tuner& tuner = tuner_of(model);
    with_warnings(model->options, [&] { tuner.end_run(); });
  });
}

dpsinter_status dpsinter_take_overflow(dpsinter_model* model, dpsinter_overflow* overflow) {
  return guarded([&] {
    const std::size_t size = std::min(size_of_given(overflow, "overflow"), sizeof *overflow);
    Evaluator& evaluator = *require(model, "model")->evaluator;
    const Overflow& tally = model->overflow = evaluator.take_overflow();
    model->overflow_summary =
        tally.overflowed_atoms > 0 ? describe_overflow(tally, evaluator.model()) : "";
    const dpsinter_overflow known = {.size = size,
                                     .frames = tally.frames,
                                     .overflowed_frames = tally.overflowed_frames,
                                     .atoms = tally.atoms,
                                     .overflowed_atoms = tally.overflowed_atoms,
                                     .sel_count = model->sel.size(),
                                     .sel = model->sel.data(),
                                     .needed_sel = tally.needed_sel.data(),
                                     .summary = model->overflow_summary.c_str()};
    std::memcpy(overflow, &known, size);
  });
}
