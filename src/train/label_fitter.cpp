#include "train/label_fitter.h"

#include "core/error.h"
#include "engine/long_range_term.h"
#include "measure/value_labels.h"

namespace dpsinter::train {

std::function<void(Piece&)> label_fitter(Head head, const std::optional<LongRange>& long_range,
                                         int threads) {
  const auto term =
      long_range ? std::make_shared<LongRangeTerm>(*long_range, EngineOptions{.threads = threads})
                 : nullptr;
  head.nets.clear();
  return [term, head](Piece& piece) {
    for (std::size_t i = 0; i < piece.system.frames.size() && (term || !head.is_energy()); ++i) {
      Frame& frame = piece.system.frames[i];
      with_context(describe_frame(piece.system, i), [&] {
        if (term) return term->subtract_from_labels(frame);
        fit_value_labels(head, frame);
        if (!piece.arrays.empty())
          spread_over_atoms(head, frame, 1, "atomic_weight", piece.arrays[i].value_factors);
      });
    }
  };
}

}  // namespace dpsinter::train
