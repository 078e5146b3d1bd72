#include "engine/cuda/curves.h"

#include "model/pair_function.h"
#include "model/radial.h"
#include "model/slots.h"
#include "model/validate.h"

namespace dpsinter::cuda {
namespace {

static_assert(model_limits::spline_order <= most_powers);

bool is_three_body(const Block& block) { return std::holds_alternative<SeT>(block.family); }

// The matrices from moments to T.
template <typename T>
struct Coefficients {
  std::size_t rows() const { return parts[0].size() / channels; }
  void resize(std::size_t count) {
    for (std::vector<T>& part : parts) part.resize(count * channels);
  }
  void set(std::size_t part, std::size_t row, const double* values, double sign = 1) {
    for (std::size_t m = 0; m < channels; ++m)
      parts[part][row * channels + m] = static_cast<T>(sign * values[m]);
  }

  void append(const Spline& table, std::size_t order, bool mirrored) {
    const std::size_t first = rows();
    const std::size_t length = table.intervals() * order;
    resize(first + (mirrored ? 2 : 1) * length);
    for (std::size_t i = 0; i < table.intervals() * table.order(); ++i) {
      const std::size_t row = first + i / table.order() * order + i % table.order();
      const double* values = &table.coefficients.values[i * table.channels()];
      set(0, row, values);
      if (table.channels() > channels)
        set(mirrored ? 0 : 1, row + (mirrored ? length : 0), values + channels);
    }
  }

  Matrix<T> on_device(std::size_t part, Pool& pool) const {
    const Matrix<T> matrix = pool.matrix<T>(rows(), channels);
    upload(pool.device, matrix.data, parts[part]);
    return matrix;
  }

  std::size_t channels;
  std::array<std::vector<T>, 2> parts;
};

template <typename T>
typename Curve<T>::Inert inert_slot(const Block& block, const EnvironmentRow& row) {
  const std::vector<double> share =
      std::visit([&](const auto& family) { return family.share(block, row, {1.0}); }, block.family);
  return {static_cast<T>(row[0]), static_cast<T>(share[0]), static_cast<T>(share[1])};
}

// As in model/slots.h.
template <typename T>
void set_inert(const Block& block, std::size_t centre, std::size_t type, Curve<T>& curve) {
  const TypePair& pair = block.pair(centre, type % block.ntypes);
  if (!pair.embedding) return;
  const double fill = pair.exclusion == Exclusion::filled ? pair.mean : 0;
  curve.occupies = pair.exclusion != Exclusion::hidden;
  curve.excluded = inert_slot<T>(block, {fill, fill, fill, fill});
  curve.empty = inert_slot<T>(block, {-pair.mean / pair.scalar_std, 0, 0, 0});
  if (block.pooled() == (type == block.ntypes) && curve.empty.scalar != 0)
    curve.slots = static_cast<Index>(block.sel[block.pooled() ? 0 : type]);
}

template <typename T>
void set_moving(const PairFunction& function, Curve<T>& curve) {
  const auto line = [](const PairFunction::Part& part) {
    return Sloped<T>{static_cast<T>(part.constant), static_cast<T>(part.slope)};
  };
  curve.moves = true;
  curve.mean = static_cast<T>(function.mean);
  curve.inverse_deviation = static_cast<T>(1 / function.deviation);
  curve.scalar_part = line(function.parts[0]);
  if (function.parts.size() > 1) curve.vector_part = line(function.parts[1]);
}

// What a neighbour adds that is outside its table, or excluded.
template <typename T>
void set_constant(const Block& block, std::size_t centre, std::size_t type,
                  const std::optional<PairFunction>& function, Coefficients<T>& coefficients) {
  if (function) return coefficients.set(0, 1 + type, function->offset.data(), -1);
  const std::vector<double> change = exclusion_change(block, centre, type);
  for (std::size_t part = 0; part < 2 && !change.empty(); ++part)
    coefficients.set(part, 1 + type, &change[part * block.channels]);
}

template <typename T>
Switch<T> switch_of(const Block& block) {
  using Kind = typename Switch<T>::Damping;
  const Kind damping = block.damping == Damping::cubic ? Kind::cubic : Kind::quintic;
  return {static_cast<T>(block.rcut),
          static_cast<T>(block.rcut_smth),
          static_cast<T>(1 / block.switch_width),
          static_cast<T>(block.protection),
          tabulated_by_depth(block) ? damping : Kind::none,
          static_cast<T>(block.damping_length)};
}

template <typename T>
std::vector<T> inverse_vector_stds(const Block& block, std::size_t centre) {
  std::vector<T> inverses(block.ntypes);
  for (std::size_t type = 0; type < block.ntypes; ++type) {
    const TypePair& pair = block.pair(centre, type);
    if (pair.exclusion == Exclusion::none) inverses[type] = static_cast<T>(1 / pair.vector_std);
  }
  return inverses;
}

}  // namespace

std::pair<std::size_t, std::size_t> types_of_curve(const Block& block, std::size_t centre,
                                                   std::size_t curve) {
  if (is_three_body(block)) return {curve / block.ntypes, curve % block.ntypes};
  return {centre, curve};
}

template <typename T>
Curves<T>::Curves(Device& device, const Block& block, std::size_t centre,
                  std::span<const std::size_t> types,
                  std::span<const std::optional<Spline>> splines, bool trains)
    : count(is_three_body(block) ? block.pairs.size() : block.ntypes + 1), pool_(device) {
  const bool radial = !is_three_body(block);
  const auto is_met = [&](std::size_t type) { return std::ranges::count(types, type) > 0; };
  for (const std::optional<Spline>& spline : splines) {
    if (spline) tables.order = std::max(tables.order, static_cast<Index>(spline->order()));
  }
  Coefficients<T> coefficients{block.channels};
  coefficients.resize(1 + block.ntypes);
  if (radial && !trains) {
    coefficients.set(0, 0, vacuum_sums(block, centre).data());
  } else if (!block.background.empty()) {
    coefficients.set(0, 0, &block.background.values[centre * block.channels]);
  }

  std::vector<Curve<T>> curves(count);
  std::vector<T> knots;
  for (std::size_t index = 0; index < count; ++index) {
    Curve<T>& curve = curves[index];
    const auto [first, second] = types_of_curve(block, centre, index);
    if (radial) set_inert(block, centre, second, curve);
    if (!is_met(first) || !is_met(second)) continue;
    const std::optional<PairFunction> function = function_of(block, first, second);
    if (radial && !trains) set_constant(block, centre, second, function, coefficients);
    if (!function) continue;
    set_moving(*function, curve);
    const std::optional<Spline>& table = splines[first * block.ntypes + second];
    if (!table) continue;
    curve.intervals = static_cast<Index>(table->intervals());
    curve.first_knot = static_cast<Index>(knots.size());
    curve.first_row = static_cast<Index>(coefficients.rows());
    knots.insert(knots.end(), table->knots.values.begin(), table->knots.values.end());
    coefficients.append(*table, tables.order, function->mirrored());
  }

  // cuBLAS is fastest on rows that start on 16 bytes.
  coefficients.resize((coefficients.rows() + 3) / 4 * 4);
  scalar_coefficients = coefficients.on_device(0, pool_);
  if (axes_of(block.family) > 0) vector_coefficients = coefficients.on_device(1, pool_);
  tables.knots = pool_.next().copy_of(knots);
  tables.terms = {
      .radial = switch_of<T>(block),
      .curves = pool_.next().copy_of(curves),
      .inverse_vector_std =
          radial ? nullptr : pool_.next().copy_of(inverse_vector_stds<T>(block, centre)),
      .ntypes = static_cast<Index>(block.ntypes),
      .inert_terms = trains};
}

template class Curves<float>;
template class Curves<double>;

}  // namespace dpsinter::cuda
