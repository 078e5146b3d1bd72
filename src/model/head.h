// A head turns each atom's descriptor into one of the model's outputs, such as the atom's energy.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/array.h"
#include "model/network.h"

namespace dpsinter {

// An atom of type t with the descriptor D gets the `width` values
//
//   scale[t] · (net(D, p) - net(0, p) + inner_bias[t]) + bias[t]
//
// where p is the model's `type_input` and then the normalised fparam and aparam. The vacuum term
// net(0, p) is there only for the types that subtract it. model/readout.h does this arithmetic. For
// a dipole or a polarisability, the net's outputs first weight the vector part of T, as in
// model/value_readout.h.
struct Head {
  enum class Kind { energy, dipole, polar, dos, property };

  // The name is that of the output's label in a data set, such as "polarizability".
  std::string name;
  Kind kind = Kind::energy;
  // The width is the number of values that the head gives for each atom.
  std::size_t width = 1;
  // A polarisability's net gives a whole matrix with this, and else a diagonal: `fit_diag` is off.
  bool full_matrix = false;
  // A frame has the mean of its atoms' values with this, and else their sum.
  bool intensive = false;

  // Each fitting net takes every block's descriptor and then p, and has net_outputs() outputs.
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
  bool is_energy() const { return kind == Kind::energy; }
  bool takes_vectors() const { return kind == Kind::dipole || kind == Kind::polar; }
  // `channels` is the model's vector_channels().
  std::size_t net_outputs(std::size_t channels) const;
  // Returns whether the atoms of a type need no work, because their values are constants. An energy
  // may still come from a short-range table.
  bool skips(std::size_t type) const { return !is_energy() && excluded[type]; }
  bool shares_net() const { return nets.size() < ntypes(); }

  // The list holds one net for all types, or one net for each.
  void set_nets(std::vector<Network> list);
  // Each type gets a copy of the net that it uses. No result changes.
  void separate_nets();

  bool operator==(const Head&) const = default;
};

// The new head has a scale of 1, no bias and no excluded type. The caller gives it its nets.
// Only a density of states and a property take their `width` from here.
Head make_head(Head::Kind kind, std::size_t ntypes, std::size_t width = 1);

// These names are those of `fitting_net.type` in DeePMD-kit's input, such as "ener" and "polar".
std::string_view name_of(Head::Kind kind);
std::optional<Head::Kind> head_kind_named(std::string_view name);
// Returns the head's output in words, such as "a dipole" or "the property gap".
std::string describe_output(const Head& head);

// A .dps file and a TensorFlow graph have no flag for an excluded type, and store a scale of zero
// for it. These two functions translate. A type that is read as excluded gets a scale of 1.
Array stored_scale(const Head& head);
void set_stored_scale(Head& head, Array stored);

}  // namespace dpsinter
