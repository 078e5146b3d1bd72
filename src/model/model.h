// A Deep Potential as plain data: descriptor blocks that feed one fitting net per type.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/array.h"
#include "model/block.h"

namespace dpsinter {

// E_i = scale · (network(D, p) - network(0, p) + bias) + out_bias, where p is the model's
// type_input and the normalised fparam and aparam. The second term is there only with
// `subtract_vacuum`.
struct Fitting {
  // Inputs: every block's descriptor, and then p. Where all types share one, only the first has it.
  Network network;
  bool subtract_vacuum = false;  // DeePMD-kit's `atom_ener`.

  bool operator==(const Fitting&) const = default;
};

// Extra inputs of the fitting nets enter as (value - mean) · inverse_std.
struct InputScaling {
  Array mean;
  Array inverse_std;
  // Empty, or for fparam the values of a frame that has none: DeePMD-kit's `default_fparam`.
  std::vector<double> defaults;

  std::size_t size() const { return mean.size(); }
  // Whether every frame has to bring values of its own.
  bool required() const { return size() > 0 && defaults.empty(); }
  const std::vector<double>& or_defaults(const std::vector<double>& given) const {
    return given.empty() ? defaults : given;
  }
  // `values` holds any number of rows. If it holds none, the defaults are used.
  void append_normalized(std::span<const double> values, std::vector<double>& out) const;
  bool operator==(const InputScaling&) const = default;
};

// `use_srtab`: a pair potential that takes over from an atom's energy as its neighbours come close.
struct ShortRange {
  std::size_t block = 0;
  double alpha = 0;  // `smin_alpha`
  double inner = 0;  // `sw_rmin`
  double outer = 0;  // `sw_rmax`
  double start = 0;  // The table's first distance,
  double step = 0;   // and the width of its intervals.
  // [centre type, neighbour type, interval, 4]: cubics in the fraction of an interval, with the
  // highest power first.
  Array coefficients;
  Array bias;  // [ntypes]: added to an atom's half of its pairs' energies.
  // A graph's table sees the neighbours in the block's slots, and gives half of a pair's virial to
  // the centre. Any other sees all of the model's neighbours but those that the block hides.
  bool from_graph = false;

  std::size_t intervals() const { return coefficients.shape[2]; }
  bool operator==(const ShortRange&) const = default;
};

// One thing that was done to a model.
struct Step {
  std::string algorithm;
  std::string config;  // A JSON object, from which the step can be replayed.

  bool operator==(const Step&) const = default;
};

struct Model {
  std::vector<std::string> type_map;  // Empty if the file names no elements.
  std::vector<Block> blocks;          // Several for a hybrid.
  std::vector<Fitting> fittings;      // One per type.
  // [ntypes, width], or empty: the type embedding that a graph gives its fitting net.
  Array type_input;
  InputScaling fparam;
  InputScaling aparam;
  // Each [ntypes], and always float64.
  Array atom_bias;  // t_bias_atom_e
  Array out_scale;  // t_out_std
  Array out_bias;   // t_out_bias

  std::optional<ShortRange> short_range;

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
  std::size_t type_input_size() const { return type_input.empty() ? 0 : type_input.shape.back(); }
  std::span<const double> type_input_of(std::size_t type) const {
    return std::span(type_input.values).subspan(type * type_input_size(), type_input_size());
  }
  // Of the fitting nets.
  std::size_t input_size() const {
    return descriptor_size() + type_input_size() + fparam.size() + aparam.size();
  }
  bool shares_fitting() const { return fittings.size() > 1 && fittings[1].network.layers.empty(); }
  const Network& network_of(std::size_t type) const {
    return fittings[shares_fitting() ? 0 : type].network;
  }
  // The widest storage type among the weight matrices and embeddings.
  DType precision() const;

  bool operator==(const Model&) const = default;
};

bool has_tables(const Block& block);
bool has_tables(const Model& model);

// What an array is for, which decides what an algorithm may do to it.
enum class Role {
  weight,     // A layer's matrix.
  vector,     // A layer's bias or timestep, or values that stand for a type.
  embedding,  // The coefficients of an embedding that has no network.
  table,      // The coefficients of a pair's table.
  exact,  // Knots, statistics, projections, energy biases and the last layer's bias: never rounded.
};

// Visits every array under its stable name, such as "fitting.0.layer.1.weight". A name depends only
// on the array's place in the model. Empty arrays are left out unless `with_empty` is set.
void for_each_array(Model& model,
                    const std::function<void(const std::string&, Role, Array&)>& visit,
                    bool with_empty = false);
void for_each_array(const Model& model,
                    const std::function<void(const std::string&, Role, const Array&)>& visit);

}  // namespace dpsinter
