#include "formats/dps/branch_file.h"

#include "formats/dps/dps.h"
#include "formats/dps/safetensors.h"
#include "formats/json.h"

namespace dpsinter::dps {
namespace {

std::string tensor_of_branch(std::size_t index) { return fmt::format("head.{}", index); }

}  // namespace

std::string join_branches(const std::vector<Branch>& branches,
                          const std::vector<std::string>& checkpoints) {
  Safetensors file;
  formats::Json list;
  for (std::size_t i = 0; i < branches.size(); ++i) {
    list.push_back({{"name", branches[i].name}, {"aliases", branches[i].aliases}});
    file.tensors[tensor_of_branch(i)] = {DType::int8, {checkpoints[i].size()}, checkpoints[i]};
  }
  file.metadata = {{"format", std::string(checkpoint_format)},
                   {"version", "2"},
                   {"heads", formats::to_text(list)}};
  file.metadata["checksum"] = checksum(file);
  return serialize(file);
}

BranchFile split_branches(std::string_view bytes) {
  if (!looks_like_dps_checkpoint(bytes)) return {};
  return formats::with_json_errors("its header", [&] {
    Safetensors file = parse_safetensors(bytes);
    BranchFile found;
    if (!file.metadata.contains("heads") || file.metadata["version"] != "2") return found;
    if (file.metadata["checksum"] != checksum(file))
      fail("the file is corrupt: its checksum does not match its contents");
    const formats::Json list = formats::parse_json(file.metadata["heads"]);
    for (const formats::Json& item : formats::to_list(list)) {
      found.checkpoints.push_back(file.tensors[tensor_of_branch(found.branches.size())].bytes);
      found.branches.push_back({item.at("name"), item.at("aliases")});
    }
    return found;
  });
}

}  // namespace dpsinter::dps
