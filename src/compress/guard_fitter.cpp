#include "compress/guard_fitter.h"

#include <algorithm>

#include "compress/channels.h"
#include "compress/comparison.h"
#include "core/error.h"
#include "measure/distances.h"
#include "model/novelty.h"

namespace dpsinter {
namespace {

using linear::index;
using linear::Matrix;

constexpr std::size_t familiar_atoms = 12000;
constexpr double familiar_quantile = 0.999;
// The score costs a product of the descriptor with this many directions.
constexpr std::size_t most_directions = 32;
// Whitening costs the square of this many entries for each atom. Every channel is in several.
constexpr std::size_t most_whitened_entries = 384;
// With fewer atoms than this for each entry, whitening would only magnify chance.
constexpr std::size_t atoms_per_whitened_entry = 4;
// This many atoms of a type choose its directions, however large the frames are.
constexpr std::size_t most_measured_atoms = 8192;
// With a tenth of this, water's guard called the original half as often again, and was no safer.
constexpr double whitening_damping = 1e-3;
// No direction is narrower than this fraction of the descriptor's entries, which is far above their
// rounding in float32.
constexpr double least_width = 3e-4;
// A pair begins to count this far outside the closest that was seen, in Å. By itself it then makes
// an atom novel from 0.05 Å inside that.
constexpr double closest_margin = close_pair_depth / 2 - 0.05;

// Calls use(type, descriptor) for each atom.
template <typename Use>
void for_each_descriptor(Evaluator& evaluator, const System& system, Use use) {
  const Eigen::Index size = index(evaluator.model().descriptor_size());
  Result result;
  for (std::size_t i = 0; i < system.frames.size(); ++i) {
    compute_frame(evaluator, system, i, result,
                  {.descriptor = true, .values = !evaluator.model().head().is_energy()});
    const Eigen::Map<const Matrix> rows(result.descriptor.data(), index(system.frames[i].size()),
                                        size);
    for (Eigen::Index atom = 0; atom < rows.rows(); ++atom) {
      const int type = system.frames[i].types[atom];
      if (system.frames[i].is_centre(atom) && !evaluator.model().head().skips(type))
        use(type, rows.row(atom));
    }
  }
}

Matrix normal_matrix(Eigen::Index rows, Eigen::Index columns, Random& random) {
  Matrix matrix(rows, columns);
  for (double& value : matrix.reshaped()) value = random.normal();
  return matrix;
}

// Returns `count` random directions as columns, along which rows like these vary equally in every
// principal direction that the damping leaves. The rows are centred, and in units of their spread.
Matrix whitened_directions(const Matrix& rows, std::size_t count, Random& random) {
  linear::Indices entries = linear::first(rows.cols());
  for (std::size_t i = 1; i < entries.size(); ++i)
    std::swap(entries[i], entries[random.next() % (i + 1)]);
  const std::size_t determined = static_cast<std::size_t>(rows.rows()) / atoms_per_whitened_entry;
  entries.resize(std::min(entries.size(), std::clamp(determined, count, most_whitened_entries)));

  Matrix correlation = Matrix::Zero(index(entries.size()), index(entries.size()));
  linear::add_outer(correlation, rows(Eigen::all, entries) / std::sqrt(rows.rows()));
  correlation = correlation.selfadjointView<Eigen::Lower>();
  correlation.diagonal().array() += whitening_damping;
  Matrix directions = Matrix::Zero(rows.cols(), index(count));
  directions(entries, Eigen::all) =
      linear::product(linear::inverse_root(correlation, 0).transpose(),
                      normal_matrix(correlation.rows(), index(count), random));
  return directions;
}

// A sketch takes the descriptors of one type to a few numbers each, and finds their region.
class Sketch {
 public:
  void measure(const Matrix& descriptor) {
    if (index(measured_.size()) >= index(most_measured_atoms) * descriptor.size()) return;
    measured_.insert(measured_.end(), descriptor.data(), descriptor.data() + descriptor.size());
  }

  // A small descriptor is taken whole. Of a larger one, half the directions are random mixtures of
  // the net's first layer, which sees what the energy depends on. The others are whitened. A
  // reduction drops what hardly varies in its frames, so it goes wrong where that begins to vary.
  void choose_directions(std::size_t size, const linear::Indices& distinct,
                         const Matrix& first_layer) {
    const std::vector<double> measured = std::exchange(measured_, {});
    const Eigen::Map<const Matrix> rows(measured.data(), index(measured.size() / size),
                                        index(size));
    noise_ = least_width * rows.cwiseAbs2().colwise().mean().cwiseSqrt().array() + 1e-30;
    const Matrix centred = rows.rowwise() - rows.colwise().mean().eval();
    const Eigen::VectorXd spread = centred.cwiseAbs2().colwise().mean().cwiseSqrt() + noise_;
    const Eigen::VectorXd scale = spread(distinct).cwiseInverse();

    const std::size_t width = std::min(distinct.size(), most_directions);
    directions_ = Matrix::Zero(index(size), index(width));
    if (width == distinct.size()) {
      directions_(distinct, Eigen::all) = scale.asDiagonal();
      return;
    }
    Random random({width});
    directions_(distinct, Eigen::all) =
        scale.asDiagonal() *
        whitened_directions(centred(Eigen::all, distinct) * scale.asDiagonal(), width, random);
    const Eigen::Index mixed = std::min(first_layer.cols(), index(width / 2));
    directions_.leftCols(mixed) = linear::product(first_layer.topRows(index(size)),
                                                  normal_matrix(first_layer.cols(), mixed, random));
    // The columns get one size, so that the damping of the inverse treats them alike.
    for (auto column : directions_.colwise()) column /= spread.cwiseProduct(column).norm() + 1e-300;
  }

  void add(const Matrix& descriptor) {
    const Matrix row = linear::product(descriptor, directions_);
    rows_.insert(rows_.end(), row.data(), row.data() + row.size());
  }

  // The novelty is the squared Mahalanobis distance of the sketch, over its quantile.
  void fit(Guard::Region& region) const {
    const Eigen::Index width = directions_.cols();
    const Eigen::Map<const Matrix> rows(rows_.data(), index(rows_.size()) / width, width);
    const Matrix mean = rows.colwise().mean();
    const Matrix centred = rows.rowwise() - mean.row(0);
    const Matrix noise = noise_.transpose().asDiagonal() * directions_;
    const Matrix covariance =
        linear::product(centred.transpose(), centred) / static_cast<double>(rows.rows()) +
        linear::product(noise.transpose(), noise);
    Matrix whitening = linear::inverse_root(covariance, 1e-12).transpose();

    Eigen::VectorXd distances = linear::product(centred, whitening).rowwise().norm();
    std::sort(distances.begin(), distances.end());
    const auto last = static_cast<double>(distances.size() - 1);
    whitening /=
        std::max(distances[static_cast<Eigen::Index>(std::ceil(familiar_quantile * last))], 1.0);
    region.axes = linear::to_array(linear::product(directions_, whitening), DType::float64);
    region.centre = linear::to_array(linear::product(mean, whitening), DType::float64);
    region.centre.shape = {region.centre.size()};
  }

 private:
  std::vector<double> measured_;  // These are whole descriptors, until the directions are chosen.
  Eigen::RowVectorXd noise_;
  Matrix directions_;
  std::vector<double> rows_;
};

}  // namespace

GuardFitter::GuardFitter(Calibration& calibration, std::shared_ptr<const Model> original,
                         int threads)
    : familiar_(thinned(calibration.systems(), familiar_atoms)),
      threads_(threads),
      shared_{.regions = std::vector<Guard::Region>(original->ntypes),
              .original = std::move(original)} {
  // The sample has enough atoms of even the rarest type.
  familiar_.push_back(calibration.sample());
  require_every_element(*shared_.original, familiar_);
  find_closest_pairs();
  find_parameter_ranges(calibration.systems());
}

void GuardFitter::find_closest_pairs() {
  const Model& model = *shared_.original;
  shared_.closest = {{model.ntypes, model.ntypes},
                     least_distances(familiar_, model.ntypes, model.rcut())};
  for (double& distance : shared_.closest.values)
    distance = std::min(distance + closest_margin, model.rcut());
}

void GuardFitter::find_parameter_ranges(const Systems& systems) {
  const Model& model = *shared_.original;
  const std::size_t count = model.fparam.size() + model.aparam.size();
  if (count == 0) return;
  for (Guard::Region& region : shared_.regions) {
    region.low = {{count}, std::vector<double>(count, HUGE_VAL)};
    region.high = {{count}, std::vector<double>(count, -HUGE_VAL)};
  }
  std::vector<double> values;
  for (const Frame* frame : shuffled_frames(systems)) {
    for (std::size_t atom = 0; atom < frame->size(); ++atom) {
      if (!frame->is_centre(atom)) continue;
      values.clear();
      model.fparam.append_normalized(frame->fparam, values);
      model.aparam.append_normalized(
          std::span(frame->aparam).subspan(atom * model.aparam.size(), model.aparam.size()),
          values);
      Guard::Region& region = shared_.regions[frame->types[atom]];
      for (std::size_t i = 0; i < count; ++i) {
        region.low.values[i] = std::min(region.low[i], values[i]);
        region.high.values[i] = std::max(region.high[i], values[i]);
      }
    }
  }
}

Model GuardFitter::guard(Model reduced) const {
  const auto evaluator =
      quiet_evaluator(std::make_shared<const Model>(reduced), {.threads = threads_});
  std::vector<Sketch> sketches(reduced.ntypes);
  for_each_descriptor(*evaluator, familiar_.back(),
                      [&](int type, const Matrix& row) { sketches[type].measure(row); });
  linear::Indices twins;
  for (const auto& twin : twin_rows(reduced)) twins.push_back(twin[0]);
  // The type embedding at the end of DPA-4C is constant, and its rounding would only blur the rest.
  const Block& last = reduced.blocks.back();
  const linear::Indices distinct =
      linear::others(twins, reduced.descriptor_size() - (last.is_dpa4c() ? last.types.width() : 0));
  for (std::size_t type = 0; type < sketches.size(); ++type) {
    if (reduced.head().skips(type)) continue;
    const Layer& first = reduced.head().net_of(type).layers[0];
    sketches[type].choose_directions(reduced.descriptor_size(), distinct,
                                     linear::to_matrix(first.entry()));
  }
  for (const System& system : familiar_)
    for_each_descriptor(*evaluator, system,
                        [&](int type, const Matrix& row) { sketches[type].add(row); });

  Guard guard = shared_;
  for (std::size_t type = 0; type < sketches.size(); ++type) {
    Guard::Region& region = guard.regions[type];
    if (reduced.head().skips(type)) {
      // Its atoms have no output that could go wrong, so its region holds everything.
      region.axes = {{reduced.descriptor_size(), 1},
                     std::vector<double>(reduced.descriptor_size())};
      region.centre = Array::of({0});
    } else {
      sketches[type].fit(region);
    }
  }
  reduced.guard = std::move(guard);
  return reduced;
}

Model with_reach(Model guarded, double reach) {
  for (Guard::Region& region : guarded.guard.value().regions) {
    for (Array* array : {&region.axes, &region.centre}) {
      for (double& value : array->values) value /= reach;
    }
  }
  guarded.history.push_back({"guard", fmt::format(R"({{"reach":{}}})", reach)});
  return guarded;
}

}  // namespace dpsinter
