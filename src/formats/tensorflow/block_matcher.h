// What the matchers of all families of descriptors share: the environment matrix with its settings
// and statistics, and the block's embeddings.
#pragma once

#include <map>

#include "formats/tensorflow/match.h"

namespace dpsinter::tensorflow {

class BlockMatcher {
 public:
  BlockMatcher(const Term& matrix, std::size_t ntypes, Terms& all);

  TypePair& pair(std::size_t neighbor) { return block.pairs[centre * block.ntypes + neighbor]; }
  std::size_t slots() const { return first_slot.back(); }
  // The type whose slots `rows` holds, all `count` of them and no others.
  std::size_t neighbor_type(const Term& rows, std::size_t count) const;
  // Fails unless `x` is the first column of `rows`, which has four.
  static void require_scalar_part(const Term& x, const Term& rows);

  // Each returns an index into the block's embeddings, where equal ones are kept once.
  std::size_t add_network(const MatchedNetwork& network);
  // `table` is an Op::tabulate or an Op::table_values.
  std::size_t add_table(const Term& table, std::size_t channels, bool both_signs = false);

  // Records a type's embedding from `width` values of a constant, which must agree with what is
  // known.
  void set_type_values(std::size_t type, const Term& constant, std::size_t first,
                       std::size_t width);
  // Records the gate of the centre and a type from a row of a constant.
  void set_gate(std::size_t neighbor, const Term& constant, std::size_t row);
  // Takes the centre's own values off the end of an embedding's input, if they are there.
  const Term* take_centre_values(const Term* input);

  // D = Tᵀ · T[:, :axes], where T is a sum over N. Returns the sum.
  const Term* match_products(const Term& descriptor);
  std::size_t axes() const { return axes_; }

  // Once every centre type has been matched.
  Block finish(std::vector<std::string>& caveats);

  const Term& environment;
  Terms& terms;
  Block block;
  std::size_t centre = 0;
  std::vector<std::size_t> first_slot;  // For each number in `sel`, and then their sum.

 private:
  std::size_t store(Embedding embedding);
  void read_cutoffs(std::vector<std::string>& caveats);
  std::size_t read_statistics(std::size_t type);

  std::size_t components_;  // Of a slot.
  std::size_t axes_ = 0;
  std::vector<bool> type_known_;
  // Indices into the embeddings, by their constants.
  std::map<std::vector<const Term*>, std::pair<MatchedNetwork, std::size_t>> networks_;
  std::map<std::pair<const Term*, const Term*>, std::size_t> tables_;
  std::map<double, std::vector<std::size_t>> by_fingerprint_;
};

// Each matches the descriptor of `matcher.centre`, and sets the block's family.
void match_se_a(const Term& descriptor, BlockMatcher& matcher);
void match_se_r(const Term& descriptor, BlockMatcher& matcher);
void match_se_t(const Term& descriptor, BlockMatcher& matcher);
// It takes every centre type, because they share most of it.
void match_se_atten(std::span<const Term* const> descriptors, BlockMatcher& matcher);

// The terms of a sum, of which there may be `most`.
std::vector<const Term*> summands(const Term* sum, std::size_t most);

}  // namespace dpsinter::tensorflow
