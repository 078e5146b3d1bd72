#include "measure/crystal.h"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <deque>
#include <numbers>

#include "core/error.h"
#include "core/progress.h"
#include "measure/edits.h"
#include "measure/errors.h"
#include "measure/subsets.h"

namespace dpsinter {
namespace {

using Eigen::VectorXd;

// These two are in eV/Å and Å. The tolerance is some times the rounding of float32 forces.
constexpr double relaxed_force = 1e-4;
constexpr double longest_move = 0.1;
constexpr int most_relaxation_steps = 2000;
constexpr std::size_t remembered_steps = 30;
constexpr double typical_stiffness = 20;  // In eV/Å².

constexpr double elastic_strain = 0.005;
constexpr double phonon_displacement = 0.01;          // In Å.
constexpr double supercell_length = 10;               // In Å.
constexpr double thz_per_root_stiffness = 15.633304;  // This is √(eV / Å² / u) / 2π.

constexpr std::array<std::array<int, 2>, 6> voigt = {
    {{0, 0}, {1, 1}, {2, 2}, {1, 2}, {0, 2}, {0, 1}}};

// This is L-BFGS with no line search, because float32 energies are too coarse for one.
VectorXd minimise(VectorXd x, const std::function<VectorXd(const VectorXd&)>& gradient_at) {
  std::deque<std::pair<VectorXd, VectorXd>> history;
  VectorXd gradient = gradient_at(x);
  for (int step = 0; gradient.lpNorm<Eigen::Infinity>() > relaxed_force; ++step) {
    if (step == most_relaxation_steps) fail("it does not relax in {} steps", step);
    VectorXd move = -gradient;
    std::vector<double> shares(history.size());
    for (std::size_t i = history.size(); i-- > 0;) {
      const auto& [moved, change] = history[i];
      shares[i] = moved.dot(move) / moved.dot(change);
      move -= shares[i] * change;
    }
    move /= typical_stiffness;
    for (std::size_t i = 0; i < history.size(); ++i) {
      const auto& [moved, change] = history[i];
      move += (shares[i] - change.dot(move) / moved.dot(change)) * moved;
    }
    move *= std::min(1.0, longest_move / move.lpNorm<Eigen::Infinity>());
    x += move;
    VectorXd next = gradient_at(x);
    if (move.dot(next - gradient) > 0) history.emplace_back(move, next - gradient);
    if (history.size() > remembered_steps) history.pop_front();
    gradient = std::move(next);
  }
  return x;
}

// The strains are in Voigt's order, so a shear counts twice.
Frame strained(const Frame& frame, std::span<const double> strains) {
  Mat3 matrix = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  for (std::size_t i = 0; i < strains.size(); ++i) {
    matrix[voigt[i][0]][voigt[i][1]] += strains[i] / 2;
    matrix[voigt[i][1]][voigt[i][0]] += strains[i] / 2;
  }
  return deformed(frame, matrix);
}

// Returns the relaxed frame, with its labels.
Frame relaxed(const ForceField& field, const Frame& start, bool with_cell) {
  const auto moves = static_cast<Eigen::Index>(3 * start.size());
  // A strain times this length is about as stiff as an atom's position.
  const double length = 2 * std::sqrt(static_cast<double>(start.size()));
  const auto frame_at = [&](const VectorXd& x) {
    Frame frame = start;
    for (Eigen::Index i = 0; i < moves; ++i) frame.positions[i / 3][i % 3] += x[i];
    const VectorXd strains = x.tail(x.size() - moves) / length;
    frame = strained(frame, {strains.data(), static_cast<std::size_t>(strains.size())});
    frame.labels = field(frame);
    return frame;
  };
  const auto gradient_at = [&](const VectorXd& x) {
    const Labels labels = frame_at(x).labels;
    VectorXd gradient(x.size());
    for (Eigen::Index i = 0; i < moves; ++i) gradient[i] = -labels.forces[i];
    for (Eigen::Index i = moves; i < x.size(); ++i)
      gradient[i] = -labels.virial[3 * voigt[i - moves][0] + voigt[i - moves][1]] / length;
    return gradient;
  };
  return frame_at(minimise(VectorXd::Zero(moves + (with_cell ? 6 : 0)), gradient_at));
}

std::array<double, 6> elastic_row(const ForceField& field, const Frame& crystal, std::size_t row) {
  std::array<double, 6> constants{};
  for (const double sign : {-1.0, 1.0}) {
    std::array<double, 6> strains{};
    strains[row] = sign * elastic_strain;
    const Frame frame = relaxed(field, strained(crystal, strains), /*with_cell=*/false);
    const std::vector<double> stress = stress_of(frame.cell, frame.labels.virial);
    for (std::size_t i = 0; i < 6; ++i)
      constants[i] +=
          sign * gigapascals * stress[3 * voigt[i][0] + voigt[i][1]] / (2 * elastic_strain);
  }
  return constants;
}

// The given cell decides its size, so that two models get the same one.
std::array<std::size_t, 3> supercell_of(const Frame& frame) {
  std::array<std::size_t, 3> counts = {1, 1, 1};
  const auto length = [&](int axis) {
    return static_cast<double>(counts[axis]) * norm(frame.cell.vectors[axis]);
  };
  while (true) {
    const int shortest = std::min({0, 1, 2}, [&](int a, int b) { return length(a) < length(b); });
    const std::size_t atoms = frame.size() * counts[0] * counts[1] * counts[2];
    if (length(shortest) >= supercell_length ||
        atoms + atoms / counts[shortest] > most_crystal_atoms)
      return counts;
    ++counts[shortest];
  }
}

std::vector<double> phonon_frequencies(const ForceField& field, Frame frame,
                                       const std::vector<double>& masses) {
  const auto size = static_cast<Eigen::Index>(3 * frame.size());
  const auto mass = [&](Eigen::Index i) { return masses[frame.types[i / 3]]; };
  Eigen::MatrixXd dynamical(size, size);
  Progress progress("phonons", size);
  for (Eigen::Index i = 0; i < size; ++i) {
    double& coordinate = frame.positions[i / 3][i % 3];
    const double rest = std::exchange(coordinate, coordinate + phonon_displacement);
    const std::vector<double> above = field(frame).forces;
    coordinate = rest - phonon_displacement;
    const std::vector<double> below = field(frame).forces;
    coordinate = rest;
    for (Eigen::Index j = 0; j < size; ++j)
      dynamical(i, j) =
          (below[j] - above[j]) / (2 * phonon_displacement * std::sqrt(mass(i) * mass(j)));
    progress.advance();
  }
  const Eigen::MatrixXd symmetric = (dynamical + dynamical.transpose()) / 2;
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(symmetric, Eigen::EigenvaluesOnly);
  std::vector<double> frequencies;
  for (const double value : solver.eigenvalues())
    frequencies.push_back(
        std::copysign(thz_per_root_stiffness * std::sqrt(std::abs(value)), value));
  std::ranges::sort(frequencies, std::greater(), [](double value) { return std::abs(value); });
  for (int translation = 0; translation < 3; ++translation) frequencies.pop_back();
  std::ranges::sort(frequencies);
  return frequencies;
}

}  // namespace

void require_crystal(const Frame& frame) {
  if (std::ranges::count(frame.cell.periodic, true) < 3 || frame.size() == 0 ||
      frame.real_atoms() < frame.size())
    fail("it is no crystal: it needs three periodic axes, and atoms that are all real");
  if (frame.size() > most_crystal_atoms)
    fail("its {} atoms are past the limit of {}; give a smaller cell first", frame.size(),
         most_crystal_atoms);
}

CrystalProperties crystal_properties(const ForceField& field, const Frame& crystal,
                                     const std::vector<double>& masses) {
  const Frame cell = relaxed(field, crystal, /*with_cell=*/true);
  CrystalProperties found{.energy_per_atom =
                              cell.labels.energy.value() / static_cast<double>(cell.size())};
  for (int axis = 0; axis < 3; ++axis) {
    const Vec3& next = cell.cell.vectors[(axis + 1) % 3];
    const Vec3& last = cell.cell.vectors[(axis + 2) % 3];
    found.lengths[axis] = norm(cell.cell.vectors[axis]);
    found.angles[axis] =
        std::acos(dot(next, last) / norm(next) / norm(last)) * 180 / std::numbers::pi;
  }
  for (std::size_t row = 0; row < 6; ++row) found.elastic[row] = elastic_row(field, cell, row);

  const Frame supercell = replicate(cell, supercell_of(crystal));
  found.supercell_atoms = supercell.size();
  for (const int type : types_in(supercell)) {
    const auto atom = std::ranges::find(supercell.types, type) - supercell.types.begin();
    const Frame vacancy = relaxed(field, without_atom(supercell, atom), /*with_cell=*/false);
    found.vacancy_energies[type] =
        vacancy.labels.energy.value() -
        static_cast<double>(vacancy.real_atoms()) * found.energy_per_atom;
  }
  found.frequencies = phonon_frequencies(field, supercell, masses);
  return found;
}

}  // namespace dpsinter
