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

// A sketch takes the descriptors of one type to a few numbers each, and finds their region.
class Sketch {
 public:
  explicit Sketch(std::size_t size) : sum_(Matrix::Zero(1, index(size))), square_(sum_) {}

  void measure(const Matrix& descriptor) {
    ++count_;
    sum_ += descriptor;
    square_ += descriptor.cwiseAbs2();
  }

  // A small descriptor is taken whole. Of a larger one, half the directions are random mixtures of
  // the net's first layer, which sees what the energy depends on. The others mix all entries at the
  // same spread, so they also see the weakest channels, which resemble those that were removed.
  void choose_directions(const linear::Indices& distinct, const Matrix& first_layer) {
    noise_ = least_width * (square_ / count_).cwiseSqrt().array() + 1e-30;
    const Matrix spread =
        (square_ / count_ - (sum_ / count_).cwiseAbs2()).cwiseMax(0).cwiseSqrt() + noise_;
    const std::size_t width = std::min(distinct.size(), most_directions);
    const bool whole = width == distinct.size();
    directions_ = Matrix::Zero(sum_.cols(), index(width));
    Random random({width});
    for (std::size_t i = 0; i < distinct.size(); ++i) {
      for (std::size_t k = 0; k < width; ++k) {
        const double share = whole ? (i == k ? 1 : 0) : random.normal();
        directions_(index(distinct[i]), index(k)) = share / spread(0, index(distinct[i]));
      }
    }
    if (whole) return;
    Matrix mixture(first_layer.cols(), std::min(first_layer.cols(), index(width / 2)));
    for (double& share : mixture.reshaped()) share = random.normal();
    directions_.leftCols(mixture.cols()) =
        linear::product(first_layer.topRows(sum_.cols()), mixture);
    // The columns get one size, so that the damping of the inverse treats them alike.
    for (auto column : directions_.colwise())
      column /= (spread.transpose().cwiseProduct(column)).norm() + 1e-300;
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
  double count_ = 0;
  Matrix sum_;
  Matrix square_;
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
  std::vector<Sketch> sketches(reduced.ntypes, Sketch(reduced.descriptor_size()));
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
    sketches[type].choose_directions(distinct, linear::to_matrix(first.entry()));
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
