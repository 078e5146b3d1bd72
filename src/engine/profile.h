// A profile says where an evaluator's time has gone.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace dpsinter {

// These are the stages of a step, in their order. The net and the descriptor run in both
// directions.
enum class Stage { search, edges, encoder, descriptor, guard, net, forces, totals };
inline constexpr std::array<std::string_view, 8> stage_names = {
    "search", "edges", "encoder", "descriptor", "guard", "net", "forces", "totals"};

// The figures are totals over every call and every thread so far. An engine leaves those that it
// does not measure at zero.
struct Profile {
  std::array<double, stage_names.size()> seconds{};
  // This counts the floating-point operations in the products of the fitting nets.
  double net_operations = 0;
  // This is the memory that the nets' matrices take, for the types met so far.
  std::size_t net_bytes = 0;

  double& operator[](Stage stage) { return seconds[static_cast<std::size_t>(stage)]; }
  double operator[](Stage stage) const { return seconds[static_cast<std::size_t>(stage)]; }
  Profile& operator+=(const Profile& other) {
    for (std::size_t i = 0; i < seconds.size(); ++i) seconds[i] += other.seconds[i];
    net_operations += other.net_operations;
    net_bytes += other.net_bytes;
    return *this;
  }
};

}  // namespace dpsinter
