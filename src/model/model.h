// A Deep Potential as plain data: descriptor blocks that feed heads.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/array.h"
#include "model/block.h"
#include "model/guard.h"
#include "model/head.h"
#include "model/long_range.h"

namespace dpsinter {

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
  std::size_t ntypes = 0;
  // The descriptor is the outputs of all blocks, in order. Only a hybrid has more than one block.
  std::vector<Block> blocks;
  // Every head takes the same descriptor. A valid model has one head.
  std::vector<Head> heads;
  // [ntypes, width], or empty: the type embedding that a graph gives its fitting net.
  Array type_input;
  InputScaling fparam;
  InputScaling aparam;

  std::optional<ShortRange> short_range;
  std::optional<LongRange> long_range;

  // If set, an atom sees only this many neighbours within rcut(), the nearest of any types, before
  // each block applies its `sel`. PyTorch's models do so.
  std::optional<std::size_t> max_neighbors;

  std::optional<Guard> guard;

  // Hints, which no result depends on.
  std::optional<double> min_neighbor_distance;  // In the training data.
  std::string training_script;
  std::vector<Step> history;
  std::vector<std::string> caveats;  // Shown as warnings whenever the model is loaded.

  Head& head() { return heads.front(); }
  const Head& head() const { return heads.front(); }
  double rcut() const;
  std::size_t descriptor_size() const;
  std::size_t vector_channels() const;
  std::size_t net_outputs() const { return head().net_outputs(vector_channels()); }
  std::size_t type_input_size() const { return type_input.empty() ? 0 : type_input.shape.back(); }
  std::span<const double> type_input_of(std::size_t type) const {
    return std::span(type_input.values).subspan(type * type_input_size(), type_input_size());
  }
  // Of the fitting nets.
  std::size_t input_size() const {
    return descriptor_size() + type_input_size() + fparam.size() + aparam.size();
  }
  bool takes_parameters() const { return fparam.size() + aparam.size() > 0; }
  // The widest storage type among the weight matrices and embeddings.
  DType precision() const;

  bool operator==(const Model&) const = default;
};

// Both fail unless the model has that kind of output, and say what it has.
void require_energy(const Model& model);
void require_values(const Model& model);

bool has_tables(const Block& block);
bool has_tables(const Model& model);
void drop_tables(Block& block);

// What an array is for, which decides what an algorithm may do to it.
enum class Role {
  weight,     // A layer's matrix.
  vector,     // A layer's bias or timestep, or values that stand for a type.
  embedding,  // The coefficients of an embedding that has no network.
  table,      // The coefficients of a pair's table.
  exact,  // Knots, statistics, projections, energy biases and the last layer's bias: never rounded.
};

// Visits every array under its stable name, such as "fitting.0.layer.1.weight". A name depends only
// on the array's place in the model. Empty arrays are left out unless `with_empty` is set. Those of
// a guard, its original and a long-range part are always left out.
void for_each_array(Model& model,
                    const std::function<void(const std::string&, Role, Array&)>& visit,
                    bool with_empty = false);
void for_each_array(const Model& model,
                    const std::function<void(const std::string&, Role, const Array&)>& visit);

}  // namespace dpsinter
