#include "engine/cpu/packed_function.h"

#include <utility>

#include "core/progress.h"
#include "core/threads.h"
#include "tables/pair_table.h"

namespace dpsinter::cpu {
namespace {

// A model of many elements can meet hundreds of pairs, a few in each frame. This many of their
// tables take about 200 MB.
constexpr std::ptrdiff_t most_kept_tables = 64;

}  // namespace

template <typename T>
PackedFunction<T>::PackedFunction(const Kernels<T>& kernels, PairFunction function,
                                  const PackedEmbedding<T>& embedding, const Spline* table,
                                  TableUse use)
    : kernels_(&kernels),
      function_(std::move(function)),
      channels_(function_.block->channels),
      embedding_(&embedding),
      table_(kernels, table, channels_, use),
      offset_(padded_row<T>(function_.offset.empty() ? 0 : channels_,
                            [&](std::size_t m) { return function_.offset[m]; })),
      gate_(
          padded_row<T>(function_.gate.size(), [&](std::size_t m) { return function_.gate[m]; })) {
  offset_.resize(row_stride(channels_));
}

template <typename T>
Rows<T> PackedFunction<T>::blank_rows(Work& work) const {
  const Rows<T> rows = rows_in(work.parts, 4, channels_);
  if (parts() == 1) {
    for (const std::size_t row : {1, 3}) std::fill_n(rows[row], rows.stride, T{0});
  }
  return rows;
}

template <typename T>
Rows<T> PackedFunction<T>::from_table(const TablePlace<T>& place, bool slopes, Work& work) const {
  const Rows<T> rows = blank_rows(work);
  for (std::size_t part = 0; part < parts(); ++part) {
    kernels_->polynomial(table_.coefficients(part, place.interval), table_.order(), channels_,
                         place.t, place.scale, rows[part], slopes ? rows[2 + part] : nullptr);
  }
  return rows;
}

template <typename T>
Rows<T> PackedFunction<T>::project(double z, Work& work) const {
  const Samples samples = function_.exact({&z, 1});
  const Rows<T> rows = rows_in(work.parts, 4, channels_);
  std::fill_n(rows.data, 4 * rows.stride, T{0});
  for (std::size_t part = 0; part < parts(); ++part) {
    std::copy_n(&samples.value[part * channels_], channels_, rows[part]);
    std::copy_n(&samples.slope[part * channels_], channels_, rows[2 + part]);
  }
  return rows;
}

template <typename T>
Rows<T> PackedFunction<T>::embed(std::span<const PairFunction::Point> points, bool slopes,
                                 Work& work) const {
  std::array<double, run> x{};
  for (std::size_t i = 0; i < points.size(); ++i)
    x[i] = (points[i].s.value - function_.mean) / function_.deviation;
  return embedding_->sample({x.data(), points.size()}, function_.type_inputs, slopes,
                            work.embedding);
}

// `value` and `slope` are G and dG/dx, and are overwritten.
template <typename T>
Rows<T> PackedFunction<T>::shape(const PairFunction::Point& point, T* value, T* slope,
                                 Work& work) const {
  const auto blend = [&](double p, const T* a, double q, const T* b, T* out) {
    kernels_->blend(static_cast<T>(p), a, static_cast<T>(q), b, channels_, out);
  };
  const auto [s, weight] = point;
  const Rows<T> rows = blank_rows(work);
  double by_z = s.slope / function_.deviation;
  if (!function_.gate.empty()) {
    const auto gated = [&](T* row, T* out) {
      std::copy_n(gate_.data(), rows.stride, out);
      kernels_->scale_rows({out, 0}, {row, 0}, 1, channels_);
      return out;
    };
    const T* type_term = gated(value, rows[0]);
    blend(1, value, weight.value, type_term, value);
    if (slope != nullptr) {
      blend(1, slope, weight.value, gated(slope, rows[2]), slope);
      blend(std::exchange(by_z, 1), slope, weight.slope, type_term, slope);
    }
  }
  for (std::size_t index = 0; index < parts(); ++index) {
    const PairFunction::Part& part = function_.parts[index];
    const double factor = part.constant + part.slope * s.value;
    blend(factor, value, index == 0 ? -1 : 0, offset_.data(), rows[index]);
    if (slope != nullptr) blend(factor * by_z, slope, part.slope * s.slope, value, rows[2 + index]);
  }
  return rows;
}

template <typename T>
void PackedFunctions<T>::limit_own_tables() {
  const auto is_built = [](const auto& function) { return function != nullptr; };
  if (std::ranges::count_if(own_.functions, is_built) <= most_kept_tables) return;
  for (auto& function : own_.functions) function.reset();
}

template <typename T>
void PackedFunctions<T>::prepare(const std::vector<std::size_t>& types, int threads) {
  const TableOptions options{.precision = sizeof(T) == 4 ? DType::float32 : DType::float64};
  const auto has_table = [](const TypePair& pair) { return pair.table.has_value(); };
  const bool can_share = context_.tables && shares_table(block_, block_.ntypes) &&
                         std::ranges::none_of(block_.pairs, has_table);
  shares_ = can_share && shares_table(block_, types.size());
  if (can_share && !shares_) limit_own_tables();
  Set& set = shares_ ? sharing_ : own_;
  std::vector<std::pair<std::size_t, PairFunction>> missing;
  for (const std::size_t centre : types) {
    for (const std::size_t neighbor : types) {
      if (find(centre, neighbor) != nullptr) continue;
      auto function = function_of(block_, centre, neighbor);
      if (!function) continue;
      auto& embedding = set.embeddings[function->embedding];
      if (!embedding) {
        embedding.emplace(
            context_.kernels, block_.embeddings[function->embedding],
            shares_ ? make_shared_table(context_.model, block_, function->embedding, options)
                    : std::nullopt);
      }
      missing.emplace_back(centre * block_.ntypes + neighbor, *std::move(function));
    }
  }
  if (missing.empty()) return;
  Progress progress("building tables", missing.size());
  parallel_for(missing.size(), threads, [&](std::size_t i) {
    const auto& [index, function] = missing[i];
    const std::optional<Spline>& stored = block_.pairs[index].table;
    std::optional<Spline> built;
    if (context_.tables && !stored && !shares_)
      built = make_table(context_.model, function, options);
    const std::optional<Spline>& table = context_.tables && stored ? stored : built;
    set.functions[index] = std::make_unique<PackedFunction<T>>(context_.kernels, function,
                                                               *set.embeddings[function.embedding],
                                                               table ? &*table : nullptr, use_);
    progress.advance();
  });
}

template class PackedFunction<float>;
template class PackedFunction<double>;
template class PackedFunctions<float>;
template class PackedFunctions<double>;

}  // namespace dpsinter::cpu
