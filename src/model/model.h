// A Deep Potential as plain data: descriptor blocks that feed one fitting net per type.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/array.h"
#include "model/network.h"
#include "model/se_a.h"

namespace dpsinter {

// One alternative per kind of descriptor. A hybrid is a list of blocks.
using Block = std::variant<SeABlock>;

// E_i = scale · (network(D, p) - network(0, p) + bias) + out_bias, where p is the normalised fparam
// and aparam, and the second term is there only with `subtract_vacuum`.
struct Fitting {
  Network network;               // Inputs: every block's descriptor, then fparam, then aparam.
  bool subtract_vacuum = false;  // DeePMD-kit's `atom_ener`.

  bool operator==(const Fitting&) const = default;
};

// Extra inputs of the fitting nets enter as (value - mean) · inverse_std.
struct InputScaling {
  Array mean;
  Array inverse_std;

  std::size_t size() const { return mean.size(); }
  bool operator==(const InputScaling&) const = default;
};

// One thing that was done to a model.
struct Step {
  std::string algorithm;
  std::string config;  // A JSON object, from which the step can be replayed.

  bool operator==(const Step&) const = default;
};

struct Model {
  std::vector<std::string> type_map;  // Empty if the file names no elements.
  std::vector<Block> blocks;
  std::vector<Fitting> fittings;  // One per type.
  InputScaling fparam;
  InputScaling aparam;
  // Each [ntypes], and always float64.
  Array atom_bias;  // t_bias_atom_e
  Array out_scale;  // t_out_std
  Array out_bias;   // t_out_bias

  // If set, an atom sees only this many neighbours within rcut(), the nearest of any types, before
  // each block applies its `sel`. PyTorch's models do so.
  std::optional<std::size_t> max_neighbors;

  // Hints, which no result depends on.
  std::optional<double> min_neighbor_distance;  // In the training data.
  std::string training_script;
  std::vector<Step> history;
  std::vector<std::string> caveats;  // Shown as warnings whenever the model is loaded.

  std::size_t ntypes() const { return fittings.size(); }
  double rcut() const;
  std::size_t descriptor_size() const;
  // The widest storage type among the weight matrices and embeddings.
  DType precision() const;

  bool operator==(const Model&) const = default;
};

// What an array is for, which decides what an algorithm may do to it.
enum class Role {
  weight,     // A layer's matrix.
  vector,     // A layer's bias or timestep.
  embedding,  // The coefficients of an embedding that has no network.
  table,      // The coefficients of a table of f and g.
  exact,      // Knots, statistics, energy biases and the last layer's bias: never rounded.
};

// Visits every array under its stable name, such as "fitting.0.layer.1.weight". A name depends only
// on the array's place in the model. Empty arrays are left out unless `with_empty` is set.
void for_each_array(Model& model,
                    const std::function<void(const std::string&, Role, Array&)>& visit,
                    bool with_empty = false);
void for_each_array(const Model& model,
                    const std::function<void(const std::string&, Role, const Array&)>& visit);

}  // namespace dpsinter
