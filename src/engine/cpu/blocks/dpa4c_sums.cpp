#include "engine/cpu/blocks/dpa4c_sums.h"

#include <numeric>
#include <utility>

#include "core/threads.h"
#include "engine/cpu/blocks/dpa4c_shape.h"
#include "tables/dpa4c_table.h"

namespace dpsinter::cpu {
namespace {

template <typename Vector>
void grow_to(Vector& buffer, std::size_t size) {
  if (buffer.size() < size) buffer.resize(size + size / 2);
}

}  // namespace

template <typename T>
Dpa4cTables<T>::Dpa4cTables(const Block& source, const Kernels<T>& chosen)
    : block(source), kernels(chosen), shape(make_shape<T>(source)) {}

template <typename T>
void Dpa4cTables<T>::forget() {
  profiles.clear();
  pairs_.clear();
}

template <typename T>
auto Dpa4cTables<T>::find(std::size_t centre, std::size_t neighbor) const -> const Pair* {
  return block.sees(centre, neighbor) ? &pairs_.at({centre, neighbor}) : nullptr;
}

template <typename T>
ShellSeries<T> Dpa4cTables<T>::series_of(const ChebyshevPiece& piece,
                                         const dpa4c::PairMixing& mixing) const {
  const std::size_t order = piece.order;
  const std::size_t channels = shape.channels;
  const std::size_t width = shape.widths[1];
  const std::size_t padded = round_up(order, column_group);
  const double scale = 2 / (piece.upper - piece.lower);
  ShellSeries<T> series{.middle = static_cast<T>((piece.lower + piece.upper) / 2),
                        .scale = static_cast<T>(scale),
                        .order = order,
                        .scalars = std::vector<T>(order * channels),
                        .transposed = std::vector<T>(channels * padded),
                        .angular = std::vector<T>(order * 2 * width)};
  const std::size_t stride = piece.coefficients.size() / order;
  for (std::size_t c = 0; c < channels; ++c) {
    // These are the slope's coefficients k and k + 1, which follow from the higher ones.
    std::array<double, 2> slopes{};
    for (std::size_t k = order; k-- > 0;) {
      const double value =
          mixing.mix(c, &piece.coefficients[k * stride]) + (k == 0 ? mixing.shift[c] : 0);
      series.scalars[k * channels + c] = series.transposed[c * padded + k] = static_cast<T>(value);
      if (c >= width) continue;
      series.angular[k * 2 * width + c] = static_cast<T>(value);
      series.angular[(k * 2 + 1) * width + c] =
          static_cast<T>(slopes[0] * scale / (k == 0 ? 2 : 1));
      slopes = {slopes[1] + 2 * static_cast<double>(k) * value, slopes[0]};
    }
  }
  return series;
}

template <typename T>
void Dpa4cTables<T>::prepare(std::span<const std::size_t> types, int threads) {
  if (profiles.empty())
    profiles = dpa4c_profiles(block, sizeof(T) == 4 ? DType::float32 : DType::float64);
  std::vector<std::pair<std::size_t, std::size_t>> lacking;
  for (const std::size_t centre : types) {
    for (const std::size_t neighbor : types) {
      if (!pairs_.contains({centre, neighbor})) lacking.emplace_back(centre, neighbor);
    }
  }
  std::vector<Pair> made(lacking.size());
  parallel_for(lacking.size(), threads, [&](std::size_t index) {
    Pair& pair = made[index];
    pair.mixing = dpa4c::pair_mixing(block, lacking[index].first, lacking[index].second);
    for (const ChebyshevPiece& piece : profiles)
      pair.series.push_back(series_of(piece, pair.mixing));
  });
  for (std::size_t i = 0; i < made.size(); ++i) pairs_[lacking[i]] = std::move(made[i]);
}

template <typename T>
std::size_t Dpa4cSums<T>::first_output() const {
  return tables_.shape.invariants.size() - tables_.block.channels;
}

template <typename T>
std::size_t Dpa4cSums<T>::first_weight() const {
  return tables_.shape.invariants.inputs - weights_.size();
}

template <typename T>
T* Dpa4cSums<T>::values_in(Buffer<T>& buffer, std::size_t tile) {
  const std::size_t size = tables_.shape.invariants.size() * lanes_;
  grow_to(buffer, (tile + 1) * size);
  return &buffer[tile * size];
}

template <typename T>
Shell<T> Dpa4cSums<T>::shell_at(const Place& place) {
  grow_to(scratch_, shell_scratch(tables_.shape, place.series->order) * lanes_);
  return {place.series, place.slots, &offsets_[place.first], &vectors_[place.first],
          &angular_[place.kept]};
}

// Each piece gets room for all the edges of any one centre, so that a single pass sorts them.
template <typename T>
template <typename Offset>
void Dpa4cSums<T>::sort_into_shells(const EdgeList<Offset>& edges, std::size_t tile,
                                    std::size_t neighbor) {
  const std::uint32_t* starts = &edges.starts[tile * lanes_];
  const std::size_t rows = rows_of(tile);
  const std::size_t pieces = tables_.profiles.size();
  const std::size_t lanes = lanes_;
  const auto step = static_cast<std::uint32_t>(3 * lanes);
  std::uint32_t* places = places_[neighbor].data();
  std::fill(places + starts[0], places + starts[rows], 0);
  for (std::size_t piece = 1; piece < pieces; ++piece) {
    const auto inner = static_cast<Offset>(std::pow(tables_.profiles[piece].lower, 2));
    for (std::size_t j = starts[0], end = starts[rows]; j < end; ++j) {
      const Offset square =
          edges.x[j] * edges.x[j] + edges.y[j] * edges.y[j] + edges.z[j] * edges.z[j];
      places[j] += square >= inner ? 1 : 0;
    }
  }
  std::size_t room = 0;
  for (std::size_t row = 0; row < rows; ++row)
    room = std::max<std::size_t>(room, step * (starts[row + 1] - starts[row]));
  const std::size_t first = std::exchange(offsets_used_, offsets_used_ + pieces * room);
  grow_to(offsets_, offsets_used_);
  next_.resize(lanes * pieces);
  T* offsets = offsets_.data();
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    std::uint32_t* next = &next_[lane * pieces];
    for (std::size_t piece = 0; piece < pieces; ++piece) next[piece] = first + piece * room + lane;
    if (lane >= rows) continue;
    for (std::size_t j = starts[lane], end = starts[lane + 1]; j < end; ++j) {
      const std::uint32_t place = next[places[j]];
      next[places[j]] = place + step;
      places[j] = place;
      offsets[place] = static_cast<T>(edges.x[j]);
      offsets[place + lanes] = static_cast<T>(edges.y[j]);
      offsets[place + 2 * lanes] = static_cast<T>(edges.z[j]);
    }
  }
  const T beyond = tables_.shape.rcut;
  for (std::size_t piece = 0; piece < pieces; ++piece) {
    const std::size_t start = first + piece * room;
    std::size_t end = start;
    for (std::size_t lane = 0; lane < rows; ++lane)
      end = std::max(end, next_[lane * pieces + piece] - lane);
    if (end == start) continue;
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      for (std::size_t place = next_[lane * pieces + piece]; place < end; place += step)
        offsets[place] = offsets[place + lanes] = offsets[place + 2 * lanes] = beyond;
    }
    const std::size_t slots = (end - start) / step;
    shells_.push_back({tile, neighbor, piece, &tables_.find(type_, neighbor)->series[piece], slots,
                       start, angular_used_});
    angular_used_ += slots * 2 * tables_.shape.widths[1] * lanes;
  }
}

template <typename T>
void Dpa4cSums<T>::describe(bool moving, Rows<T> out) {
  const LaneKernels<T>& kernels = tables_.kernels.by_lane;
  auto place = shells_.begin();
  for (std::size_t tile = 0; tile < tiles(); ++tile) {
    const Lanes<T> values{values_in(values_, tile), moving ? values_in(tangents_, tile) : nullptr};
    std::fill_n(values.value, lanes_, T{1});
    std::fill(values.value + lanes_, values.value + first_weight() * lanes_, T{0});
    for (std::size_t i = 0; i < weights_.size(); ++i)
      std::fill_n(values.value + (first_weight() + i) * lanes_, lanes_, weights_[i]);
    if (moving) std::fill_n(values.tangent, tables_.shape.invariants.inputs * lanes_, T{0});
    for (; place != shells_.end() && place->tile == tile; ++place) {
      const Shell<T> shell = shell_at(*place);
      kernels.add_shell(tables_.shape, shell, values, scratch_.data());
    }
    kernels.invariants(tables_.shape, values);
    kernels.lanes_to_rows((moving ? values.tangent : values.value) + first_output() * lanes_,
                          tables_.block.channels, rows_of(tile), out[tile * lanes_], out.stride);
  }
}

template <typename T>
template <typename Offset>
void Dpa4cSums<T>::forward(std::size_t type, const EdgeBatch<Offset>& edges, Rows<T> descriptor) {
  const Block& block = tables_.block;
  type_ = type;
  rows_ = edges.rows();
  weights_.clear();
  for (const Array* array : mixing_arrays(std::get<Dpa4c>(block.family)))
    weights_.insert(weights_.end(), array->values.begin(), array->values.end());
  const double* embedding = &block.types.values.values[type * block.types.width()];
  weights_.insert(weights_.end(), embedding, embedding + block.types.width());

  shells_.clear();
  offsets_used_ = angular_used_ = 0;
  places_.resize(block.ntypes);
  for (std::size_t tile = 0; tile < tiles(); ++tile) {
    for (const std::size_t neighbor : edges.types()) {
      if (!block.sees(type, neighbor)) continue;
      grow_to(places_[neighbor], edges.of_type(neighbor).size());
      sort_into_shells(edges.of_type(neighbor), tile, neighbor);
    }
  }
  grow_to(vectors_, offsets_used_);
  grow_to(angular_, angular_used_);
  describe(false, descriptor);
}

template <typename T>
void Dpa4cSums<T>::tangent(Rows<T> change) {
  describe(true, change);
}

template <typename T>
void Dpa4cSums<T>::seed(Buffer<T>& buffer, std::size_t tile, Rows<T> grad) {
  T* values = values_in(buffer, 0);
  T* outputs = std::fill_n(values, first_output() * lanes_, T{0});
  tables_.kernels.by_lane.rows_to_lanes(grad[tile * lanes_], grad.stride, rows_of(tile),
                                        tables_.block.channels, outputs);
}

template <typename T>
void Dpa4cSums<T>::backward(Rows<T> grad_descriptor) {
  const LaneKernels<T>& kernels = tables_.kernels.by_lane;
  auto place = shells_.begin();
  for (std::size_t tile = 0; tile < tiles(); ++tile) {
    seed(grads_, tile, grad_descriptor);
    kernels.invariants_back(tables_.shape, {values_in(values_, tile)}, {grads_.data()});
    for (; place != shells_.end() && place->tile == tile; ++place) {
      const Shell<T> shell = shell_at(*place);
      kernels.shell_back(tables_.shape, shell, grads_.data(), scratch_.data());
    }
  }
}

template <typename T>
void Dpa4cSums<T>::add_gradient(Rows<T> grad_descriptor, Rows<T> grad_change,
                                Dpa4cGradient& gradient) {
  const LaneKernels<T>& kernels = tables_.kernels.by_lane;
  std::vector<double>& by_weight = gradient.weights[type_];
  by_weight.resize(weights_.size());
  auto place = shells_.begin();
  for (std::size_t tile = 0; tile < tiles(); ++tile) {
    seed(grads_, tile, grad_descriptor);
    seed(grad_tangents_, tile, grad_change);
    const Lanes<T> grad{grads_.data(), grad_tangents_.data()};
    kernels.invariants_back(tables_.shape, {values_in(values_, tile), values_in(tangents_, tile)},
                            grad);
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      const T* own = grad.tangent + (first_weight() + i) * lanes_;
      by_weight[i] += std::accumulate(own, own + lanes_, 0.0);
    }
    for (; place != shells_.end() && place->tile == tile; ++place) {
      auto& pieces = gradient.amplitudes[{type_, place->neighbor}];
      pieces.resize(tables_.profiles.size());
      pieces[place->piece].resize(place->series->scalars.size());
      const Shell<T> shell = shell_at(*place);
      kernels.shell_gradient(tables_.shape, shell, grad, scratch_.data(),
                             pieces[place->piece].data());
    }
  }
}

template class Dpa4cTables<float>;
template class Dpa4cTables<double>;
template class Dpa4cSums<float>;
template class Dpa4cSums<double>;
template void Dpa4cSums<float>::forward(std::size_t, const EdgeBatch<float>&, Rows<float>);
template void Dpa4cSums<float>::forward(std::size_t, const EdgeBatch<double>&, Rows<float>);
template void Dpa4cSums<double>::forward(std::size_t, const EdgeBatch<double>&, Rows<double>);

}  // namespace dpsinter::cpu
