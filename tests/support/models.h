// Seeded random models and frames, and comparisons of results.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

#include "engine/engines.h"

namespace dpsinter::test {

struct ModelSpec {
  std::vector<std::size_t> sel = {40, 40};
  double rcut = 4;
  std::vector<std::size_t> embedding = {5, 10, 20};
  std::size_t axes = 3;
  std::vector<std::size_t> fitting = {17, 17, 34};  // Residual wherever the widths allow.
  Activation activation = {Activation::Kind::tanh};
  std::size_t fparam = 0;
  std::size_t aparam = 0;
  bool subtract_vacuum = false;
  double second_rcut = 0;  // If positive, there is a second block.
  Family family = SeA{};   // Its axes and attention layers are filled in.
  std::size_t attention_layers = 0;
  std::size_t attention_width = 7;
  TypeMode types = TypeMode::none;
  bool two_sided = false;
  Damping damping = Damping::none;
  double protection = 0;
  bool short_range = false;
};

// Small models of every family, with every way of taking types. Their energies are smooth.
std::vector<ModelSpec> smooth_families();
// The same, and then those whose energy jumps at the cutoff.
std::vector<ModelSpec> every_family();

Model random_model(const ModelSpec& spec = {}, std::uint32_t seed = 1);
// The model must have three types. They come to share one net, the first subtracts the vacuum term,
// and the last is excluded.
Model with_varied_head(Model model);

// The model's net comes to give this kind of output, and its last type is not selected.
Model with_values(Model model, Head::Kind kind, bool full_matrix = false);

// The original has other last layers. The atoms of `frame` are spread over all weights from 0 to 1.
Model with_random_guard(Model model, const Frame& frame);

// In a skewed cell at about 0.06 atoms per Å³, with no two atoms within 0.9 Å.
Frame random_frame(const Model& model, std::size_t atoms, std::uint32_t seed = 1);

// Atoms of types 0 and 1 in open space, along a direction that is no axis.
Frame dimer(double distance);

std::shared_ptr<const Model> share(Model model);

// The reference engine, then the CPU engine in each precision with each instruction set.
std::vector<EngineOptions> every_engine();
std::string name_of(const EngineOptions& options);

double largest_difference(std::span<const double> a, std::span<const double> b);

// Whether every output is within `tolerance`, times the largest force where that is above 1.
testing::AssertionResult agree(const Result& a, const Result& b, double tolerance);

// Checks every case under `reference` against the corpus's tolerances. `float32_labels` is for
// labels that were themselves computed in float32.
void expect_reference_values(Evaluator& evaluator, const std::filesystem::path& reference,
                             bool float32_labels);

}  // namespace dpsinter::test
