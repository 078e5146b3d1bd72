// DPA-4C, line by line as in docs/developers/maths.md. Its gradient comes from a record of the
// arithmetic.
#include "model/dpa4c.h"

#include <map>
#include <numbers>

#include "engine/reference/descriptor.h"
#include "systems/neighbor_selection.h"

namespace dpsinter::reference {
namespace {

// A recorded number knows the two that it was made from, and its derivatives by them.
struct Recorded {
  struct Origin {
    std::array<std::size_t, 2> sources;
    std::array<double, 2> slopes;
  };

  // Returns a function of this number and another.
  Recorded with(const Recorded& other, double result, double slope, double other_slope) const {
    record->push_back({{index, other.index}, {slope, other_slope}});
    return {result, record->size() - 1, record};
  }
  Recorded then(const Dual& function) const {
    return with(*this, function.value, function.slope, 0);
  }
  Recorded power(double exponent) const {
    return then({std::pow(value, exponent), exponent * std::pow(value, exponent - 1)});
  }
  Recorded operator+(const Recorded& b) const { return with(b, value + b.value, 1, 1); }
  Recorded operator*(const Recorded& b) const { return with(b, value * b.value, b.value, value); }
  Recorded operator+(double b) const { return then({value + b, 1}); }
  Recorded operator*(double b) const { return then({value * b, b}); }
  void operator+=(const Recorded& b) { *this = *this + b; }

  double value;
  std::size_t index;
  std::vector<Origin>* record;
};

// The moments of one degree are [component][channel].
using Moment = std::vector<std::vector<Recorded>>;

const std::vector<CouplingEntry>& known_coupling(const Triple& degrees) {
  thread_local std::map<Triple, std::vector<CouplingEntry>> known;
  if (!known.contains(degrees)) known[degrees] = coupling_of(degrees);
  return known[degrees];
}

class Dpa4cDescriptor final : public Descriptor {
 public:
  Dpa4cDescriptor(const Block& block, const Dpa4c& family, const Environment& around)
      : block_(block), family_(family), type_(around.sites[around.centre].type) {
    for (std::size_t l = 0; l <= family.lmax; ++l)
      moments_.emplace_back(2 * l + 1, std::vector(family.width_of(l), zero_));
    NeighborSelection selection;
    overflowed = selection.select(around.sites, around.centre, around.neighbors, block.rcut,
                                  block.sel, block.ntypes);
    for (std::size_t type = 0; type < block.ntypes; ++type) {
      if (block.sees(type_, type)) add_type(around, type, selection.of_type(type));
    }
    add_invariants();
    for (std::size_t i = 0; i < outputs_.size(); ++i)
      values.push_back((outputs_[i].value - family.mean[i]) / family.deviation[i]);
  }

  std::vector<PairGradient> backward(std::span<const double> by_value) const override {
    std::vector<double> by(record_.size());
    for (std::size_t i = 0; i < outputs_.size(); ++i)
      by[outputs_[i].index] += by_value[i] / family_.deviation[i];
    for (std::size_t i = record_.size(); i-- > 1;) {
      for (std::size_t k = 0; k < 2; ++k) by[record_[i].sources[k]] += by[i] * record_[i].slopes[k];
    }
    std::vector<PairGradient> gradients;
    for (const auto& [site, offset] : pairs_) {
      gradients.push_back({site,
                           {offset[0].value, offset[1].value, offset[2].value},
                           {by[offset[0].index], by[offset[1].index], by[offset[2].index]}});
    }
    return gradients;
  }

 private:
  void add_type(const Environment& around, std::size_t type, std::span<const Neighbor> neighbors) {
    if (neighbors.empty()) return;
    const dpa4c::PairMixing mixing = dpa4c::pair_mixing(block_, type_, type);
    std::vector<double> distances;
    for (const Neighbor& neighbor : neighbors) distances.push_back(std::sqrt(neighbor.r2));
    const Samples profiles = dpa4c::radial_profiles(block_, distances);
    for (std::size_t j = 0; j < neighbors.size(); ++j) {
      const Vec3 offset = around.offset_to(neighbors[j]);
      const Recorded x = zero_ + offset[0];
      const Recorded y = zero_ + offset[1];
      const Recorded z = zero_ + offset[2];
      pairs_.push_back({neighbors[j].site, {x, y, z}});
      const Recorded r = (x * x + y * y + z * z).power(0.5);
      const Recorded inverse = r.power(-1);
      const std::vector<Recorded> angular =
          harmonics<Recorded>({x * inverse, y * inverse, z * inverse}, family_.lmax);
      const Recorded envelope = r.then(dpa4c::envelope(block_, r.value));
      masses_[0] += envelope.power(2);
      masses_[1] += envelope.power(4);
      const std::size_t row = j * profiles.channels;
      for (std::size_t c = 0; c < family_.channels; ++c) {
        const Recorded amplitude =
            envelope * r.then({mixing.mix(c, &profiles.value[row]) + mixing.shift[c],
                               mixing.mix(c, &profiles.slope[row])});
        moments_[0][0][c] += amplitude;
        for (std::size_t l = 1; l <= family_.lmax && c < family_.width_of(l); ++l) {
          for (std::size_t m = 0; m <= 2 * l; ++m)
            moments_[l][m][c] += amplitude * envelope * angular[l * l + m];
        }
      }
    }
  }

  // Returns the moment times the matrix, plus itself if `residual`.
  Moment mixed(const Moment& moment, const Array& matrix, bool residual) const {
    if (matrix.empty()) return moment;
    Moment out = residual ? moment : Moment(moment.size(), std::vector(matrix.shape[1], zero_));
    for (std::size_t m = 0; m < moment.size(); ++m) {
      for (std::size_t i = 0; i < matrix.size(); ++i)
        out[m][i % matrix.shape[1]] += moment[m][i / matrix.shape[1]] * matrix[i];
    }
    return out;
  }

  void add_gram(const Moment& moment) {
    for (std::size_t a = 0; a < moment[0].size(); ++a) {
      for (std::size_t b = a; b < moment[0].size(); ++b) {
        Recorded sum = zero_;
        for (const std::vector<Recorded>& component : moment) sum += component[a] * component[b];
        outputs_.push_back(sum * (a == b ? 1 : std::numbers::sqrt2));
      }
    }
  }

  void add_bispectrum(const std::vector<Moment>& probes, const Triple& degrees) {
    for (const auto& [chosen, factor] : dpa4c::bispectrum_entries(family_, degrees)) {
      Recorded sum = zero_;
      for (const auto& [m, value] : known_coupling(degrees)) {
        sum += probes[degrees[0]][m[0]][chosen[0]] * probes[degrees[1]][m[1]][chosen[1]] *
               probes[degrees[2]][m[2]][chosen[2]] * value;
      }
      outputs_.push_back(sum * factor);
    }
  }

  void add_quartic(const Moment& axial, const Moment& tensors) {
    for (std::size_t t = 0; t < tensors[0].size(); ++t) {
      for (std::size_t v = 0; v < axial[0].size(); ++v) {
        std::array image = {zero_, zero_, zero_};
        for (const auto& [m, value] : known_coupling({1, 1, 2}))
          image[m[0]] += axial[m[1]][v] * tensors[m[2]][t] * value;
        outputs_.push_back((image[0] * image[0] + image[1] * image[1] + image[2] * image[2]) * 5);
      }
    }
  }

  void add_invariants() {
    for (Recorded& mass : masses_) mass = (mass + dpa4c::mass_floor).power(0.5);
    std::vector<Moment> probes;
    for (std::size_t l = 0; l <= family_.lmax; ++l) {
      Moment& moment = moments_[l];
      for (std::vector<Recorded>& component : moment) {
        for (Recorded& value : component) value = value * masses_[l == 0 ? 0 : 1].power(-1);
      }
      const bool is_mixed = l == 1 || l == 2;
      if (is_mixed) moment = mixed(moment, family_.alignment[l - 1], true);
      probes.push_back(is_mixed ? mixed(moment, family_.probes[l - 1], false) : moment);
    }
    outputs_ = moments_[0][0];
    for (std::size_t l = 1; l <= family_.lmax; ++l) add_gram(moments_[l]);
    for (const Triple& degrees : coupled_degrees(family_.lmax)) add_bispectrum(probes, degrees);
    add_quartic(probes[1], probes[2]);
    outputs_.insert(outputs_.end(), masses_.begin(), masses_.end());
    for (std::size_t c = 0; c < family_.channels; ++c)
      outputs_.push_back(zero_ + block_.types.values[type_ * family_.channels + c]);
  }

  const Block& block_;
  const Dpa4c& family_;
  std::size_t type_;
  std::vector<Recorded::Origin> record_ = {{}};
  Recorded zero_{0, 0, &record_};
  std::vector<std::pair<std::uint32_t, std::array<Recorded, 3>>> pairs_;
  std::array<Recorded, 2> masses_ = {zero_, zero_};
  std::vector<Moment> moments_;
  std::vector<Recorded> outputs_;
};

}  // namespace

std::unique_ptr<Descriptor> describe(const Block& block, const Dpa4c& family,
                                     const Environment& around) {
  return std::make_unique<Dpa4cDescriptor>(block, family, around);
}

}  // namespace dpsinter::reference
