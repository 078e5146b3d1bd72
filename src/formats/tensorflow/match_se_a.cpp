// se_e2_a: D = Tᵀ · T[:, :axis], where T = Σ_u R_uᵀ · G_u(R_u[:, 0]) / N, and R_u is the part of
// the environment matrix that holds the neighbours of type u.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/error.h"
#include "formats/tensorflow/match.h"
#include "formats/tensorflow/trace.h"
#include "model/validate.h"

namespace dpsinter::tensorflow {
namespace {

// The same for embeddings that are equal, and seldom for others.
double fingerprint(const Embedding& embedding) {
  const auto total = [](const Array& array) {
    return std::accumulate(array.values.begin(), array.values.end(), 0.0);
  };
  double sum = 0;
  if (const auto* spline = std::get_if<Spline>(&embedding)) {
    sum = total(spline->coefficients);
  } else {
    for (const Layer& layer : std::get<Network>(embedding).layers) {
      sum += total(layer.weight) + total(layer.bias);
    }
  }
  return std::isfinite(sum) ? sum : 0;
}

class SeAMatcher {
 public:
  explicit SeAMatcher(Terms& terms) : terms_(terms) {}

  SeABlock match(std::span<const Term* const> descriptors, std::vector<std::string>& caveats) {
    block_.pairs.resize(descriptors.size() * descriptors.size());
    for (centre_ = 0; centre_ < descriptors.size(); ++centre_) {
      // A centre type that is excluded from every pair has a descriptor of zeros.
      if (!descriptors[centre_]->is_zero()) match_descriptor(*descriptors[centre_]);
    }
    if (environment_ == nullptr) fail("every pair of types is excluded");
    for (const Term* descriptor : descriptors) {
      if (descriptor->width != block_.outputs()) refuse(*descriptor, "descriptors of one size");
    }
    with_context(describe(*environment_->node), [&] { read_cutoffs(caveats); });
    read_statistics(caveats);
    return std::move(block_);
  }

 private:
  void match_descriptor(const Term& descriptor) {
    if (descriptor.op != Op::contract || descriptor.groups != 4) {
      refuse(descriptor, "the descriptor se_e2_a, or a layer with a known activation");
    }
    const Term* moments = descriptor.inputs[0];
    const Term* axes = descriptor.inputs[1];
    if (axes != moments && (axes->op != Op::slice || axes->inputs[0] != moments ||
                            axes->groups != 4 || axes->offset != 0)) {
      refuse(*axes, "the first axis_neuron channels");
    }

    const auto scaled = split_constant(moments, Op::multiply);
    const Term* factor = scaled ? scaled->constant : nullptr;
    if (moments->op == Op::divide) factor = moments->inputs[1];
    const std::optional<double> number = factor ? factor->uniform() : std::nullopt;
    if (!number) refuse(*moments, "a division by the number of neighbours");
    double normalization = scaled ? 1 / *number : *number;
    if (scaled && 1 / std::round(normalization) == *number) {
      normalization = std::round(normalization);
    }

    if (block_.channels == 0) {
      block_.channels = moments->width / 4;
      block_.axis_neuron = axes->width / 4;
      block_.normalization = normalization;
    } else if (4 * block_.channels != moments->width || block_.normalization != normalization) {
      refuse(*moments, "the same channels and normalisation for every type");
    }
    match_sum(scaled ? scaled->other : moments->inputs[0]);
  }

  void match_sum(const Term* sum) {
    std::vector<const Term*> pending = {sum};
    for (std::size_t count = 0; !pending.empty(); ++count) {
      const Term& term = *pending.back();
      pending.pop_back();
      if (count > 2 * model_limits::types || term.width != sum->width) {
        refuse(*sum, "one term for each type of neighbour");
      }
      if (term.op == Op::add) {
        pending.insert(pending.end(), term.inputs.rbegin(), term.inputs.rend());
      } else if (term.op == Op::tabulate) {
        add_pair(term, neighbor_type(*term.inputs[1], term.groups));
      } else if (term.op == Op::contract) {
        match_product(term);
      } else if (!term.is_zero()) {
        refuse(term, "the environment times an embedding");
      }
    }
  }

  void match_product(const Term& product) {
    const Term& rows = *product.inputs[0];
    const Term& embedded = *product.inputs[1];
    if (embedded.op != Op::concat) {
      add_pair(embedded, neighbor_type(rows, product.groups));
      return;
    }
    // Up to DeePMD-kit 1.2, the embeddings of all types are joined and meet the whole environment.
    use_environment(rows);
    if (embedded.groups != 1 || embedded.inputs.size() != block_.ntypes() ||
        rows.width != 4 * product.groups) {
      refuse(embedded, "one embedding for each type of neighbour");
    }
    for (std::size_t type = 0; type < block_.ntypes(); ++type) {
      const Term& part = *embedded.inputs[type];
      if (part.width != block_.sel[type] * block_.channels) refuse(part, "sel rows of embedding");
      if (part.width > 0) add_pair(part, type);
    }
  }

  void use_environment(const Term& term) {
    if (term.op != Op::environment || (environment_ != nullptr && environment_ != &term)) {
      refuse(term, "the environment matrix");
    }
    if (environment_ != nullptr) return;
    environment_ = &term;
    block_.sel = read_sel(*term.node);
    first_slot_.resize(block_.ntypes());
    std::exclusive_scan(block_.sel.begin(), block_.sel.end(), first_slot_.begin(), std::size_t{0});
  }

  // The type whose slots `rows` holds, all `count` of them and no others.
  std::size_t neighbor_type(const Term& rows, std::size_t count) {
    const bool sliced = rows.op == Op::slice && rows.groups == 1;
    use_environment(sliced ? *rows.inputs[0] : rows);
    for (std::size_t type = 0; type < block_.ntypes(); ++type) {
      if (rows.offset == 4 * first_slot_[type] && rows.width == 4 * count &&
          count == block_.sel[type] && count > 0) {
        return type;
      }
    }
    refuse(rows, "the slots of one type of neighbour");
  }

  // `embedded` is a table or the output of a network.
  void add_pair(const Term& embedded, std::size_t type) {
    // DeePMD-kit 1.x excludes a pair by an embedding that is a product with zeros.
    if (embedded.op == Op::matmul && embedded.inputs[1]->is_zero()) return;
    TypePair& pair = block_.pairs[centre_ * block_.ntypes() + type];
    if (pair.embedding) refuse(embedded, "one embedding for each type of neighbour");
    const auto [known, is_new] = indices_.try_emplace({&embedded, type});
    if (is_new) known->second = store(match_embedding(embedded, type));
    pair.embedding = known->second;
  }

  Embedding match_embedding(const Term& embedded, std::size_t type) {
    const auto require_input = [&](const Term& x) {
      if (x.op != Op::slice || x.offset != 0 || x.groups != block_.sel[type] ||
          x.width != x.groups || neighbor_type(*x.inputs[0], x.groups) != type) {
        refuse(x, fmt::format("a layer with a known activation, or s(r) of type {}", type));
      }
    };
    if (embedded.op == Op::tabulate) {
      require_input(*embedded.inputs[0]);
      return match_table(embedded, terms_);
    }
    MatchedNetwork matched = match_network(&embedded, terms_);
    require_input(*matched.input);
    return std::move(matched.network);
  }

  // Some versions build a one-sided embedding again for each centre type.
  std::size_t store(Embedding embedding) {
    std::vector<std::size_t>& alike = by_fingerprint_[fingerprint(embedding)];
    terms_.count_steps(alike.size());
    for (const std::size_t index : alike) {
      if (block_.embeddings[index] == embedding) return index;
    }
    alike.push_back(block_.embeddings.size());
    block_.embeddings.push_back(std::move(embedding));
    return alike.back();
  }

  // The op holds both cutoffs in float32, and subtracts them in it.
  void read_cutoffs(std::vector<std::string>& caveats) {
    const Node& node = *environment_->node;
    const std::vector<std::int64_t>& radial_only = node.attribute("sel_r").integers;
    if (std::any_of(radial_only.begin(), radial_only.end(), [](auto n) { return n != 0; })) {
      fail("sel_r is not zero");
    }
    block_.rcut = node.attribute("rcut_r").number;
    block_.rcut_smth = node.attribute("rcut_r_smth").number;
    if (block_.rcut_smth >= block_.rcut) {
      caveats.push_back(fmt::format(
          "rcut_smth ({:g}) is not below rcut ({:g}), so the energy jumps at the cutoff, as it "
          "does in DeePMD-kit",
          block_.rcut_smth, block_.rcut));
      block_.rcut_smth = block_.rcut;
    }
    block_.switch_width = dpsinter::round_to(DType::float32, block_.rcut - block_.rcut_smth);
  }

  void read_statistics(std::vector<std::string>& caveats) {
    for (std::size_t type = 0; type < block_.ntypes(); ++type) {
      std::size_t regular = block_.sel[type];
      for (std::size_t centre = 0; centre < block_.ntypes(); ++centre) {
        regular = std::min(regular, read_statistics(centre, type));
      }
      if (regular == block_.sel[type]) continue;
      caveats.push_back(fmt::format(
          "sel of type {} was enlarged to {}, and DeePMD-kit normalises the added slots unlike the "
          "others. Results differ from DeePMD-kit's for atoms with more than {} neighbours of that "
          "type",
          type, block_.sel[type], regular));
    }
  }

  // Returns how many slots, from the first, have the statistics that the pair is given.
  std::size_t read_statistics(std::size_t centre, std::size_t type) {
    TypePair& pair = block_.pairs[centre * block_.ntypes() + type];
    std::size_t regular = block_.sel[type];
    if (!pair.embedding) return regular;
    const Term& means = *environment_->inputs[0];
    const Term& deviations = *environment_->inputs[1];
    const std::size_t start = centre * environment_->width + 4 * first_slot_[type];
    pair.mean = means.value(start);
    pair.scalar_std = deviations.value(start);
    pair.vector_std = deviations.value(start + 1);

    for (std::size_t index = 0; index < 4 * block_.sel[type]; ++index) {
      const bool scalar = index % 4 == 0;
      const double deviation = deviations.value(start + index);
      const bool as_first = deviation == (scalar ? pair.scalar_std : pair.vector_std);
      // Enlarging sel needs means of zero. It fills the new slots with the first slot's deviations
      // out of order or, in older versions, with ones.
      const bool enlarged =
          index >= 4 && pair.mean == 0 &&
          (deviation == pair.scalar_std || deviation == pair.vector_std || deviation == 1);
      if (means.value(start + index) != (scalar ? pair.mean : 0) || !(as_first || enlarged)) {
        fail(
            "statistics (t_avg, t_std) that differ between the slots or directions of one pair of "
            "types are not supported, and those of types {} and {} do",
            centre, type);
      }
      if (!as_first) regular = std::min(regular, index / 4);
    }
    return regular;
  }

  Terms& terms_;
  SeABlock block_;
  std::size_t centre_ = 0;
  const Term* environment_ = nullptr;
  std::vector<std::size_t> first_slot_;  // By neighbour type.
  // Indices into the block's embeddings.
  std::map<std::pair<const Term*, std::size_t>, std::size_t> indices_;
  std::map<double, std::vector<std::size_t>> by_fingerprint_;
};

}  // namespace

SeABlock match_se_a(std::span<const Term* const> descriptors, Terms& terms,
                    std::vector<std::string>& caveats) {
  return SeAMatcher(terms).match(descriptors, caveats);
}

}  // namespace dpsinter::tensorflow
