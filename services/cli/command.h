#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace whorl::command_line {

// The exit status of a command. If a command returns an error status instead, its message is
// printed and the process exits with `kError`.
enum class ExitStatus : uint8_t {
  kSuccess = 0,
  kNegativeResult = 1,  // For example: no match, a duplicate, or an unhealthy cluster.
  kError = 2,           // The command has already printed the error.
};

// A handle to a declared option. Each setter returns the handle, so that calls can be chained.
class Option {
 public:
  explicit Option(CLI::Option* option) : option_(option) {}

  Option SetRequired();
  // Rejects values outside the inclusive range [`min_value`, `max_value`].
  Option SetRange(double min_value, double max_value);
  Option SetChoices(const std::vector<std::string>& choices);
  // Sets the placeholder that the help text shows for the value, such as "DIR".
  Option SetValueName(const std::string& name);
  // Accepts a comma-separated list in a single argument.
  Option SetCommaSeparated();

 private:
  CLI::Option* option_;
};

// A copyable handle to a program or one of its subcommands, valid until `RunProgram` returns. It
// wraps CLI11, whose header is slow to compile.
class Command {
 public:
  using OptionTarget =
      std::variant<bool*, int*, int64_t*, uint64_t*, float*, double*, std::string*,
                   std::vector<std::string>*, std::optional<bool>*, std::optional<int>*,
                   std::optional<double>*, std::optional<std::string>*>;

  // Calls `define_commands` on the root command, parses `argv`, runs the selected command, prints
  // its error if it fails, and returns the process exit status.
  static int RunProgram(int argc, char** argv, const std::string& description,
                        const std::function<void(Command)>& define_commands) noexcept;

  Command AddSubcommand(const std::string& name, const std::string& description);
  Command AddAlias(const std::string& alias);

  // Returns a default-constructed `State` that lives until `RunProgram` returns.
  template <typename State>
  State& CreateState() {
    auto state = std::make_shared<State>();
    RetainState(state);
    return *state;
  }

  // Declares the option `name` ("--name"), or a positional argument if `name` has no leading dash.
  // A `bool` target declares a flag. The current value of `*target` is the default.
  Option AddOption(const std::string& name, OptionTarget target, const std::string& help);

  // Sets the function that runs when this command is selected without a subcommand.
  void SetAction(std::function<absl::StatusOr<ExitStatus>()> action);

 private:
  struct Program;
  Command(Program& program, CLI::App& app) : program_(&program), app_(&app) {}
  void RetainState(std::shared_ptr<void> state);

  Program* program_;
  CLI::App* app_;
};

// Implements `command` with an instance of `Implementation`, which must have the member functions
// `DeclareOptions(Command)` and `Run()`.
template <typename Implementation>
void DefineCommand(Command command) {
  Implementation& implementation = command.CreateState<Implementation>();
  implementation.DeclareOptions(command);
  command.SetAction([&implementation] { return implementation.Run(); });
}

}  // namespace whorl::command_line
