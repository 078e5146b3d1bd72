// The ledger says when a run can afford a check or a tuning. All amounts are the work of one core,
// as tune/work.h counts it, and all ranks hold the same.
#pragma once

namespace dpsinter::tune {

class Ledger {
 public:
  struct Steps {
    double work = 0;
    double waste = 0;    // This part of the work went to atoms that ran on the original.
    double untuned = 0;  // The same steps would have taken this with no tuning at all.
  };

  void add(const Steps& steps);

  // A check that is not urgent leaves enough in hand for one that is.
  bool may_check(double work, bool urgent) const;
  void add_check(double work) { checks_ += work; }

  bool may_tune(double work) const;
  void add_tuning(double work) { tuning_ += work; }

  // Nobody knows how long a run will stay as it is. If it tunes once the waste equals the price of
  // tuning, it never pays more than twice what it would with foresight.
  bool has_wasted(double work) const { return waste_ >= patience_ * work; }
  void forget_waste() { waste_ = 0; }
  // After a tuning that brought nothing, the next must wait twice as long.
  void wait_longer() { patience_ *= 2; }
  bool is_waiting() const { return patience_ > 1; }
  void stop_waiting() { patience_ = 1; }

 private:
  double steps_ = 0;
  double untuned_ = 0;
  double checks_ = 0;
  double tuning_ = 0;
  double waste_ = 0;
  double patience_ = 1;
};

}  // namespace dpsinter::tune
