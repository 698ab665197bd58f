#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/within.h"
#include "cli/commands/commands.h"
#include "cli/files.h"
#include "cli/invocation.h"
#include "cli/status.h"
#include "cli/terminal.h"

namespace shardcheck {
namespace {

constexpr const char* kAbout =
    "Finds and checks tensor sharding rules, by running kernels on simulated meshes.";
constexpr const char* kExitStatuses =
    "Exit status: 0 all is well; 1 a claim was refuted, or a verdict is not the expected one;\n"
    "2 bad usage or input; 3 something could not be judged.";
constexpr size_t kHelpColumn = 30;

void add_flag(CLI::App& parser, const Flag& flag) {
  if (flag.value.empty()) {
    parser.add_flag(flag.name)->description(flag.help)->disable_flag_override();
    return;
  }
  CLI::Option* option = parser.add_option(flag.name)->description(flag.help);
  option->option_text(flag.value)->expected(flag.value.starts_with('[') ? 0 : 1, 1);
  if (flag.repeatable) option->take_all();
}

/// The operands are collected as they are: as an option of CLI11's, "[ab]" would be a list.
void describe(CLI::App& parser, const Command& command) {
  parser.allow_extras();
  for (const Flags& group : command.flags) {
    for (const Flag& flag : group) add_flag(parser, flag);
  }
  add_flag(parser, {"--log-level", "LEVEL",
                    fmt::format("On stderr: error, warning, info or debug (default: {})",
                                kDefaultLogLevel)});
  const auto as_line = [](const std::string& example) { return "  shardcheck " + example; };
  parser.footer(
      fmt::format("Examples:\n{}\n\n{}", join(command.examples, "\n", as_line), kExitStatuses));
}

std::string help_for(const CLI::App& parser, const Command& command) {
  CLI::Formatter formatter;
  formatter.column_width(kHelpColumn);
  return fmt::format("{}\n\nUsage: shardcheck {} [OPTIONS] {}\n  {}\n{}\n{}\n", command.summary,
                     command.name, command.operand, command.operand_help,
                     formatter.make_groups(&parser, CLI::AppFormatMode::Normal),
                     parser.get_footer());
}

std::string overview(const std::vector<Command>& commands) {
  const auto as_line = [](const Command& command) {
    return fmt::format("  {:10}{}", command.name, command.summary);
  };
  return fmt::format(
      "{}\n\nUsage: shardcheck COMMAND [OPTIONS]\n\n{}\n\nExamples:\n  shardcheck discover mm\n"
      "  shardcheck check --help\n  shardcheck --version\n\n{}\n",
      kAbout, join(commands, "\n", as_line), kExitStatuses);
}

Invocation invocation_of(const CLI::App& parser, const Command& command, Host& host) {
  Invocation::FlagValues flags;
  std::vector<std::string> names;
  for (const CLI::Option* option : parser.get_options()) {
    names.push_back(option->get_name());
    if (option->count() > 0) flags[names.back()] = option->results();
  }
  std::vector<std::string> operands;
  bool only_operands = false;
  for (std::string& extra : parser.remaining()) {
    if (!only_operands && extra == "--") {
      only_operands = true;
    } else if (!only_operands && extra.size() > 1 && extra.starts_with('-')) {
      throw InputError(
          fmt::format("{} has no flag {}{}", command.name, extra, suggestion(extra, names)));
    } else {
      operands.push_back(std::move(extra));
    }
  }
  return {command.name, std::move(operands), std::move(flags), host};
}

int run_command(const Command& command, std::vector<std::string> reversed_args, Host& host) {
  CLI::App parser(command.summary, command.name);
  describe(parser, command);
  try {
    parser.parse(reversed_args);
  } catch (const CLI::CallForHelp&) {
    write_text("-", help_for(parser, command));
    return kExitFine;
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{}; see shardcheck {} --help", error.what(), command.name));
  }
  Invocation invocation = invocation_of(parser, command, host);
  within("--log-level",
         [&] { set_log_level(invocation.value("--log-level").value_or(kDefaultLogLevel)); });
  log_debug("shardcheck {} runs {}", SHARDCHECK_VERSION, command.name);
  return command.run(invocation);
}

}  // namespace

int run_command_line(const std::vector<std::string>& args, Host& host) {
  const std::vector<Command> commands = all_commands();
  if (args.empty()) throw InputError("name a command.\n\n" + overview(commands));
  if (args[0] == "--help" || args[0] == "-h" || args[0] == "--version") {
    write_text("-",
               args[0] == "--version" ? "shardcheck " SHARDCHECK_VERSION "\n" : overview(commands));
    return kExitFine;
  }
  std::vector<std::string> names;
  for (const Command& command : commands) {
    if (command.name == args[0])
      return run_command(command, {args.rbegin(), args.rend() - 1}, host);
    names.push_back(command.name);
  }
  throw InputError(fmt::format("unknown command '{}' (there are {}){}", args[0], join(names, ", "),
                               suggestion(args[0], names)));
}

int run_cli(const std::vector<std::string>& args, Host& host) {
  try {
    return run_command_line(args, host);
  } catch (const InputError& error) {
    log_error(error.what());
    return kExitBadInput;
  } catch (const std::exception& error) {
    log_error(error.what());
    return kExitUnjudged;
  }
}

}  // namespace shardcheck
