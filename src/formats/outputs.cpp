#include "formats/outputs.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "core/text.h"
#include "formats/dpmodel/files.h"
#include "formats/dps/dps.h"
#include "formats/json.h"
#include "formats/model_paths.h"
#include "formats/tensorflow/read_graph.h"
#include "formats/torch/read_torch.h"
#include "systems/io/fields.h"
#include "systems/io/npy.h"
#include "systems/io/structure_file.h"

namespace dpsinter {
namespace {

namespace fs = std::filesystem;

bool any_suffix_accepted = false;

// A kind of file: its name in messages, and the suffix that promises it.
struct FileKind {
  std::string_view name;
  std::string_view suffix;

  bool operator==(const FileKind&) const = default;
};

namespace kinds {

constexpr FileKind dps = {"a .dps model", ".dps"};
constexpr FileKind hdf5 = {"an HDF5 file", ".dp"};
constexpr FileKind graph = {"a TensorFlow graph", ".pb"};
constexpr FileKind onnx = {"an ONNX graph", ".onnx"};
constexpr FileKind mindir = {"a MindIR graph", ".mindir"};
constexpr FileKind array = {"a NumPy array", ".npy"};
constexpr FileKind training_input = {"a training input in JSON", ".json"};
constexpr FileKind report = {"an HTML page", ".html"};
constexpr FileKind log = {"a log", ".log"};
constexpr FileKind table = {"a table of numbers", ""};
constexpr FileKind checkpoint = {"a checkpoint", ""};
constexpr FileKind other_model = {"a model of another format", ""};
constexpr FileKind frames = {"a file of frames", ""};
constexpr FileKind other_json = {"a JSON file that is no training input", ""};
constexpr FileKind other_table = {"a table with other columns", ""};
constexpr FileKind other_text = {"a text file of another kind", ""};
constexpr FileKind other_bytes = {"a binary file of another kind", ""};

// In the order of Output.
constexpr std::array of_outputs = {dps,   hdf5,           graph,  onnx, mindir,
                                   array, training_input, report, log};

}  // namespace kinds

// Suffixes such as .out, .txt and .dat promise no format, so any output may have them.
constexpr std::string_view format_suffixes =
    ".dps .dp .pb .pbtxt .pth .pt .pte .pt2 .pd .savedmodel .hlo .jax .index .meta "
    ".data-00000-of-00001 .onnx .mindir .npy .npz .raw .h5 .hdf5 .lmdb .xyz .extxyz .lmp .dump "
    ".lammpstrj .vasp .poscar .cif .pdb .traj .json .yaml .yml .toml .xml .html .csv .xlsx .md "
    ".pdf .png .svg .gz .zip .tar .py .sh";

// Other JSON files are not parsed to learn whether they are a training input.
constexpr std::size_t largest_training_input = std::size_t{64} << 20;

std::string suffix_of(const fs::path& path) {
  const std::string suffix = lower_case(path.extension().string());
  return suffix == ".htm" ? ".html" : suffix;
}

template <typename Work>
bool succeeds(Work work) {
  try {
    work();
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }
}

// A table has only comments and rows of numbers. The last line of `start` may be cut short.
bool starts_as_table(std::string_view start) {
  LineReader lines(start.substr(0, start.rfind('\n')));
  while (const auto line = lines.next()) {
    const auto is_number = [](std::string_view word) { return to_double(word).has_value(); };
    if (!line->starts_with('#') && !std::ranges::all_of(split_words(*line), is_number))
      return false;
  }
  return true;
}

FileKind kind_of_json(const fs::path& path) {
  formats::Json json;
  const bool parses = succeeds([&] {
    const std::string text = read_file(path, largest_training_input);
    json = formats::with_json_errors("it", [&] { return formats::parse_json(text); });
  });
  if (!parses) return kinds::other_text;
  return json.contains("model") && json.contains("training") ? kinds::training_input
                                                             : kinds::other_json;
}

FileKind kind_of_text(const fs::path& path, std::string_view start, std::string_view column) {
  const std::string_view text = trim(without_byte_order_mark(start));
  if (lower_case(text.substr(0, 14)) == "<!doctype html") return kinds::report;
  if (text.starts_with('{') || text.starts_with('[')) return kind_of_json(path);
  if (starts_as_table(start)) {
    const bool has_column = !column.empty() && text.find(column) != std::string_view::npos;
    return has_column ? kinds::table : kinds::other_table;
  }
  return succeeds([&] { parser_for(start); }) ? kinds::frames : kinds::other_text;
}

FileKind kind_of_file(const fs::path& path, std::string_view column) {
  const std::string start = read_file_start(path, format_probe_bytes);
  if (looks_like_dps(start))
    return looks_like_dps_checkpoint(start) ? kinds::checkpoint : kinds::dps;
  if (start.starts_with("\x89HDF")) return kinds::hdf5;
  if (start.starts_with(npy_magic)) return kinds::array;
  if (looks_like_graph(start)) return kinds::graph;
  if (looks_like_torch(start) || looks_like_yaml_model(start)) return kinds::other_model;
  if (start.find('\0') != std::string::npos) return kinds::other_bytes;
  return kind_of_text(path, start, column);
}

void require_suffix(const fs::path& path, const FileKind& kind) {
  const std::string suffix = suffix_of(path);
  if (suffix == kind.suffix || std::ranges::count(split_words(format_suffixes), suffix) == 0)
    return;
  if (any_suffix_accepted) {
    log_warning("{}: despite its name this will be {}{}", path.string(), kind.name,
                kind == kinds::dps ? ", which DeePMD-kit cannot open" : "");
    return;
  }
  fail("{}: the suffix {} names another format, and the output is {}; give a name that ends in {}",
       path.string(), suffix, kind.name, kind.suffix.empty() ? ".out" : kind.suffix);
}

void require_own_kind(const fs::path& path, const FileKind& kind, std::string_view column) {
  std::error_code unknown;
  if (!fs::is_regular_file(path, unknown) || fs::file_size(path, unknown) == 0) return;
  const FileKind found = with_context(path.string(), [&] { return kind_of_file(path, column); });
  if (found == kind) return;
  // A log is free text, and holds the results of --json.
  if (kind == kinds::log && (found == kinds::other_text || found == kinds::other_json)) return;
  // Where the content says nothing, the name says what the file is. It may be a link's name.
  const bool is_unknown = found == kinds::other_text || found == kinds::other_bytes;
  if (is_unknown && kind != kinds::log && !kind.suffix.empty() &&
      suffix_of(fs::canonical(path, unknown)) == kind.suffix)
    return;
  fail("{}: the output is {}, and would {} {}; move that, or choose another output", path.string(),
       kind.name, kind == kinds::log ? "be added to" : "replace", found.name);
}

// The arrays of a DeePMD system are data, whatever else they are.
void require_outside_system(const fs::path& path) {
  std::error_code unknown;
  const fs::path set = fs::weakly_canonical(fs::absolute(path), unknown).parent_path();
  if (set.filename().string().starts_with("set.") &&
      fs::exists(set.parent_path() / "type.raw", unknown))
    fail("{}: the output would be among the arrays of a system; choose another folder",
         path.string());
}

}  // namespace

void require_output(const fs::path& path, Output kind) {
  const FileKind& wanted = kinds::of_outputs.at(static_cast<std::size_t>(kind));
  if (kind == Output::array) require_outside_system(path);
  require_own_kind(path, wanted, "");
  require_suffix(path, wanted);
}

void require_table_output(const fs::path& path, std::string_view column) {
  require_own_kind(path, kinds::table, column);
  require_suffix(path, kinds::table);
}

fs::path dps_output(const std::string& name) {
  fs::path path = name;
  std::error_code unknown;
  if (!path.has_filename() || fs::is_directory(path, unknown)) {
    fail("{}: the output must be a file, not a folder", name);
  }
  if (is_dps_checkpoint(path) || is_dps_checkpoint(name + ".dps"))
    fail("{}: a checkpoint has that name; choose another output", name);
  if (export_format(path) != ExportFormat::dps)
    fail("{}: this command writes .dps; make a graph of that with \"dpsinter export\"", name);
  if (!path.has_extension() && !fs::is_other(path, unknown)) path += ".dps";
  require_output(path, Output::dps);
  return path;
}

void accept_any_suffix() { any_suffix_accepted = true; }

std::string header_text(std::string_view text) {
  std::string line;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    line += byte < 0x20 || byte == 0x7f ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return line;
}

}  // namespace dpsinter
