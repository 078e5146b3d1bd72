// The program, run as a user would run it.
#pragma once

#include <sys/wait.h>

#include <nlohmann/json.hpp>
#include <set>

#include "core/file.h"
#include "support/files.h"

namespace dpsinter::test {

inline std::string contents(const std::filesystem::path& path) { return read_file(path, 1 << 26); }

// Each test works in a fresh folder, where graph.pb is a model and data/ is its reference system.
class Cli : public testing::Test {
 protected:
  struct Run {
    int status;
    std::string out;
    std::string err;
  };

  Cli() {
    std::filesystem::copy(fixture("models/plain/model.pb"), folder_ / "graph.pb");
    std::filesystem::copy(fixture("models/plain/reference/small-cell"), folder_ / "data",
                          std::filesystem::copy_options::recursive);
    std::filesystem::create_directory_symlink(fixture("models"), folder_ / "models");
  }

  Run run(const std::string& arguments, const std::string& before = "") const {
    const std::string command = fmt::format(
        "cd '{}' && {} '{}' {} >'{}' 2>'{}'", folder_.path().string(), before, DPSINTER_PROGRAM,
        arguments, (streams_ / "out").string(), (streams_ / "err").string());
    const int status = std::system(command.c_str());
    return {WEXITSTATUS(status), contents(streams_ / "out"), contents(streams_ / "err")};
  }

  std::string text(const std::string& arguments) const {
    const Run result = run(arguments);
    EXPECT_EQ(result.status, 0) << arguments << ": " << result.err;
    return result.out;
  }

  nlohmann::json json(const std::string& arguments) const {
    return nlohmann::json::parse(text(arguments + " --json"));
  }

  std::set<std::string> files() const {
    std::set<std::string> names;
    for (const std::filesystem::path& entry : std::filesystem::directory_iterator(folder_.path()))
      names.insert(entry.filename());
    return names;
  }

  // One message, a failing status, and no file added.
  void expect_refusal(const std::string& arguments, const std::string& message,
                      const std::string& before = "") const {
    const auto files_before = files();
    const Run result = run(arguments, before);
    EXPECT_THAT(result.status, testing::AnyOf(1, 2)) << arguments;
    EXPECT_THAT(result.err,
                testing::AllOf(testing::StartsWith("dpsinter: "), testing::HasSubstr(message)));
    EXPECT_EQ(std::ranges::count(result.err, '\n'), 1) << result.err;
    EXPECT_EQ(files(), files_before);
  }

  TempFolder folder_;
  TempFolder streams_;
};

}  // namespace dpsinter::test
