// The ranks that train together.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace dpsinter::train {

// By itself it is one rank. Every rank must make the same calls in the same order.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual int rank() const { return 0; }
  virtual int size() const { return 1; }
  // In place, and with the same result on every rank.
  virtual void sum(std::span<float> /*values*/) {}
  virtual void sum(std::span<double> /*values*/) {}
  virtual void broadcast(std::string& /*text*/, int /*root*/) {}
  // Ends every rank, after a failure that the others may not know of.
  virtual void abandon() {}

  // Every rank's text, in order.
  std::vector<std::string> gather(const std::string& text);
  // If `work` fails on any rank, every rank fails with the first one's message.
  void together(const std::function<void()>& work);
  // Whether together() has failed.
  bool failed_together() const { return failed_together_; }

 private:
  bool failed_together_ = false;
};

// Loads MPI under a launcher, and fails if it cannot join that launcher's other ranks.
std::unique_ptr<Communicator> join_ranks();

// Returns a number for the call of MPI that this rank is in, or zero if it is in none. It is safe
// in a signal handler.
std::uint64_t current_mpi_call();

}  // namespace dpsinter::train
