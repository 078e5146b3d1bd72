#include "formats/model_file.h"

#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "formats/dpmodel/files.h"
#include "formats/dps/branch_file.h"
#include "formats/dps/dps.h"
#include "formats/refusal.h"
#include "formats/tensorflow/checkpoint.h"
#include "formats/tensorflow/read_graph.h"
#include "formats/torch/read_torch.h"
#include "model/validate.h"

namespace dpsinter {
namespace {

[[noreturn]] void refuse(std::string_view bytes) {
  if (bytes.empty()) fail("the file is empty");
  if (bytes.starts_with("version https://git-lfs")) {
    fail("this is a Git LFS pointer, not the model; get the model with \"git lfs pull\"");
  }
  std::string_view what = "this is not a model file";
  if (bytes.starts_with("\x1f\x8b")) what = "this is a gzip archive, to be unpacked first";
  fail("{} (supported: .pb, .pbtxt, TensorFlow checkpoints, .pth, .pt, .dp, .yaml and .dps)", what);
}

// Both formats start with a version and the name of their producer.
void refuse_exported(std::string_view bytes) {
  const bool onnx = bytes.starts_with(
      "\x08\x08\x12\x08"
      "dpsinter");
  if (!onnx && !bytes.starts_with("\x0a\x03"
                                  "1.1\x12\x09MindSpore"))
    return;
  fail(
      "this model has already been transferred or exported to {}; start from the original, or run "
      "it with dpsinter.runtime.load in Python",
      onnx ? "ONNX" : "MindIR");
}

ModelFile open_checkpoint(std::filesystem::path path, std::string_view index) {
  const std::string meta = read_file(path.replace_extension(".meta"), model_limits::file_bytes);
  const std::string data =
      read_file(path.replace_extension(checkpoint_data_suffix), model_limits::file_bytes);
  return {read_checkpoint(index, meta, data), "tensorflow checkpoint",
          index.size() + meta.size() + data.size()};
}

ModelFile open_dps(std::string_view bytes, std::string_view head) {
  const dps::BranchFile all = dps::split_branches(bytes);
  ModelFile file{.bytes = bytes.size(), .branches = all.branches};
  if (!all.branches.empty()) bytes = all.checkpoints[choose_branch(all.branches, head)];
  TrainingRecord record;
  file.model = read_dps(bytes, &record, &file.samples);
  file.format = record.state.empty() ? "dps" : dps_checkpoint_format;
  return file;
}

ModelFile parse_head_or_only_model(std::string_view bytes, const std::filesystem::path& path,
                                   std::string_view head) {
  const auto parse = [&]() -> ModelFile {
    if (looks_like_dps(bytes)) return open_dps(bytes, head);
    refuse_exported(bytes);
    if (looks_like_torch(bytes)) {
      ModelFile file{.format = "pytorch", .bytes = bytes.size()};
      file.model = read_torch(bytes, head, &file.branches);
      return file;
    }
    if (looks_like_checkpoint_index(bytes) || path.extension() == ".index")
      return open_checkpoint(path, bytes);
    if (looks_like_graph(bytes)) return {read_graph(bytes), "tensorflow", bytes.size()};
    if (looks_like_yaml_model(bytes)) return {read_yaml_model(bytes), "yaml", bytes.size()};
    refuse(bytes);
  };
  ModelFile file;
  try {
    file = bytes.starts_with("\x89HDF")
               ? ModelFile{read_dp(path.string(), bytes.size()), "dp", bytes.size()}
               : with_context(path.string(), parse);
  } catch (const Unsupported& refusal) {
    throw formats::with_distil_command(refusal, path.string(), head);
  }
  for (const std::string& caveat : file.model.caveats) log_warning("{}: {}", path.string(), caveat);
  const std::optional<Guard>& guard = file.model.guard;
  if (is_reduced(guard ? *guard->original : file.model) && file.format != dps_checkpoint_format) {
    log_warning(
        "{}: {} reduced and has no guard, so it is right only in conditions like those of its "
        "frames; compress --max-force-error makes a guarded model of the unreduced one",
        path.string(), guard ? "the model behind its guard is itself" : "it is");
  }
  return file;
}

}  // namespace

ModelFile parse_model(std::string_view bytes, const std::filesystem::path& path,
                      std::string_view head) {
  ModelFile file = parse_head_or_only_model(bytes, path, head);
  // DeePMD-kit gives the one head of an ordinary checkpoint this name.
  if (file.branches.empty() && !head.empty() && head != "Default")
    fail("{}: it is no multi-task checkpoint, so it has no head {}", path.string(), quote(head));
  return file;
}

ModelFile open_model(const std::filesystem::path& path, std::string_view head) {
  return parse_model(read_file(path, model_limits::file_bytes), path, head);
}

ModelFile open_head_or_only_model(const std::filesystem::path& path, std::string_view head) {
  return parse_head_or_only_model(read_file(path, model_limits::file_bytes), path, head);
}

}  // namespace dpsinter
