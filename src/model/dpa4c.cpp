#include "model/dpa4c.h"

#include <Eigen/Core>
#include <bit>

#include "model/checks.h"

namespace dpsinter {
namespace {

using DenseRows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// `rows` holds any number of rows that are as long as the matrix is high.
std::vector<double> times_matrix(const std::vector<double>& rows, const Array& matrix) {
  const auto depth = static_cast<Eigen::Index>(matrix.shape[0]);
  const auto width = static_cast<Eigen::Index>(matrix.shape[1]);
  const Eigen::Index count = std::ssize(rows) / depth;
  std::vector<double> out(count * width);
  Eigen::Map<DenseRows>(out.data(), count, width).noalias() =
      Eigen::Map<const DenseRows>(rows.data(), count, depth) *
      Eigen::Map<const DenseRows>(matrix.values.data(), depth, width);
  return out;
}

// A gated layer has 8/3 of its inputs' width, rounded up to a multiple of 8.
std::size_t gated_width(std::size_t inputs) { return 8 * ((inputs + 2) / 3); }

// A table is exact at its knots, however coarse it is.
void validate_series(const Block& block, const Dpa4c& family) {
  const std::vector<double>& knots = family.knots.values;
  if (knots.size() < 2 || knots[0] != 0 || knots.back() != block.rcut ||
      std::ranges::adjacent_find(knots, std::not_fn(std::less())) != knots.end())
    fail("the knots of its table do not rise from 0 to the cutoff");
  const std::size_t order = family.series.shape.size() == 3 ? family.series.shape[1] : 0;
  require_count("the number of pieces", knots.size() - 1, dpa4c::most_pieces);
  require_count("the number of terms", order, dpa4c::most_terms);
  require_shape("the table", family.series,
                {knots.size() - 1, order, family.channels + family.modes});
  std::vector<double> ends;  // Each piece ends just below the next knot.
  for (const double knot : std::span(knots).subspan(1)) ends.push_back(std::nextafter(knot, 0));
  const Samples stored = dpa4c::radial_profiles(block, ends);
  const Samples exact = dpa4c::exact_profiles(block, ends);
  double size = 0;
  double error = 0;
  for (std::size_t i = 0; i < exact.value.size(); ++i) {
    size += std::abs(exact.value[i]);
    error += std::abs(exact.value[i] - stored.value[i]);
  }
  if (!(error <= 1e-3 * size)) fail("its table does not match its radial net");
}

}  // namespace

std::size_t Dpa4c::width_of(std::size_t degree) const {
  const std::size_t vectors =
      std::max<std::size_t>(4, std::size_t{1} << std::bit_width(channels) / 2);
  const std::array<std::size_t, 4> widths = {channels, vectors,
                                             std::max<std::size_t>(4, vectors / 2), 1};
  return widths[std::min<std::size_t>(degree, 3)];
}

std::size_t Dpa4c::probes_of(std::size_t degree) const {
  if (degree == 1) return width_of(2);
  return degree == 2 ? 2 : 1;
}

std::size_t Dpa4c::size() const {
  std::size_t count = channels + probes_of(1) * probes_of(2) + 2 + channels;
  for (std::size_t l = 1; l <= lmax; ++l) count += width_of(l) * (width_of(l) + 1) / 2;
  for (const Triple& degrees : coupled_degrees(lmax))
    count += dpa4c::bispectrum_entries(*this, degrees).size();
  return count;
}

std::size_t Dpa4c::outputs(const Block& block) { return block.channels; }

void Dpa4c::validate_sizes() const {
  if (!std::has_single_bit(channels) || channels < 8 || channels > 128)
    fail("channels is {}, expected 8, 16, 32, 64 or 128", channels);
  if (lmax < 2 || lmax > 4) fail("lmax is {}, expected 2, 3 or 4", lmax);
  require_count("n_radial", basis_size, most_functions);
  if (modes > 0) require_count("radial_modes", modes, most_functions);
}

void Dpa4c::validate(const Block& block) const {
  validate_sizes();
  const auto is_plain = [](const TypePair& pair) { return !pair.embedding && !pair.table; };
  if (block.channels != size() || block.sel != std::vector{model_limits::sel} ||
      block.range() != block.rcut || !block.embeddings.empty() || !block.background.empty() ||
      !std::ranges::all_of(block.pairs, is_plain))
    fail("its settings are not those of dpa4c");
  require_shape("the type embedding", block.types.values, {block.ntypes, channels});
  // The walk itself changes nothing.
  dpa4c::for_each_weight(const_cast<Dpa4c&>(*this), [](std::string_view what, const Array& array,
                                                       const std::vector<std::size_t>& shape) {
    if (!shape.empty() || !array.empty()) require_shape(what, array, shape);
  });
  if (!pair_bias.empty()) require_shape("pair_bias", pair_bias, {pair_in.shape[1]});
  require_shape("the mean", mean, {size()});
  require_shape("the deviation", deviation, {size()});
  for (const double value : deviation.values) require_positive("a deviation", value);
  if (!knots.empty() || !series.empty()) validate_series(block, *this);
}

namespace dpa4c {

Block make_block(const Dpa4c& family, std::size_t ntypes, double rcut) {
  family.validate_sizes();
  return {.family = family,
          .ntypes = ntypes,
          .rcut = rcut,
          .switch_width = rcut,
          .sel = {model_limits::sel},
          .channels = family.size(),
          .pairs = std::vector<TypePair>(ntypes * ntypes)};
}

void for_each_weight(
    Dpa4c& family,
    const std::function<void(std::string_view, Array&, const std::vector<std::size_t>&)>& visit) {
  using Shape = std::vector<std::size_t>;
  const std::size_t channels = family.channels;
  const std::size_t hidden = gated_width(channels);
  const std::size_t pair_hidden = gated_width(2 * channels);
  visit("frequencies", family.frequencies, {family.basis_size});
  visit("radial_in", family.radial_in, {family.basis_size, 2 * hidden});
  visit("radial_out", family.radial_out, {hidden, channels});
  visit("modes_out", family.modes_out, family.modes > 0 ? Shape{hidden, family.modes} : Shape());
  visit("pair_in", family.pair_in, {2 * channels, 2 * pair_hidden});
  visit("pair_out", family.pair_out, {pair_hidden, channels * (2 + family.modes)});
  for (std::size_t l = 1; l <= 2; ++l) {
    const std::size_t width = family.width_of(l);
    const std::size_t probes = family.probes_of(l);
    visit(l == 1 ? "alignment.1" : "alignment.2", family.alignment[l - 1], {width, width});
    visit(l == 1 ? "probes.1" : "probes.2", family.probes[l - 1],
          probes < width ? Shape{width, probes} : Shape());
  }
}

Dual envelope(const Block& block, double r) {
  const double x = std::min(r / block.rcut, 1.0);
  return {std::pow(1 - x, 4) * (1 + x * (4 + x * (10 + x * (20 + x * 35)))),
          -280 * std::pow(x, 4) * std::pow(1 - x, 3) / block.rcut};
}

Samples radial_basis(const Block& block, std::span<const double> r,
                     std::vector<double>* by_frequency) {
  const auto& family = std::get<Dpa4c>(block.family);
  const double sharpness = std::pow(
      static_cast<double>(std::max<std::size_t>(family.basis_size - 1, 1)) / block.rcut, 2);
  Samples basis(r.size(), family.basis_size);
  for (std::size_t i = 0; i < basis.value.size(); ++i) {
    const double distance = r[i / basis.channels];
    const double frequency = family.frequencies[i % basis.channels];
    const double cosine = family.gaussian ? 0 : std::cos(frequency * distance);
    if (family.gaussian) {
      basis.value[i] = std::exp(-sharpness * std::pow(distance - frequency, 2) / 2);
      basis.slope[i] = -sharpness * (distance - frequency) * basis.value[i];
    } else {
      basis.value[i] = std::sin(frequency * distance) / distance;
      basis.slope[i] = (frequency * cosine - basis.value[i]) / distance;
    }
    if (by_frequency != nullptr)
      by_frequency->push_back(family.gaussian ? -basis.slope[i] : cosine);
  }
  return basis;
}

Samples exact_profiles(const Block& block, std::span<const double> r) {
  const auto& family = std::get<Dpa4c>(block.family);
  const Samples basis = radial_basis(block, r);
  const std::vector<double> sums = times_matrix(basis.value, family.radial_in);
  const std::vector<double> slopes = times_matrix(basis.slope, family.radial_in);
  const std::size_t width = family.radial_out.shape[0];
  Samples hidden(r.size(), width);
  for (std::size_t i = 0; i < hidden.value.size(); ++i) {
    const std::size_t gate = i + i / width * width;
    const Dual open = activate({Activation::Kind::silu}, sums[gate]);
    hidden.value[i] = open.value * sums[gate + width];
    hidden.slope[i] =
        open.slope * slopes[gate] * sums[gate + width] + open.value * slopes[gate + width];
  }
  Samples profiles(r.size(), family.channels + family.modes);
  for (const auto part : {&Samples::value, &Samples::slope}) {
    std::size_t first = 0;
    for (const Array* matrix : {&family.radial_out, &family.modes_out}) {
      if (matrix->empty()) continue;
      const std::size_t count = matrix->shape[1];
      const std::vector<double> out = times_matrix(hidden.*part, *matrix);
      for (std::size_t point = 0; point < r.size(); ++point)
        std::copy_n(&out[point * count], count,
                    &(profiles.*part)[point * profiles.channels + first]);
      first += count;
    }
  }
  return profiles;
}

Samples radial_profiles(const Block& block, std::span<const double> r) {
  const auto& family = std::get<Dpa4c>(block.family);
  if (family.series.empty()) return exact_profiles(block, r);
  const std::vector<double>& knots = family.knots.values;
  const std::size_t order = family.series.shape[1];
  Samples profiles(r.size(), family.series.shape[2]);
  for (std::size_t point = 0; point < r.size(); ++point) {
    const auto end = std::upper_bound(knots.begin() + 1, knots.end() - 1, r[point]);
    const double scale = 2 / (*end - end[-1]);
    const double t = (r[point] - end[-1]) * scale - 1;
    const double* row =
        &family.series.values[(end - knots.begin() - 1) * order * profiles.channels];
    Dual term{1, 0};
    Dual before{t, 1};
    for (std::size_t k = 0; k < order; ++k) {
      for (std::size_t c = 0; c < profiles.channels; ++c, ++row) {
        profiles.value[point * profiles.channels + c] += *row * term.value;
        profiles.slope[point * profiles.channels + c] += *row * term.slope * scale;
      }
      before = std::exchange(term, {2 * t * term.value - before.value,
                                    2 * (term.value + t * term.slope) - before.slope});
    }
  }
  return profiles;
}

double PairMixing::mix(std::size_t channel, const double* profiles) const {
  const std::size_t modes = of_modes.size() / scale.size();
  double amplitude = scale[channel] * profiles[channel];
  for (std::size_t mode = 0; mode < modes; ++mode)
    amplitude += of_modes[channel * modes + mode] * profiles[scale.size() + mode];
  return amplitude;
}

PairMixing pair_mixing(const Block& block, std::size_t centre, std::size_t neighbor) {
  const auto& family = std::get<Dpa4c>(block.family);
  const std::size_t channels = family.channels;
  const std::vector<double> types = take(block.types.values, std::array{centre, neighbor}).values;
  std::vector<double> hidden = times_matrix(types, family.pair_in);
  for (std::size_t i = 0; i < family.pair_bias.size(); ++i) hidden[i] += family.pair_bias[i];
  const std::size_t width = hidden.size() / 2;
  for (std::size_t i = 0; i < width; ++i)
    hidden[i] = activate({Activation::Kind::silu}, hidden[i]).value * hidden[width + i];
  hidden.resize(width);
  std::vector<double> out = times_matrix(hidden, family.pair_out);
  for (double& value : out) value = std::tanh(pair_net_scale * value);
  PairMixing mixing{.of_modes = {out.data() + 2 * channels, out.data() + out.size()}};
  for (std::size_t c = 0; c < channels; ++c) {
    mixing.scale.push_back(1 + out[c]);
    mixing.shift.push_back(types[c] + types[channels + c] + out[channels + c]);
  }
  return mixing;
}

std::vector<BispectrumEntry> bispectrum_entries(const Dpa4c& family, const Triple& degrees) {
  const bool first_alike = degrees[0] == degrees[1];
  const bool last_alike = degrees[1] == degrees[2];
  std::vector<BispectrumEntry> entries;
  for (std::size_t a = 0; a < family.probes_of(degrees[0]); ++a) {
    for (std::size_t b = first_alike ? a : 0; b < family.probes_of(degrees[1]); ++b) {
      for (std::size_t c = last_alike ? b : 0; c < family.probes_of(degrees[2]); ++c) {
        // Only the degree 2 comes three times with several probes, and it has two of them.
        const bool differ = (first_alike && a != b) || (last_alike && b != c);
        const double orders = first_alike && last_alike ? 3 : 2;
        entries.push_back({{a, b, c}, differ ? std::sqrt(orders) : 1});
      }
    }
  }
  return entries;
}

}  // namespace dpa4c
}  // namespace dpsinter
