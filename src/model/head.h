// A head turns each atom's descriptor into one of the model's outputs, such as the atom's energy.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/array.h"
#include "model/network.h"

namespace dpsinter {

// An atom of type t with the descriptor D gets the `width` values
//
//   scale[t] · (net(D, p) - net(0, p) + inner_bias[t]) + bias[t]
//
// where p is the model's `type_input` and then the normalised fparam and aparam. The vacuum term
// net(0, p) is there only for the types that subtract it. model/readout.h does this arithmetic.
struct Head {
  enum class Kind { energy };

  // The name identifies the head in its model, and begins the names of its scale and biases.
  std::string name;
  Kind kind = Kind::energy;
  // The width is the number of values that the head gives for each atom.
  std::size_t width = 1;

  // Each fitting net takes every block's descriptor and then p, and has `width` outputs.
  std::vector<Network> nets;
  // Atoms of type t use nets[net_index[t]]. All types share one net, or else type t has net t.
  std::vector<std::size_t> net_index;
  // A type subtracts the vacuum term if it was trained with DeePMD-kit's `atom_ener`.
  std::vector<bool> subtracts_vacuum;
  // An atom of an excluded type gets its `bias` alone, whatever its net and its scale are.
  std::vector<bool> excluded;

  // These arrays are float64 and [ntypes, width]. With a width of 1 their shape is [ntypes], as it
  // is in files and in Python. DeePMD-kit calls them `out_std`, `bias_atom_e` and `out_bias`.
  Array scale;
  Array inner_bias;
  Array bias;

  std::size_t ntypes() const { return net_index.size(); }
  const Network& net_of(std::size_t type) const { return nets[net_index[type]]; }
  bool shares_net() const { return nets.size() < ntypes(); }

  // The list holds one net for all types, or one net for each.
  void set_nets(std::vector<Network> list);
  // Each type gets a copy of the net that it uses. No result changes.
  void separate_nets();

  bool operator==(const Head&) const = default;
};

// The new head has a scale of 1, no bias and no excluded type. The caller gives it its nets.
Head energy_head(std::size_t ntypes);

// A .dps file and a TensorFlow graph have no flag for an excluded type, and store a scale of zero
// for it. These two functions translate. A type that is read as excluded gets a scale of 1.
Array stored_scale(const Head& head);
void set_stored_scale(Head& head, Array stored);

}  // namespace dpsinter
