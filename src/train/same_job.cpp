#include "train/same_job.h"

#include <zlib.h>

#include <algorithm>

#include "core/error.h"
#include "core/file.h"
#include "formats/model_paths.h"
#include "model/validate.h"
#include "train/summary.h"

namespace dpsinter::train {
namespace {

class Checksum {
 public:
  template <typename Values>
  Checksum& add(const Values& values) {
    const auto bytes = std::as_bytes(std::span(values));
    // zlib would take the null pointer of an empty array as a request to start again.
    if (!bytes.empty())
      crc_ = crc32_z(crc_, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
    return *this;
  }

  void add_frames(const DataSet& data) {
    for (const DataSystem& system : data.systems) {
      for (const std::string& name : system.type_map()) add(name);
      add(system.pass());
      system.for_each_piece([&](const Piece& piece) {
        for (std::size_t i = 0; i < piece.system.frames.size(); ++i) add_frame(piece, i);
      });
    }
  }

  std::string text() const { return fmt::format("crc32:{:08x}", crc_); }

 private:
  void add_frame(const Piece& piece, std::size_t index) {
    const Frame& frame = piece.system.frames[index];
    const Labels& labels = frame.labels;
    add(frame.cell.vectors).add(frame.positions).add(frame.types);
    add(frame.fparam).add(frame.aparam).add(std::array{labels.energy.value_or(0)});
    add(labels.forces).add(labels.virial).add(labels.atomic_energy);
    add(labels.values).add(labels.atomic_values);
    if (piece.arrays.empty()) return;
    const LossArrays& arrays = piece.arrays[index];
    add(arrays.energy_factors)
        .add(arrays.motions)
        .add(arrays.force_weights)
        .add(arrays.value_factors);
  }

  uLong crc_ = 0;
};

[[noreturn]] void refuse_other_job(std::string_view difference) {
  fail(
      "{}, but ranks train one model together. Give them all the same job, or add --no-mpi to "
      "have each process train a model of its own",
      difference);
}

}  // namespace

std::string model_checksum(const std::string& name) {
  return Checksum().add(read_file(find_model(name), model_limits::file_bytes)).text();
}

std::string data_checksum(const Data& data) {
  Checksum sum;
  sum.add_frames(data.training);
  if (data.validation) sum.add_frames(*data.validation);
  return sum.text();
}

void require_same_job(const Job& job, const std::string& data, Communicator& ranks) {
  std::string start = std::to_string(static_cast<int>(job.start.way));
  std::string folder;
  ranks.together([&] {
    if (!job.start.file.empty()) start += model_checksum(job.start.file);
    folder = std::filesystem::current_path().string();
  });
  const auto require_same = [&](std::string_view part, const std::string& own) {
    std::string first = own;
    ranks.broadcast(first, 0);
    ranks.together([&] {
      if (own != first)
        refuse_other_job(fmt::format("{}: its {} not that of rank 0", job.settings.file, part));
    });
  };
  require_same("input is", job.settings.resolved);
  require_same("model to start from is", start);
  require_same("recipe is", job.recipe);
  require_same("data is", data);

  // Each node may have its own copy of the folder, under a name of its own.
  const std::vector<std::string> nodes = ranks.gather(node_name());
  const std::vector<std::string> folders = ranks.gather(folder);
  const auto first_here = std::ranges::find(nodes, nodes[ranks.rank()]) - nodes.begin();
  ranks.together([&] {
    if (folder != folders[first_here])
      refuse_other_job(fmt::format("it was started in {}, and rank {} in {}", folder, first_here,
                                   folders[first_here]));
  });
}

}  // namespace dpsinter::train
