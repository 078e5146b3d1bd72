// How the quantities inside a model vary over frames, and how much each matters to the forces.
// docs/developers/maths.md has the derivation.
#pragma once

#include <map>
#include <tuple>

#include "compress/calibration.h"
#include "compress/linear.h"

namespace dpsinter {

class Spreads {
 public:
  using Place = train::Trace::Place;

  Spreads(const Model& model, const Places& places, const System& usual, const System& disturbed,
          const System& dimers, int threads);

  // For centres of one type, or of all. The variation is about the mean, but about zero for T,
  // which has no bias to take the mean, and with `about_zero`.
  linear::Spread of(Place place, std::size_t index, std::optional<std::size_t> type,
                    bool about_zero = false) const;
  // For the centres that use the model's fitting net number `net`.
  linear::Spread of_net(Place place, std::size_t layer, std::size_t net,
                        bool about_zero = false) const {
    return of(place, layer, shared_ ? std::nullopt : std::optional(net), about_zero);
  }

 private:
  struct Sums {
    double weight = 0;
    linear::Spread spread;
  };

  // `weights` is [frame][atom].
  void add(const train::Trace& trace, const std::vector<std::vector<double>>& weights);

  bool shared_;
  std::map<std::tuple<Place, std::size_t, std::size_t>, Sums> sums_;
};

}  // namespace dpsinter
