// A message is a name padded to 12 bytes, then native int32 and float64 values in Bohr and Hartree.
// Cell and virial are transposed against ours.
#include "ipi/client.h"

#include <cstdint>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "ipi/motion.h"
#include "tune/tuner.h"

namespace dpsinter::ipi {
namespace {

// CODATA 2018, in Å and eV.
constexpr double bohr = 0.529177210903;
constexpr double hartree = 27.211386245988;

constexpr std::size_t name_bytes = 12;
constexpr std::int32_t max_parameter_bytes = 1 << 20;

std::string padded(std::string_view name) { return fmt::format("{:<{}}", name, name_bytes); }

template <typename T>
T receive(const Connection& server) {
  T value{};
  server.receive(&value, sizeof value);
  return value;
}

template <typename T>
void append(std::string& message, T value) {
  message.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void receive_parameters(const Connection& server) {
  receive<std::int32_t>(server);  // The bead.
  const auto bytes = receive<std::int32_t>(server);
  if (bytes < 0 || bytes > max_parameter_bytes) {
    fail("it announces {} bytes of parameters, expected 0 to {}", bytes, max_parameter_bytes);
  }
  std::string parameters(bytes, '\0');
  server.receive(parameters.data(), parameters.size());
  if (parameters.find("batch_size:") != std::string::npos) {
    fail("it sends frames in batches, which this client cannot read; remove <batch_size>");
  }
}

void receive_frame(const Connection& server, Frame& frame) {
  const auto columns = receive<Mat3>(server);
  receive<Mat3>(server);  // The inverse.
  for (int i = 0; i < 9; ++i) frame.cell.vectors[i / 3][i % 3] = columns[i % 3][i / 3] * bohr;
  const auto atoms = receive<std::int32_t>(server);
  if (static_cast<std::size_t>(atoms) != frame.size()) {
    fail("it sends {} atoms, but coord_file has {}", atoms, frame.size());
  }
  server.receive(frame.positions.data(), frame.size() * sizeof(Vec3));
  for (Vec3& position : frame.positions) position = scaled(position, bohr);
}

std::string force_message(const Result& result) {
  std::string message = padded("FORCEREADY");
  append(message, result.energy / hartree);
  append(message, static_cast<std::int32_t>(result.atomic_energy.size()));
  for (const double force : result.forces) append(message, force * (bohr / hartree));
  for (int i = 0; i < 9; ++i) append(message, result.virial[3 * (i % 3) + i / 3] / hartree);
  append(message, std::int32_t{0});  // The length of extra data.
  return message;
}

}  // namespace

std::size_t serve(const Connection& server, Evaluator& evaluator, std::vector<int> types) {
  Frame frame{.cell = {.periodic = {true, true, true}}, .types = std::move(types)};
  frame.positions.resize(frame.size());
  Result result;
  auto* tuner = dynamic_cast<tune::Tuner*>(&evaluator);
  Motion motion;
  bool started = false;
  bool has_forces = false;
  for (std::size_t frames = 0;;) {
    const auto header = receive<std::array<char, name_bytes>>(server);
    const std::string_view name = trim({header.data(), header.size()});
    log_debug("received {}", quote(name));
    if (name == "EXIT") return frames;
    if (name == "STATUS") {
      server.send(padded(has_forces ? "HAVEDATA" : started ? "READY" : "NEEDINIT"));
    } else if (name == "INIT") {
      receive_parameters(server);
      started = true;
    } else if (name == "POSDATA") {
      receive_frame(server, frame);
      with_context(fmt::format("frame {}", frames), [&] {
        if (tuner != nullptr && motion.is_dynamics(frame))
          tuner->advance(frame, static_cast<std::int64_t>(frames));
        evaluator.compute(frame, result);
      });
      if (tuner != nullptr) motion.add(result);
      ++frames;
      started = has_forces = true;
    } else if (name == "GETFORCE" && has_forces) {
      server.send(force_message(result));
      has_forces = false;
    } else {
      fail("it sends {}, which i-PI's protocol does not allow here", quote(name));
    }
  }
}

}  // namespace dpsinter::ipi
