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

// Returns what turns the new vectors of all blocks back into the old, given that for one block.
Matrix decoder_of_all(const Model& model, std::size_t block, const Matrix& decode) {
  Eigen::Index first = 0;
  for (std::size_t b = 0; b < block; ++b) first += index(model.blocks[b].vector_channels());
  const Eigen::Index after = index(model.vector_channels()) - first - decode.cols();
  Matrix all = Matrix::Zero(first + decode.rows() + after, index(model.vector_channels()));
  all.topLeftCorner(first, first).setIdentity();
  all.block(first, first, decode.rows(), decode.cols()) = decode;
  all.bottomRightCorner(after, after).setIdentity();
  return all;
}

// Each row of `outputs` weights the old vectors, and each of the result weights the new ones.
Matrix rebased_outputs(const Head& head, const Matrix& outputs, const Matrix& decode) {
  if (head.kind == Head::Kind::dipole) return linear::product(outputs, decode.transpose());
  const Eigen::Index old = decode.cols();
  Matrix found(outputs.rows(), decode.rows() * decode.rows());
  for (Eigen::Index row = 0; row < outputs.rows(); ++row) {
    const Matrix half =
        head.full_matrix
            ? linear::product(decode, Eigen::Map<const Matrix>(outputs.row(row).data(), old, old))
            : Matrix(decode * outputs.row(row).asDiagonal());
    found.row(row) = linear::product(half, decode.transpose()).reshaped().transpose();
  }
  return found;
}

// A dipole and a polarisability also take the vectors of T, so their last layers change with its
// basis. `decoders` has one matrix for each net, or one for all.
void rebase_last_layers(Model& model, std::size_t block, const std::vector<Matrix>& decoders) {
  Head& head = model.head();
  if (!head.takes_vectors() || model.blocks[block].vector_channels() == 0) return;
  for (std::size_t net = 0; net < head.nets.size(); ++net) {
    const Matrix decode = decoder_of_all(model, block, decoders[net % decoders.size()]);
    Layer& last = head.nets[net].layers.back();
    last.weight = linear::to_array(rebased_outputs(head, linear::to_matrix(last.weight), decode),
                                   last.weight.dtype);
    const Matrix bias =
        Eigen::Map<const Matrix>(last.bias.values.data(), 1, index(last.bias.size()));
    last.bias = linear::to_array(rebased_outputs(head, bias, decode), last.bias.dtype);
    last.bias.shape = {last.bias.size()};
  }
  head.full_matrix = head.kind == Head::Kind::polar;
}

}  // namespace

BlockInputs::BlockInputs(const Model& model, std::size_t block)
    : channels(model.blocks[block].channels), axes(axes_of(model.blocks[block].family)) {
  for (std::size_t b = 0; b < block; ++b) first += model.blocks[b].outputs();
}

bool can_reduce(const Model& model, std::size_t block) {
  for (const Network& net : model.head().nets) {
    if (net.layers[0].residual) return false;
  }
  return reduction_of(model.blocks[block].family) != Reduction::none;
}

void rebase(Model& model, std::size_t block, const std::vector<linear::Basis>& bases,
            std::size_t axes) {
  if (bases.size() > 1) model.head().separate_nets();
  const BlockInputs inputs(model, block);
  std::vector<Matrix> own;
  double largest = 0;
  for (std::size_t net = 0; net < model.head().nets.size(); ++net) {
    const Matrix old = linear::to_matrix(model.head().nets[net].layers[0].entry());
    own.push_back(
        rebased_rows(old.middleRows(index(inputs.first), index(inputs.end() - inputs.first)),
                     bases[net % bases.size()].decode, inputs.axes, axes));
    largest = std::max(largest, own.back().cwiseAbs().maxCoeff());
  }
  // The channels grow by a power of two, which rounds nothing, until the weights fit float16.
  const int degree = inputs.axes > 0 ? 2 : 1;
  int doublings = 0;
  while (doublings < 32 && std::ldexp(largest, -degree * doublings) > largest_weight) ++doublings;

  for (std::size_t net = 0; net < model.head().nets.size(); ++net) {
    Array& entry = model.head().nets[net].layers[0].entry();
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
  std::vector<Matrix> decoders;
  for (const linear::Basis& basis : bases) {
    encoders.emplace_back(basis.encode * std::ldexp(1.0, doublings));
    decoders.emplace_back(basis.decode * std::ldexp(1.0, -doublings));
  }
  rebase_last_layers(model, block, decoders);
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
  for (Network& net : model.head().nets) {
    Array& entry = net.layers[0].entry();
    entry = take(entry, rows);
  }
  const Matrix identity = Matrix::Identity(index(inputs.channels), index(inputs.channels));
  rebase_last_layers(model, block, {identity(kept, Eigen::all)});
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
