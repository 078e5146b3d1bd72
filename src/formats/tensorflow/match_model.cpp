// An atom's output: a fitting net, perhaps less its value in a vacuum, then biases and a scale.
#include <algorithm>

#include "core/error.h"
#include "formats/tensorflow/match.h"

#include "model/checks.h"

namespace dpsinter::tensorflow {
namespace {

// output = scale · (core + bias) + out_bias, where each of those has a number for each value.
struct Adjusted {
  const Term* core;
  std::vector<double> bias, scale, out_bias;
};

Adjusted match_adjustments(const Term* output, Terms& terms) {
  const std::size_t width = output->width;
  Adjusted adjusted{output, std::vector(width, 0.0), std::vector(width, 1.0),
                    std::vector(width, 0.0)};
  std::vector<std::pair<Op, const Term*>> outermost_first;
  while (!is_affine(adjusted.core)) {
    const Op op = adjusted.core->op == Op::add ? Op::add : Op::multiply;
    const auto split = split_constant(adjusted.core, op);
    if (!split || split->other->width != width) break;
    terms.count_steps(1 + width / 64);
    outermost_first.emplace_back(op, split->constant);
    adjusted.core = split->other;
  }
  bool scaled = false;
  for (auto step = outermost_first.rbegin(); step != outermost_first.rend(); ++step) {
    const auto [op, constant] = *step;
    scaled |= op == Op::multiply;
    for (std::size_t k = 0; k < width; ++k) {
      if (op == Op::add) {
        (scaled ? adjusted.out_bias : adjusted.bias)[k] += constant->value(k);
      } else {
        adjusted.scale[k] *= constant->value(k);
        adjusted.out_bias[k] *= constant->value(k);
      }
    }
  }
  return adjusted;
}

// (input - mean) · inverse_std, or the bare input in DeePMD-kit 1.0.
std::optional<InputScaling> match_parameter(const Term* term, Op input, Terms& terms) {
  const std::size_t width = term->width;
  if (term->op == input) {
    return InputScaling{Array::of(std::vector(width, 0.0)), Array::of(std::vector(width, 1.0))};
  }
  const auto scaled = split_constant(term, Op::multiply);
  if (!scaled || scaled->other->op != Op::subtract || scaled->other->inputs[0]->op != input) {
    return std::nullopt;
  }
  InputScaling scaling{terms.expand(*scaled->other->inputs[1], {width}),
                       terms.expand(*scaled->constant, {width})};
  scaling.mean.dtype = scaling.inverse_std.dtype = DType::float64;
  return scaling;
}

struct FittingNet {
  MatchedNetwork network;
  const Term* descriptor;
  InputScaling fparam;
  InputScaling aparam;

  bool same_parameters(const InputScaling& frame, const InputScaling& atom) const {
    return fparam == frame && aparam == atom;
  }
};

FittingNet match_fitting_net(const Term* output, Terms& terms) {
  if (!is_affine(output)) refuse(*output, "the last layer of a fitting net");
  const MatchedNetwork matched = match_network(output, terms);
  FittingNet net{matched, matched.input};
  // Each kind of parameter is appended by a concatenation of its own.
  const auto take = [&](Op input, InputScaling& scaling) {
    const Term& joined = *net.descriptor;
    if (joined.op != Op::concat || joined.groups != 1 || joined.inputs.size() != 2) return;
    if (auto found = match_parameter(joined.inputs[1], input, terms)) {
      scaling = std::move(*found);
      net.descriptor = joined.inputs[0];
    }
  };
  take(Op::aparam, net.aparam);
  take(Op::fparam, net.fparam);
  return net;
}

// `atom_ener` makes the core net - vacuum or, before DeePMD-kit 2.2, net + (atom_ener - vacuum).
// Returns the second term, if there is one, and leaves the first as the core.
const Term* split_vacuum(Adjusted& energy) {
  const Term& core = *energy.core;
  if (core.op == Op::subtract) {
    energy.core = core.inputs[0];
    return core.inputs[1];
  }
  if (core.op != Op::add || core.inputs[1]->op != Op::subtract) return nullptr;
  const Term& shift = *core.inputs[1];
  if (!shift.inputs[0]->is_constant()) return nullptr;
  energy.core = core.inputs[0];
  energy.bias[0] += shift.inputs[0]->value(0);
  return shift.inputs[1];
}

// The pieces of a descriptor: each block's, and type embeddings.
void flatten(const Term* term, std::vector<const Term*>& pieces, std::size_t depth = 0) {
  if (pieces.size() > 2 * model_limits::blocks) refuse(*term, "fewer descriptors");
  if (term->op != Op::concat || term->groups != 1 || depth > 3) return pieces.push_back(term);
  for (const Term* part : term->inputs) flatten(part, pieces, depth + 1);
}

class ModelMatcher {
 public:
  explicit ModelMatcher(Terms& terms) : terms_(terms) {}

  MatchedModel match(const Traced& traced, Head::Kind kind) {
    const std::vector<const Term*>& outputs = traced.outputs;
    model_.ntypes = outputs.size();
    const std::size_t first = std::ranges::find_if(outputs, std::identity()) - outputs.begin();
    require_count("the width of the output", outputs[first]->width, model_limits::width);
    Head& head = model_.heads.emplace_back(
        make_head(kind, model_.ntypes, kind == Head::Kind::energy ? 1 : outputs[first]->width));
    // A type with no output gets the first one's net, which is never run.
    for (std::size_t type = 0; type < model_.ntypes; ++type)
      match_type(type, outputs[outputs[type] != nullptr ? type : first]);
    for (std::size_t type = 0; type < model_.ntypes; ++type) {
      if (outputs[type] == nullptr) leave_out(type, first, traced);
    }
    set_stored_scale(head, head.scale);
    const bool shared = std::ranges::all_of(networks_, [&](const MatchedNetwork& network) {
      return network.layers == networks_[0].layers;
    });
    std::vector<Network> nets(shared ? 1 : networks_.size());
    for (std::size_t net = 0; net < nets.size(); ++net) nets[net] = networks_[net].copy(terms_);
    head.set_nets(std::move(nets));
    match_descriptors();
    complete_type_input();
    if (table_ != nullptr) add_short_range();
    MatchedModel matched{std::move(model_)};
    for (const Term* environment : environments_) matched.environments.push_back(environment->node);
    return matched;
  }

 private:
  void match_type(std::size_t type, const Term* term) {
    Head& head = model_.head();
    if (term->width != head.width)
      refuse(*term, fmt::format("{} for each atom", describe_output(head)));
    const auto short_range = match_short_range(term);
    if (networks_.empty() && short_range) table_ = short_range->table;
    if ((short_range ? short_range->table : nullptr) != table_)
      refuse(*term, "one short-range table for every type");
    if (short_range) table_biases_.push_back(short_range->bias);

    Adjusted energy = match_adjustments(short_range ? short_range->network : term, terms_);
    const Term* vacuum = head.is_energy() ? split_vacuum(energy) : nullptr;
    const MatchedTensor tensor =
        head.takes_vectors() ? match_tensor(energy.core, head.kind) : MatchedTensor{energy.core};
    const FittingNet net = match_fitting_net(tensor.net_output, terms_);
    if (networks_.empty()) {
      model_.fparam = net.fparam;
      model_.aparam = net.aparam;
    } else if (!net.same_parameters(model_.fparam, model_.aparam)) {
      refuse(*energy.core, "the same fparam and aparam for every type");
    }
    if (vacuum != nullptr) match_vacuum(*vacuum, net);
    flatten(net.descriptor, pieces_.emplace_back());
    if (pieces_.back().size() != pieces_[0].size())
      refuse(*net.descriptor, "the same descriptors for every type");
    if (head.takes_vectors()) require_own_features(tensor);
    if (networks_.empty()) head.full_matrix = tensor.full_matrix;
    if (head.full_matrix != tensor.full_matrix)
      refuse(*energy.core, "the same fit_diag for every type");
    networks_.push_back(net.network);
    head.subtracts_vacuum[type] = vacuum != nullptr;
    const double factor = tensor.full_matrix ? 2 : 1;
    for (std::size_t k = 0; k < head.width; ++k) {
      head.inner_bias.values[type * head.width + k] = energy.bias[k] / factor;
      head.scale.values[type * head.width + k] = energy.scale[k] * factor;
      head.bias.values[type * head.width + k] = energy.out_bias[k];
    }
  }

  void require_own_features(const MatchedTensor& tensor) const {
    std::vector<const Term*> own;
    for (const Term* piece : pieces_.back()) {
      if (!piece->is_constant())
        own.push_back(piece->op == Op::contract ? piece->inputs[0] : nullptr);
    }
    if (own != tensor.features)
      refuse(*tensor.net_output, "a net of the descriptor whose vectors it weights");
  }

  // The graph still works out such a type's descriptor, which further training may need.
  void leave_out(std::size_t type, std::size_t first, const Traced& traced) {
    Head& head = model_.head();
    if (head.is_energy()) fail("the energy leaves out the atoms of type {}", type);
    for (Array* array : {&head.scale, &head.inner_bias, &head.bias})
      std::fill_n(&array->values[type * head.width], head.width, 0.0);
    for (const Term*& piece : pieces_[type]) {
      const std::vector<const Term*> all = traced.for_all_types(piece, first);
      if (all.empty() && !piece->is_constant()) refuse(*piece, "a descriptor for every type");
      if (!all.empty()) piece = all[type];
    }
  }

  // A graph gives its net the type embedding of the selected types alone.
  void complete_type_input() {
    const Array& whole = model_.blocks.back().types.values;
    if (model_.head().is_energy() || model_.type_input.shape != whole.shape) return;
    for (std::size_t i = 0; i < whole.size(); ++i) {
      if (model_.head().excluded[i / whole.shape[1]]) model_.type_input.values[i] = whole[i];
    }
  }

  void match_vacuum(const Term& vacuum, const FittingNet& net) {
    const FittingNet empty = match_fitting_net(&vacuum, terms_);
    const Term& input = *empty.descriptor;
    const bool keeps_type = input.op == Op::concat && input.groups == 1 &&
                            input.inputs.size() == 2 && net.descriptor->op == Op::concat &&
                            input.inputs[1] == net.descriptor->inputs.back() &&
                            input.inputs[1]->is_constant();
    const bool same_network = empty.network.layers == net.network.layers ||
                              empty.network.copy(terms_) == net.network.copy(terms_);
    if (!(keeps_type ? input.inputs[0] : &input)->is_zero() || !same_network ||
        !empty.same_parameters(net.fparam, net.aparam) ||
        vacuum_keeps_type_.value_or(keeps_type) != keeps_type) {
      refuse(vacuum, "the same fitting net with a descriptor of zeros");
    }
    vacuum_keeps_type_ = keeps_type;
  }

  void match_descriptors() {
    for (std::size_t index = 0; index < pieces_[0].size(); ++index) {
      std::vector<const Term*> piece(pieces_.size());
      for (std::size_t type = 0; type < piece.size(); ++type) piece[type] = pieces_[type][index];
      if (index > 0 && std::ranges::all_of(piece, &Term::is_constant)) {
        add_type_embedding(piece,
                           index + 1 == pieces_[0].size() && vacuum_keeps_type_.value_or(true));
        continue;
      }
      auto [block, environment] = match_block(piece, terms_, model_.caveats);
      model_.blocks.push_back(std::move(block));
      environments_.push_back(environment);
    }
  }

  // It is the fitting net's own input, or as in PyTorch's models the end of the last block.
  void add_type_embedding(const std::vector<const Term*>& piece, bool own_input) {
    Array values{{piece.size(), piece[0]->width}};
    for (const Term* term : piece) {
      if (term->width != piece[0]->width) refuse(*term, "descriptors of one size");
      const Array row = terms_.values_of(*term);
      values.values.insert(values.values.end(), row.values.begin(), row.values.end());
    }
    if (own_input) {
      model_.type_input = std::move(values);
      return;
    }
    Block& block = model_.blocks.back();
    auto* atten = std::get_if<SeAtten>(&block.family);
    if (block.types.values.empty()) block.types.values = values;
    if (atten == nullptr || atten->appends_type || block.types.values != values)
      refuse(*piece[0], "a known descriptor");
    atten->appends_type = true;
  }

  void add_short_range() {
    ShortRange table = copy_short_range(*table_, model_.ntypes, terms_);
    table.bias = Array::of(table_biases_);
    table.block = std::ranges::find(environments_, table_->inputs[0]) - environments_.begin();
    if (table.block == environments_.size()) refuse(*table_, "the neighbours of a descriptor");
    if (model_.blocks[table.block].pooled() && model_.ntypes > 1) {
      model_.caveats.emplace_back(
          "with se_atten, DeePMD-kit reads a graph's short-range table as if every neighbour had "
          "type 0. dpsinter uses their own types, so results differ where the table acts");
    }
    model_.short_range = std::move(table);
  }

  Terms& terms_;
  Model model_;
  // By type.
  std::vector<MatchedNetwork> networks_;
  std::vector<std::vector<const Term*>> pieces_;
  std::vector<double> table_biases_;

  std::vector<const Term*> environments_;  // By block.
  const Term* table_ = nullptr;
  std::optional<bool> vacuum_keeps_type_;
};

}  // namespace

MatchedModel match_model(const Traced& traced, Head::Kind kind, Terms& terms) {
  return ModelMatcher(terms).match(traced, kind);
}

}  // namespace dpsinter::tensorflow
