// The frames that scripts/make_system_fixtures.py writes in every format, and ways to alter them.
#pragma once

#include <string>
#include <vector>

#include "core/file.h"
#include "support/files.h"
#include "systems/read_system.h"

namespace dpsinter::test {

inline std::string sample_path(const std::string& name) {
  return fixture("systems/" + name).string();
}

inline std::string sample_bytes(const std::string& name) {
  return read_file(sample_path(name), 1 << 20);
}

inline std::vector<double> ramp(double start, int count) {
  std::vector<double> values(count);
  for (int index = 0; index < count; ++index) values[index] = start + index / 8.0;
  return values;
}

inline const std::vector<std::string> sample_names = {"O", "H", "Na"};

inline Frame sample_frame(int index) {
  Frame frame{
      .cell = {{{{6, 0, 0}, {1.5, 5, 0}, {-1, 0.75, 7}}}, {true, true, true}},
      .positions = {{1, 1.25, 1.5}, {1.75, 1.5, 2}, {0.5, 2, 1}, {4, 3.5, 5.25}, {7.5, -1, 3}},
      .types = {0, 1, 1, 2, 0},
      .fparam = ramp(index + 5, 2),
      .aparam = ramp(index + 6, 10),
      .labels = {-10.5 - index, ramp(index - 1, 15), ramp(index + 2, 9), ramp(index + 3, 5),
                 ramp(index + 4, 45)}};
  for (Vec3& vector : frame.cell.vectors) vector = scaled(vector, 1 + index / 8.0);
  for (Vec3& position : frame.positions) position = add(position, {1, 1, 1}, index / 4.0);
  return frame;
}

// `text` with every `from` turned into `to`.
inline std::string replaced(std::string text, const std::string& from, const std::string& to) {
  EXPECT_NE(text.find(from), std::string::npos) << from;
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

// Reads `text` from a file whose name says nothing of its format.
inline System read_text(const std::string& text) {
  const TempFolder folder;
  write_file(folder / "input", text);
  return read_system((folder / "input").string());
}

inline void copy_sample(const std::string& name, const std::filesystem::path& to) {
  std::filesystem::create_directories(to);
  std::filesystem::copy(sample_path(name), to, std::filesystem::copy_options::recursive);
}

}  // namespace dpsinter::test
