#include "plugin/frame_check.h"

#include <fmt/ranges.h>

#include <cmath>

#include "core/error.h"
#include "core/file.h"
#include "core/random.h"
#include "core/text.h"
#include "engine/engines.h"
#include "formats/model_file.h"

namespace dpsinter::plugin {
namespace {

constexpr double tolerance = 1e-7;
constexpr double bar_per_ev_per_cubic_angstrom = 1.6021765e6;  // LAMMPS's own value.

// A cubic cell would hide a transposed virial.
Frame rattled_copper() {
  const Frame unit{
      .cell = {{{{3.6, 0, 0}, {0.3, 3.7, 0}, {-0.2, 0.25, 3.5}}}, {true, true, true}},
      .positions = {{0.5, 0.5, 0.5}, {2.4, 2.3, 0.5}, {2.2, 0.6, 2.3}, {0.6, 2.5, 2.3}},
      .types = {0, 0, 0, 0}};
  Frame frame = replicate(unit, {2, 2, 2});
  Random random({1});
  for (Vec3& position : frame.positions) {
    for (double& x : position) x += 0.2 * (random.uniform() - 0.5);
  }
  return frame;
}

// It writes the numbers of expected_numbers(), in their order.
std::string script_for(const Frame& frame, std::string_view commands = "") {
  const Mat3& cell = frame.cell.vectors;
  std::string script = fmt::format(
      "plugin clear\nplugin load ./dpsinterplugin.so\nunits metal\natom_modify map yes\n"
      "region cell prism 0 {} 0 {} 0 {} {} {} {}\ncreate_box 1 cell\nmass 1 63.5\n",
      cell[0][0], cell[1][1], cell[2][2], cell[1][0], cell[2][0], cell[2][1]);
  for (const Vec3& position : frame.positions)
    script += fmt::format("create_atoms 1 single {}\n", fmt::join(position, " "));
  script += commands;
  script +=
      "pair_style dpsinter model.pb precision float64\npair_coeff * * Cu\n"
      "thermo_style custom pe pxx pyy pzz pxy pxz pyz\nrun 0\n";
  const auto print = [&](const std::string& formula) {
    script += fmt::format("print \"$({}:%.17g)\" append numbers.txt screen no\n", formula);
  };
  print("pe");
  for (const char* component : {"pxx", "pyy", "pzz", "pxy", "pxz", "pyz"})
    print(fmt::format("{}*vol/{}", component, bar_per_ev_per_cubic_angstrom));
  for (std::size_t i = 0; i < 3 * frame.size(); ++i)
    print(fmt::format("f{}[{}]", "xyz"[i % 3], i / 3 + 1));
  return script;
}

// The plugin's own check of LAMMPS's classes cannot reach the exclusions, which it also reads.
void require_exclusion_noticed(const BuildFolder& work, const std::string& lmp,
                               const Frame& frame) {
  write_file(work.path() / "in.check", script_for(frame, "neigh_modify exclude type 1 1\n"));
  const Outcome outcome = work.run({lmp, "-in", "in.check", "-log", "none", "-nocite"});
  if (outcome.output.find("neigh_modify exclude hides atom") == std::string::npos)
    fail("the new plugin does not notice an exclusion of neighbours");
}

std::vector<double> expected_numbers(const std::filesystem::path& model, const Frame& frame) {
  const Result result = make_evaluator(std::make_shared<const Model>(load_model(model)),
                                       engine_options("reference", "float64"))
                            ->compute(frame);
  std::vector<double> numbers = {result.energy};
  for (const std::size_t index : {0, 4, 8, 1, 2, 5}) numbers.push_back(result.virial[index]);
  numbers.insert(numbers.end(), result.forces.begin(), result.forces.end());
  return numbers;
}

}  // namespace

FrameCheck check_frame(const BuildFolder& work, const std::string& lmp,
                       const std::filesystem::path& model) {
  const Frame frame = rattled_copper();
  const std::filesystem::path numbers = work.path() / "numbers.txt";
  write_file(numbers, "");
  write_file(work.path() / "in.check", script_for(frame));
  std::filesystem::copy_file(model, work.path() / "model.pb");
  const Outcome outcome = work.run({lmp, "-in", "in.check", "-log", "none", "-nocite"});
  if (!outcome.failure.empty())
    fail("with the new plugin it {}:{}", outcome.failure, outcome.excerpt());

  const std::vector<double> expected = expected_numbers(model, frame);
  const std::string text = read_file(numbers, 1 << 20);
  LineReader lines(text);
  FrameCheck check;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double found = to_double(lines.next().value_or("")).value_or(NAN);
    if (i == 0) check.energy = found;
    check.difference = std::max(check.difference, std::abs(found - expected[i]));
    if (std::abs(found - expected[i]) <= tolerance) continue;
    fail("with the new plugin it gives {} in a test frame, where the engine gives {}", found,
         expected[i]);
  }
  require_exclusion_noticed(work, lmp, frame);
  return check;
}

}  // namespace dpsinter::plugin
