#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "formats/outputs.h"

namespace dpsinter::cli {
namespace {

// Unlike CLI::Range, this refuses NaN.
CLI::Validator within(double low, double high) {
  const auto check = [=](const std::string& text) {
    const std::optional<double> value = to_double(text);
    if (value && *value >= low && *value <= high) return std::string();
    return fmt::format("expected a number from {:.8g} to {:.8g}, not {}", low, high, quote(text));
  };
  return {check, ""};
}

CLI::Option* add_target(CLI::App& app, const Argument& argument, bool& target) {
  return app.add_flag(argument.names, target, argument.help);
}

CLI::Option* add_target(CLI::App& app, const Argument& argument, std::optional<double>& target) {
  return app.add_option_function<double>(
      argument.names, [&](double value) { target = value; }, argument.help);
}

template <typename Value>
CLI::Option* add_target(CLI::App& app, const Argument& argument, Value& target) {
  CLI::Option* option = app.add_option(argument.names, target, argument.help);
  return target == Value{} ? option : option->capture_default_str();
}

void declare(CLI::App& app, const Arguments& arguments) {
  for (const Argument& argument : arguments) {
    CLI::Option* option = std::visit(
        [&](auto* target) { return add_target(app, argument, *target); }, argument.target);
    if (!argument.choices.empty()) option->check(CLI::IsMember(argument.choices));
    if (argument.range) option->check(within(argument.range->first, argument.range->second));
    if (argument.count > 0) option->expected(argument.count);
    if (argument.required) option->required();
  }
}

// Appending a log to a model or a structure would ruin it.
void require_log_file(const std::string& path, const std::vector<std::string>& words) {
  std::error_code unknown;
  const auto is_it = [&](const std::string& word) {
    return std::filesystem::equivalent(word, path, unknown);
  };
  if (std::filesystem::is_regular_file(path, unknown) && std::ranges::count_if(words, is_it) > 1)
    fail("{}: this is an input, so the log cannot be added to it", path);
  require_output(path, Output::log);
}

Dialect dialect_of(const char* program, std::string backend) {
  if (program == nullptr || std::filesystem::path(program).filename() != "dp")
    return Dialect::dpsinter;
  const char* preset = std::getenv("DP_BACKEND");
  if (backend.empty() && preset != nullptr) backend = preset;
  const bool pytorch = backend.starts_with("pt") || backend.starts_with("pytorch");
  return pytorch ? Dialect::pytorch : Dialect::tensorflow;
}

}  // namespace

void Command::open_log(const std::string& path) { add_log_file(path); }

int dispatch(const std::vector<Subcommand>& subcommands, const std::string& version, int argc,
             char** argv) {
  CLI::App app("Makes Deep Potential models fast within an error budget, and runs them.",
               "dpsinter");
  app.set_version_flag("--version", "dpsinter " + version);
  app.require_subcommand(0, 1);
  bool tensorflow = false;
  bool pytorch = false;
  std::string backend;
  declare(app, {{"--tf,--tensorflow", &tensorflow, "As for dp. Formats are recognised by content"},
                {"--pt,--pytorch,--pt-expt,--pytorch-exportable", &pytorch, "The same"},
                {"-b,--backend", &backend, "The same"}});

  const std::vector<std::string> levels = {"ERROR", "WARNING", "INFO", "DEBUG", "0", "1", "2", "3"};
  std::string level = "INFO";
  std::string log_path;
  for (const Subcommand& subcommand : subcommands) {
    CLI::App& parser = *app.add_subcommand(subcommand.name, subcommand.summary);
    parser.group(subcommand.job);
    declare(parser, subcommand.command->arguments());
    declare(parser, {{"-v,--log-level", &level, "Which messages to show", levels},
                     {"-l,--log-path", &log_path, "A file to append messages and results to"}});
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    const auto chosen = app.get_subcommands();
    log_message(LogLevel::error,
                fmt::format("{} (see \"dpsinter {}--help\")", error.what(),
                            chosen.empty() ? "" : chosen.front()->get_name() + " "));
    return 2;
  }

  set_log_level(static_cast<LogLevel>((std::ranges::find(levels, level) - levels.begin()) % 4));
  if (tensorflow || pytorch) backend = pytorch ? "pt" : "tf";
  for (const Subcommand& subcommand : subcommands) {
    if (!app.got_subcommand(subcommand.name)) continue;
    subcommand.command->words = {argv, argv + argc};
    subcommand.command->dialect = dialect_of(argv[0], backend);
    if (subcommand.command->dialect != Dialect::dpsinter) accept_any_suffix();
    subcommand.command->for_pytorch =
        subcommand.command->dialect == Dialect::pytorch || backend == "pt" || backend == "pytorch";
    if (!log_path.empty()) {
      require_log_file(log_path, {argv + 1, argv + argc});
      subcommand.command->open_log(log_path);
    }
    subcommand.command->run();
    return 0;
  }
  fmt::print(stderr, "{}", app.help());
  return 2;
}

}  // namespace dpsinter::cli
