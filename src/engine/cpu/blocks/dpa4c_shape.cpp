#include "engine/cpu/blocks/dpa4c_shape.h"

#include <map>
#include <numbers>

#include "model/dpa4c.h"

namespace dpsinter::cpu {
namespace {

// A sum maps the two factors of each product to its coefficient.
struct ProductSum {
  void add(std::size_t a, std::size_t b, double factor) { terms[std::minmax(a, b)] += factor; }

  std::map<std::pair<std::size_t, std::size_t>, double> terms;
};

// Returns the index of the new value.
template <typename T>
std::size_t append(ProductProgram<T>& program, const ProductSum& sum) {
  for (const auto& [factors, coefficient] : sum.terms) {
    if (coefficient == 0) continue;
    program.terms.push_back({static_cast<std::uint16_t>(factors.first),
                             static_cast<std::uint16_t>(factors.second),
                             static_cast<T>(coefficient)});
  }
  program.starts.push_back(program.terms.size());
  return program.size() - 1;
}

// Coupling a degree with the direction gives the next degree, up to a factor that one point fixes.
template <typename T>
ProductProgram<T> harmonics_program(std::size_t lmax) {
  const std::vector<double> known = harmonics<double>({2. / 7, 3. / 7, 6. / 7}, lmax);
  ProductProgram<T> program{.inputs = 9};
  for (std::size_t l = 3; l <= lmax; ++l) {
    std::vector<ProductSum> sums(2 * l + 1);
    double overlap = 0;
    for (const auto& [m, value] : coupling_of({1, l - 1, l})) {
      const std::size_t lower = (l - 1) * (l - 1) + m[1];
      sums[m[2]].add(1 + m[0], lower, value);
      overlap += value * known[1 + m[0]] * known[lower] * known[l * l + m[2]];
    }
    for (ProductSum& sum : sums) {
      for (auto& [factors, coefficient] : sum.terms) coefficient /= overlap;
      append(program, sum);
    }
  }
  return program;
}

template <typename T>
class InvariantsWriter {
 public:
  explicit InvariantsWriter(const Dpa4c& family) : family_(family) {}

  ProductProgram<T> write() {
    const std::vector<Moment> moments = lay_out_inputs();
    for (const std::size_t scalar : moments[0][0])
      outputs_.emplace_back().add(scalar, centre_value::inverses, 1);
    probes_.resize(moments.size());
    for (std::size_t l = 1; l < moments.size(); ++l) {
      Moment moment = normalized(moments[l]);
      if (l <= 2) moment = mixed(moment, family_.alignment[l - 1], true);
      add_gram(moment);
      probes_[l] = l <= 2 ? mixed(moment, family_.probes[l - 1], false) : moment;
    }
    for (const Triple& degrees : coupled_degrees(family_.lmax)) add_bispectrum(degrees);
    add_quartic();
    for (std::size_t i = 0; i < 2; ++i) outputs_.emplace_back().add(0, centre_value::roots + i, 1);
    for (std::size_t c = 0; c < family_.channels; ++c)
      outputs_.emplace_back().add(0, program_.inputs - family_.channels + c, 1);
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      outputs_[i].add(0, 0, -family_.mean[i]);
      for (auto& [factors, coefficient] : outputs_[i].terms) coefficient /= family_.deviation[i];
      append(program_, outputs_[i]);
    }
    return std::move(program_);
  }

 private:
  // A moment lists the indices of the values of one degree, as [component][channel].
  using Moment = std::vector<std::vector<std::size_t>>;

  std::vector<Moment> lay_out_inputs() {
    std::size_t next = centre_value::moments;
    std::vector<Moment> moments;
    for (std::size_t l = 0; l <= family_.lmax; ++l) {
      for (auto& component : moments.emplace_back(2 * l + 1)) {
        while (component.size() < family_.width_of(l)) component.push_back(next++);
      }
    }
    for (const Array* array : mixing_arrays(family_)) {
      start_of_[array] = next;
      next += array->size();
    }
    program_.inputs = next + family_.channels;
    return moments;
  }

  Moment normalized(Moment moment) {
    for (std::vector<std::size_t>& component : moment) {
      for (std::size_t& value : component) {
        ProductSum sum;
        sum.add(value, centre_value::inverses + 1, 1);
        value = append(program_, sum);
      }
    }
    return moment;
  }

  Moment mixed(const Moment& moment, const Array& matrix, bool residual) {
    if (matrix.empty()) return moment;
    const std::size_t columns = matrix.shape[1];
    Moment out(moment.size());
    for (std::size_t m = 0; m < moment.size(); ++m) {
      for (std::size_t column = 0; column < columns; ++column) {
        ProductSum sum;
        if (residual) sum.add(0, moment[m][column], 1);
        for (std::size_t c = 0; c < moment[m].size(); ++c)
          sum.add(moment[m][c], start_of_[&matrix] + c * columns + column, 1);
        out[m].push_back(append(program_, sum));
      }
    }
    return out;
  }

  void add_gram(const Moment& moment) {
    for (std::size_t a = 0; a < moment[0].size(); ++a) {
      for (std::size_t b = a; b < moment[0].size(); ++b) {
        ProductSum& sum = outputs_.emplace_back();
        for (const std::vector<std::size_t>& component : moment)
          sum.add(component[a], component[b], a == b ? 1 : std::numbers::sqrt2);
      }
    }
  }

  // Returns the components of the first degree that coupling probes of the other two gives.
  const std::vector<std::size_t>& coupled(const Triple& degrees, std::size_t second,
                                          std::size_t third) {
    std::vector<std::size_t>& values = coupled_[{degrees, {0, second, third}}];
    if (!values.empty()) return values;
    if (!couplings_.contains(degrees)) couplings_[degrees] = coupling_of(degrees);
    std::vector<ProductSum> sums(2 * degrees[0] + 1);
    for (const auto& [m, value] : couplings_[degrees])
      sums[m[0]].add(probes_[degrees[1]][m[1]][second], probes_[degrees[2]][m[2]][third], value);
    for (const ProductSum& sum : sums) values.push_back(append(program_, sum));
    return values;
  }

  void add_bispectrum(const Triple& degrees) {
    for (const auto& [probes, factor] : dpa4c::bispectrum_entries(family_, degrees)) {
      const std::vector<std::size_t>& rest = coupled(degrees, probes[1], probes[2]);
      ProductSum& sum = outputs_.emplace_back();
      for (std::size_t m = 0; m < rest.size(); ++m)
        sum.add(probes_[degrees[0]][m][probes[0]], rest[m], factor);
    }
  }

  void add_quartic() {
    for (std::size_t tensor = 0; tensor < family_.probes_of(2); ++tensor) {
      for (std::size_t vector = 0; vector < family_.probes_of(1); ++vector) {
        ProductSum sum;
        for (const std::size_t value : coupled({1, 1, 2}, vector, tensor)) sum.add(value, value, 5);
        outputs_.push_back(std::move(sum));
      }
    }
  }

  const Dpa4c& family_;
  ProductProgram<T> program_;
  std::map<const Array*, std::size_t> start_of_;
  std::vector<Moment> probes_;
  std::map<Triple, std::vector<CouplingEntry>> couplings_;
  std::map<std::pair<Triple, Triple>, std::vector<std::size_t>> coupled_;
  std::vector<ProductSum> outputs_;
};

}  // namespace

template <typename T>
Dpa4cShape<T> make_shape(const Block& block) {
  const auto& family = std::get<Dpa4c>(block.family);
  Dpa4cShape<T> shape{.rcut = static_cast<T>(block.rcut),
                      .mass_floor = dpa4c::mass_floor,
                      .channels = family.channels,
                      .harmonics = harmonics_program<T>(family.lmax),
                      .invariants = InvariantsWriter<T>(family).write()};
  for (std::size_t l = 0; l <= family.lmax; ++l)
    shape.widths.insert(shape.widths.end(), 2 * l + 1, family.width_of(l));
  return shape;
}

template Dpa4cShape<float> make_shape(const Block&);
template Dpa4cShape<double> make_shape(const Block&);

}  // namespace dpsinter::cpu
