#include "train/repulsion.h"

#include <cmath>

#include "core/random.h"
#include "systems/neighbor_grid.h"

namespace dpsinter::train {
namespace {

// One batch in this many gains a frame, which costs as much as any other.
constexpr std::size_t squeeze_every = 8;
// Two elements that stay further apart than this, in Å, may only be dilute, and need not repel.
constexpr double widest_core = 3;
// These three distances are multiples of the shortest that the data has for a pair of types. A pair
// is taken from within the first, and is pushed to between the second and 1. No other pair may come
// closer than the third, or that one would supply the force.
constexpr double partner_reach = 1.7;
constexpr double deepest_squeeze = 0.8;
constexpr double closest_bystander = 0.85;
// The least repulsion is the data's RMS force at the shortest distance. It grows by this many times
// that force for each share of the distance that is lost. With half of this, water's oxygen atoms
// still attracted each other in some surroundings.
constexpr double stiffness = 40;
// A type is bonded to another if each of its atoms in the data has one of those within this
// distance, in Å. A bond is stretched to at most this multiple of the longest that the data has.
constexpr double longest_bond = 1.7;
constexpr double widest_stretch = 1.3;
// Frames at rest count as if they had forces of this size, in eV/Å.
constexpr double least_force = 0.1;
// The RMS force is that of this many frames of each system, since a teacher may have to label them.
constexpr std::size_t sampled_frames = 32;

class RepulsionLoss final : public Loss {
 public:
  RepulsionLoss(std::shared_ptr<const Loss> inner, LossSettings::Prefactor prefactor)
      : inner_(std::move(inner)), prefactor_(prefactor) {}

  std::vector<std::string> names() const override { return inner_->names(); }

  Value evaluate(const Batch& batch, std::span<const Result> predicted,
                 const Stage& stage) const override {
    const Example& last = batch.back();
    if (last.arrays == nullptr || last.arrays->contacts.empty())
      return inner_->evaluate(batch, predicted, stage);
    Value value = inner_->evaluate({batch.begin(), batch.end() - 1},
                                   predicted.first(batch.size() - 1), stage);
    const std::vector<double>& forces = predicted.back().forces;
    const double weight = std::lerp(prefactor_.limit, prefactor_.start, stage.decay) /
                          static_cast<double>(forces.size());
    Sensitivity& by = value.by_frame.emplace_back(last.frame().size());
    for (const Contact& contact : last.arrays->contacts) {
      double lack = contact.least_force;
      for (const auto& [atom, motion] : contact.motions) {
        for (std::size_t a = 0; a < 3; ++a) lack -= motion[a] * forces[3 * atom + a];
      }
      if (lack <= 0) continue;
      value.total += weight * lack * lack;
      for (const auto& [atom, motion] : contact.motions) {
        for (std::size_t a = 0; a < 3; ++a)
          by.forces[3 * atom + a] -= 2 * weight * lack * motion[a];
      }
    }
    return value;
  }

  void add_penalty(Learner& learner, const Stage& stage) const override {
    inner_->add_penalty(learner, stage);
  }

 private:
  std::shared_ptr<const Loss> inner_;
  LossSettings::Prefactor prefactor_;
};

}  // namespace

// It changes as many pairs of one frame as fit without disturbing each other.
class Repulsion::Squeezer {
 public:
  Squeezer(const Repulsion& limits, const Frame& frame)
      : limits_(limits), site_of_(frame.size()), shifts_(frame.size()), is_taken_(frame.size()) {
    grid_.build(frame, partner_reach * widest_core);
    for (const std::uint32_t centre : grid_.centres()) site_of_[site(centre).atom] = centre;
  }

  std::vector<Contact> squeeze(Random& random) {
    std::vector<Contact> contacts;
    for (std::size_t tries = grid_.centres().size(); tries > 0; --tries) {
      const std::uint32_t centre = grid_.centres()[random.next() % grid_.centres().size()];
      if (is_taken_[site(centre).atom]) continue;
      const std::optional<Neighbor> bond = shortest_bond(centre);
      if (bond && random.next() % 2 == 0) {
        const double stretch = std::lerp(1.0, widest_stretch, random.uniform());
        if (auto contact = pull_apart(centre, *bond, stretch)) contacts.push_back(*contact);
        continue;
      }
      const std::vector<std::uint32_t> partners = partners_of(centre);
      if (partners.empty()) continue;
      const std::uint32_t partner = partners[random.next() % partners.size()];
      const double depth = std::lerp(deepest_squeeze, 1.0, random.uniform());
      if (auto contact = push_together(centre, partner, depth)) contacts.push_back(*contact);
    }
    return contacts;
  }

  const std::vector<Vec3>& shifts() const { return shifts_; }

 private:
  const Site& site(std::uint32_t index) const { return grid_.sites()[index]; }
  std::span<const Neighbor> around(std::size_t atom) { return grid_.find(site_of_[atom], buffer_); }

  std::vector<std::uint32_t> partners_of(std::uint32_t centre) {
    const Site& own = site(centre);
    std::vector<std::uint32_t> partners;
    for (const Neighbor& neighbor : around(own.atom)) {
      const std::uint32_t atom = site(neighbor.site).atom;
      const bool is_near =
          std::sqrt(neighbor.r2) < partner_reach * limits_.least(own.type, neighbor.type);
      if (is_near && limits_.repels_[own.type * limits_.ntypes_ + neighbor.type] &&
          atom != own.atom && !is_taken_[atom])
        partners.push_back(neighbor.site);
    }
    return partners;
  }

  // An atom takes along those within half of the pair's shortest distance, as an oxygen does its
  // hydrogens. Otherwise their stretched bonds would supply the force.
  void add_group(std::size_t atom, double least, const Vec3& motion, Contact& contact) {
    contact.motions.emplace(atom, motion);
    for (const Neighbor& neighbor : around(atom)) {
      if (4 * neighbor.r2 < least * least)
        contact.motions.emplace(site(neighbor.site).atom, motion);
    }
  }

  bool has_collision(const Contact& contact, std::size_t first, std::size_t second) {
    for (const auto& [atom, motion] : contact.motions) {
      const Site& own = site(site_of_[atom]);
      for (const Neighbor& neighbor : around(atom)) {
        const Site& other = site(neighbor.site);
        if (std::minmax<std::size_t>({atom, other.atom}) == std::minmax({first, second})) continue;
        const Vec3 offset =
            add(add(other.position, shifts_[other.atom]), add(own.position, shifts_[atom]), -1);
        if (norm(offset) < closest_bystander * limits_.least(own.type, other.type)) return true;
      }
    }
    return false;
  }

  std::optional<Contact> push_together(std::uint32_t centre, std::uint32_t partner, double depth) {
    const std::size_t first = site(centre).atom;
    const std::size_t second = site(partner).atom;
    const double least = limits_.least(site(centre).type, site(partner).type);
    const Vec3 offset = add(site(partner).position, site(centre).position, -1);
    Contact contact{.least_force = limits_.force_ * (1 + stiffness * (1 - depth))};
    add_group(first, least, scaled(offset, -0.5 / norm(offset)), contact);
    add_group(second, least, scaled(offset, 0.5 / norm(offset)), contact);
    const auto is_taken = [&](const auto& entry) { return is_taken_[entry.first]; };
    if (std::ranges::any_of(contact.motions, is_taken)) return std::nullopt;
    for (const auto& [atom, motion] : contact.motions)
      shifts_[atom] = scaled(motion, depth * least - norm(offset));
    if (has_collision(contact, first, second)) {
      for (const auto& [atom, motion] : contact.motions) shifts_[atom] = {};
      return std::nullopt;
    }
    for (const std::size_t atom : {first, second}) {
      is_taken_[atom] = true;
      for (const Neighbor& neighbor : around(atom)) {
        if (std::sqrt(neighbor.r2) < partner_reach * least)
          is_taken_[site(neighbor.site).atom] = true;
      }
    }
    return contact;
  }

  std::optional<Neighbor> shortest_bond(std::uint32_t centre) {
    std::optional<Neighbor> bond;
    for (const Neighbor& neighbor : around(site(centre).atom)) {
      const bool is_bond = limits_.bonded_[site(centre).type * limits_.ntypes_ + neighbor.type];
      if (is_bond && (!bond || neighbor.r2 < bond->r2)) bond = neighbor;
    }
    return bond;
  }

  // Only the centre moves. Its partner must stay its nearest neighbour, since an atom that is more
  // than halfway to another may well go on to that one.
  std::optional<Contact> pull_apart(std::uint32_t centre, const Neighbor& bond, double stretch) {
    const Site& own = site(centre);
    const Site& partner = site(bond.site);
    if (is_taken_[partner.atom] || partner.atom == own.atom) return std::nullopt;
    const double length =
        stretch * limits_.ranges_.longest_to_nearest[own.type * limits_.ntypes_ + partner.type];
    const Vec3 inwards = scaled(add(partner.position, own.position, -1), 1 / std::sqrt(bond.r2));
    const Vec3 target = add(partner.position, inwards, -length);
    for (const Neighbor& neighbor : around(own.atom)) {
      const Site& other = site(neighbor.site);
      const double distance = norm(add(add(other.position, shifts_[other.atom]), target, -1));
      if (neighbor.site != bond.site &&
          distance < std::max(length, closest_bystander * limits_.least(own.type, other.type)))
        return std::nullopt;
    }
    shifts_[own.atom] = add(target, own.position, -1);
    is_taken_[own.atom] = true;
    for (const Neighbor& neighbor : around(own.atom)) {
      if (std::sqrt(neighbor.r2) < partner_reach * length)
        is_taken_[site(neighbor.site).atom] = true;
    }
    return Contact{{{own.atom, inwards}}, limits_.force_};
  }

  const Repulsion& limits_;
  NeighborGrid grid_;
  std::vector<Neighbor> buffer_;
  std::vector<std::uint32_t> site_of_;  // This and the next two have an entry for each atom.
  std::vector<Vec3> shifts_;
  std::vector<bool> is_taken_;
};

Repulsion::Repulsion(const DataSet& data, const Model& model)
    : ntypes_(model.ntypes), ranges_(measure_pair_ranges(data, ntypes_, widest_core)) {
  double squares = 0;
  double components = 0;
  Sample sample;
  for (const DataSystem& system : data.systems) sample.add(system, sampled_frames);
  sample.for_each([&](const Example& example) {
    const std::vector<double>& forces = example.frame().labels.forces;
    for (const double force : forces) squares += force * force;
    components += static_cast<double>(forces.size());
  });
  force_ = std::max(std::sqrt(squares / std::max(components, 1.0)), least_force);
  for (std::size_t pair = 0; pair < ranges_.shortest.size(); ++pair) {
    const auto sees = [&](const Block& block) {
      return block.sees(pair / ntypes_, pair % ntypes_);
    };
    repels_.push_back(ranges_.shortest[pair] < widest_core &&
                      std::ranges::any_of(model.blocks, sees));
    bonded_.push_back(repels_.back() && ranges_.longest_to_nearest[pair] < longest_bond);
  }
}

Batch Repulsion::extend(Batch batch, const BatchKey& key) const {
  if (key.step % squeeze_every != 0) return batch;
  // Sampler's streams and those of Lessons are numbers 0 to 2.
  Random random{key.seed, 3, key.step, static_cast<std::uint64_t>(key.rank)};
  Frame frame = batch[0].frame();
  frame.labels = {};
  Squeezer squeezer(*this, frame);
  const auto piece = std::make_shared<Piece>();
  piece->arrays = {{.contacts = squeezer.squeeze(random)}};
  if (piece->arrays[0].contacts.empty()) return batch;
  for (std::size_t atom = 0; atom < frame.size(); ++atom)
    frame.positions[atom] = add(frame.positions[atom], squeezer.shifts()[atom]);
  piece->system = {"a frame with pairs pushed together", {}, {std::move(frame)}};
  batch.push_back({&piece->system, 0, piece->arrays.data(), 1, piece});
  return batch;
}

std::shared_ptr<const Loss> with_repulsion(std::shared_ptr<const Loss> inner,
                                           LossSettings::Prefactor prefactor) {
  return std::make_shared<RepulsionLoss>(std::move(inner), prefactor);
}

}  // namespace dpsinter::train
