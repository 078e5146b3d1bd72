#include "compress/channels.h"

#include <algorithm>

namespace dpsinter {
namespace {

using linear::index;
using linear::Matrix;

constexpr double largest_weight = 16384;

// `encoders` has one matrix for each type of centre, or one for all.
void project(Block& block, const std::vector<Matrix>& encoders, std::size_t axes) {
  const auto channels = static_cast<std::size_t>(encoders[0].cols());
  Array projection{{block.ntypes, block.embedded(), channels}, {}};
  Array background{{block.ntypes, channels}, {}};
  const auto append = [](Array& array, const Matrix& matrix) {
    array.values.insert(array.values.end(), matrix.data(), matrix.data() + matrix.size());
  };
  for (std::size_t type = 0; type < block.ntypes; ++type) {
    const Matrix& encode = encoders[type % encoders.size()];
    const auto encoded = [&](const Array& array) {
      return linear::product(linear::to_matrix(take(array, linear::Indices{type})), encode);
    };
    append(projection, block.projection.empty() ? encode : encoded(block.projection));
    if (!block.background.empty()) append(background, encoded(block.background));
  }
  block.projection = std::move(projection);
  if (!block.background.empty()) block.background = std::move(background);
  block.channels = channels;
  set_axes(block.family, axes);
  for (TypePair& pair : block.pairs) pair.table.reset();
}

// `rows` are the block's, in the first layer.
Matrix rebased_rows(const Matrix& rows, const Matrix& decode, std::size_t old_axes,
                    std::size_t new_axes) {
  if (old_axes == 0) return linear::product(decode, rows);
  const Eigen::Index channels = decode.rows();
  const Eigen::Index width = rows.cols();
  const Eigen::Index old = index(old_axes);
  const Eigen::Index axes = index(new_axes);
  const Matrix half =
      linear::product(decode, Eigen::Map<const Matrix>(rows.data(), decode.cols(), old * width));
  Matrix out = Matrix::Zero(channels * axes, width);
  for (Eigen::Index p = 0; p < channels; ++p) {
    const Matrix by_second = linear::product(
        decode.leftCols(old), Eigen::Map<const Matrix>(half.row(p).data(), old, width));
    for (Eigen::Index q = 0; q < channels; ++q) {
      if (std::min(p, q) < axes)
        out.row(std::max(p, q) * axes + std::min(p, q)) += by_second.row(q);
    }
  }
  return out;
}

}  // namespace

BlockInputs::BlockInputs(const Model& model, std::size_t block)
    : channels(model.blocks[block].channels), axes(axes_of(model.blocks[block].family)) {
  for (std::size_t b = 0; b < block; ++b) first += model.blocks[b].outputs();
}

bool can_reduce(const Model& model, std::size_t block) {
  for (const Network& net : model.energy().nets) {
    if (net.layers[0].residual) return false;
  }
  return reduction_of(model.blocks[block].family) != Reduction::none;
}

void rebase(Model& model, std::size_t block, const std::vector<linear::Basis>& bases,
            std::size_t axes) {
  if (bases.size() > 1) model.energy().separate_nets();
  const BlockInputs inputs(model, block);
  std::vector<Matrix> own;
  double largest = 0;
  for (std::size_t net = 0; net < model.energy().nets.size(); ++net) {
    const Matrix old = linear::to_matrix(model.energy().nets[net].layers[0].entry());
    own.push_back(
        rebased_rows(old.middleRows(index(inputs.first), index(inputs.end() - inputs.first)),
                     bases[net % bases.size()].decode, inputs.axes, axes));
    largest = std::max(largest, own.back().cwiseAbs().maxCoeff());
  }
  // The channels grow by a power of two, which rounds nothing, until the weights fit float16.
  const int degree = inputs.axes > 0 ? 2 : 1;
  int doublings = 0;
  while (doublings < 32 && std::ldexp(largest, -degree * doublings) > largest_weight) ++doublings;

  for (std::size_t net = 0; net < model.energy().nets.size(); ++net) {
    Array& entry = model.energy().nets[net].layers[0].entry();
    const Matrix old = linear::to_matrix(entry);
    const Eigen::Index before = index(inputs.first);
    const Eigen::Index after = old.rows() - index(inputs.end());
    Matrix all(before + own[net].rows() + after, old.cols());
    all.topRows(before) = old.topRows(before);
    all.middleRows(before, own[net].rows()) = own[net] * std::ldexp(1.0, -degree * doublings);
    all.bottomRows(after) = old.bottomRows(after);
    entry = linear::to_array(all, entry.dtype);
  }
  std::vector<Matrix> encoders;
  encoders.reserve(bases.size());
  for (const linear::Basis& basis : bases)
    encoders.emplace_back(basis.encode * std::ldexp(1.0, doublings));
  project(model.blocks[block], encoders, axes);
}

void keep_channels(Model& model, std::size_t block, const linear::Indices& kept, std::size_t axes) {
  const BlockInputs inputs(model, block);
  linear::Indices rows = linear::first(inputs.first);
  for (const std::size_t channel : kept) {
    if (axes == 0) rows.push_back(inputs.row(channel, 0));
    for (std::size_t a = 0; a < axes; ++a) rows.push_back(inputs.row(channel, kept[a]));
  }
  for (std::size_t row = inputs.end(); row < model.input_size(); ++row) rows.push_back(row);
  for (Network& net : model.energy().nets) {
    Array& entry = net.layers[0].entry();
    entry = take(entry, rows);
  }
  const Matrix identity = Matrix::Identity(index(inputs.channels), index(inputs.channels));
  project(model.blocks[block], {identity(Eigen::all, kept)}, axes);
}

std::vector<std::array<std::size_t, 2>> twin_rows(const Model& model) {
  std::vector<std::array<std::size_t, 2>> twins;
  for (std::size_t block = 0; block < model.blocks.size(); ++block) {
    const BlockInputs inputs(model, block);
    for (std::size_t a = 0; a < inputs.axes; ++a) {
      for (std::size_t m = 0; m < a; ++m) twins.push_back({inputs.row(m, a), inputs.row(a, m)});
    }
  }
  return twins;
}

void merge_twins(Array& entry, const std::vector<std::array<std::size_t, 2>>& twins) {
  const std::size_t width = entry.shape[1];
  for (const auto& [row, twin] : twins) {
    for (std::size_t i = 0; i < width; ++i)
      entry.values[twin * width + i] += std::exchange(entry.values[row * width + i], 0);
  }
}

}  // namespace dpsinter
