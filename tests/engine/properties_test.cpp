// What any potential must obey, on seeded random models and frames.
#include <rapidcheck.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "support/models.h"

namespace dpsinter::test {
namespace {

struct Case {
  Frame frame;
  Result result;
  std::unique_ptr<Evaluator> evaluator;
  std::mt19937 random;

  Result compute(const Frame& other) const {
    return evaluator->compute(other, {.atomic_virial = true});
  }
  double uniform() { return std::uniform_real_distribution(-1.0, 1.0)(random); }
};

// Runs `property` on both engines in float64, with the families in turn. Frames go from one atom in
// a cell smaller than the cutoff to a few dozen, with every mix of periodic axes.
void for_random_cases(const std::function<void(Case&)>& property) {
  const std::vector<ModelSpec> specs = smooth_families();
  for (const Engine engine : {Engine::reference, Engine::cpu}) {
    std::size_t turn = 0;
    EXPECT_TRUE(rc::check([&] {
      const auto seed =
          *rc::gen::resize(100, rc::gen::noShrink(rc::gen::arbitrary<std::uint32_t>()));
      const auto model = share(random_model(specs[turn++ % specs.size()], seed));
      Case made{random_frame(*model, 1 + seed % 24, seed),
                {},
                make_evaluator(model, {.engine = engine}),
                std::mt19937(seed)};
      for (bool& periodic : made.frame.cell.periodic) periodic = made.random() % 4 != 0;
      made.result = made.compute(made.frame);
      property(made);
    }));
  }
}

Frame transformed(Frame frame, const Mat3& matrix) {
  const auto apply = [&](Vec3& v) {
    v = {dot(matrix[0], v), dot(matrix[1], v), dot(matrix[2], v)};
  };
  std::ranges::for_each(frame.positions, apply);
  std::ranges::for_each(frame.cell.vectors, apply);
  return frame;
}

// R·W·Rᵀ for each tensor W.
void rotate_tensors(std::span<double> tensors, const Mat3& r) {
  for (std::size_t first = 0; first < tensors.size(); first += 9) {
    std::array<double, 9> turned{};
    for (int i = 0; i < 81; ++i)
      turned[i / 9] += r[i / 27][i / 3 % 3] * r[i / 9 % 3][i % 3] * tensors[first + i % 9];
    std::ranges::copy(turned, &tensors[first]);
  }
}

// A five-point derivative at zero.
double derivative(const std::function<double(double)>& f) {
  const double h = 2e-4;
  return (8 * (f(h) - f(-h)) - (f(2 * h) - f(-2 * h))) / (12 * h);
}

TEST(Physics, TranslationChangesNothing) {
  for_random_cases([](Case& c) {
    const Vec3 shift = scaled({c.uniform(), c.uniform(), c.uniform()}, 100);
    for (Vec3& position : c.frame.positions) position = add(position, shift);
    RC_ASSERT(static_cast<bool>(agree(c.result, c.compute(c.frame), 1e-9)));
  });
}

TEST(Physics, RotationTurnsForcesAndVirials) {
  for_random_cases([](Case& c) {
    const auto unit = [](const Vec3& v) { return scaled(v, 1 / norm(v)); };
    const Vec3 x = unit({c.uniform(), c.uniform(), c.uniform()});
    const Vec3 y = unit(cross(x, {c.uniform(), c.uniform(), c.uniform()}));
    const Mat3 rotation = {x, y, cross(x, y)};
    for (std::size_t first = 0; first < c.result.forces.size(); first += 3) {
      double* force = &c.result.forces[first];
      const Vec3 before = {force[0], force[1], force[2]};
      for (int a = 0; a < 3; ++a) force[a] = dot(rotation[a], before);
    }
    rotate_tensors(c.result.virial, rotation);
    rotate_tensors(c.result.atomic_virial, rotation);
    RC_ASSERT(static_cast<bool>(agree(c.result, c.compute(transformed(c.frame, rotation)), 1e-9)));
  });
}

// The result for a frame whose atom i is atom `source[i]` of the original.
Result gathered(const Result& original, const std::vector<std::size_t>& source) {
  const double copies =
      static_cast<double>(source.size()) / static_cast<double>(original.atomic_energy.size());
  Result result{.energy = original.energy * copies, .virial = original.virial};
  for (double& component : result.virial) component *= copies;
  for (const std::size_t atom : source) {
    result.atomic_energy.push_back(original.atomic_energy[atom]);
    std::copy_n(&original.forces[3 * atom], 3, std::back_inserter(result.forces));
    std::copy_n(&original.atomic_virial[9 * atom], 9, std::back_inserter(result.atomic_virial));
  }
  return result;
}

TEST(Physics, PermutationOnlyRenamesAtoms) {
  for_random_cases([](Case& c) {
    std::vector<std::size_t> source(c.frame.size());
    std::iota(source.begin(), source.end(), 0);
    std::shuffle(source.begin(), source.end(), c.random);
    Frame shuffled = c.frame;
    for (std::size_t atom = 0; atom < source.size(); ++atom) {
      shuffled.positions[atom] = c.frame.positions[source[atom]];
      shuffled.types[atom] = c.frame.types[source[atom]];
    }
    RC_ASSERT(static_cast<bool>(agree(gathered(c.result, source), c.compute(shuffled), 1e-9)));
  });
}

TEST(Physics, ASupercellRepeatsItsCell) {
  for_random_cases([](Case& c) {
    std::array<std::size_t, 3> counts{};
    for (int axis = 0; axis < 3; ++axis)
      counts[axis] = c.frame.cell.periodic[axis] ? 1 + c.random() % 2 : 1;
    const Frame large = replicate(c.frame, counts);
    std::vector<std::size_t> source(large.size());
    for (std::size_t atom = 0; atom < source.size(); ++atom) source[atom] = atom % c.frame.size();
    RC_ASSERT(static_cast<bool>(agree(gathered(c.result, source), c.compute(large), 1e-9)));
  });
}

TEST(Physics, ForcesAreTheEnergysGradient) {
  for_random_cases([](Case& c) {
    std::vector<double> direction(3 * c.frame.size());
    for (double& component : direction) component = c.uniform();
    const double slope = derivative([&](double h) {
      Frame moved = c.frame;
      for (std::size_t i = 0; i < direction.size(); ++i)
        moved.positions[i / 3][i % 3] += h * direction[i];
      return c.compute(moved).energy;
    });
    RC_ASSERT(std::abs(std::inner_product(direction.begin(), direction.end(),
                                          c.result.forces.begin(), slope)) < 1e-7);
  });
}

TEST(Physics, TheVirialIsTheEnergysGradientByStrain) {
  for_random_cases([](Case& c) {
    for (int i = 0; i < 9; ++i) {
      const double slope = derivative([&](double h) {
        Mat3 strain = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
        strain[i / 3][i % 3] += h;
        return c.compute(transformed(c.frame, strain)).energy;
      });
      double atomic_sum = 0;
      for (std::size_t atom = 0; atom < c.frame.size(); ++atom)
        atomic_sum += c.result.atomic_virial[9 * atom + i];
      RC_ASSERT(std::abs(c.result.virial[i] + slope) < 1e-7);
      RC_ASSERT(std::abs(c.result.virial[i] - atomic_sum) < 1e-10);
    }
  });
}

}  // namespace
}  // namespace dpsinter::test
