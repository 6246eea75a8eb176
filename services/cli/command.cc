#include "services/cli/command.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <iostream>
#include <map>
#include <sstream>
#include <type_traits>

#include "services/cli/output.h"
#include "services/common/base/errors.h"
#include "services/common/base/version.h"

namespace whorl::command_line {

Option Option::SetRequired() { return Option(option_->required()); }

Option Option::SetRange(double min_value, double max_value) {
  return Option(option_->check([=](const std::string& text) {
    double value = 0;
    if (CLI::detail::lexical_cast(text, value) && value >= min_value && value <= max_value) {
      return std::string();
    }
    return absl::StrCat(text, " is not a number from ", min_value, " to ", max_value);
  }));
}

Option Option::SetChoices(const std::vector<std::string>& choices) {
  return Option(option_->check(CLI::IsMember(choices)));
}

Option Option::SetValueName(const std::string& name) { return Option(option_->type_name(name)); }

Option Option::SetCommaSeparated() { return Option(option_->delimiter(',')); }

struct Command::Program {
  std::vector<std::shared_ptr<void>> states;
  std::map<const CLI::App*, std::function<absl::StatusOr<ExitStatus>()>> actions;
};

namespace {

// Parses a TOML file whose keys are options of the selected command or of its ancestors.
class ConfigFileParser : public CLI::ConfigTOML {
 public:
  explicit ConfigFileParser(const CLI::App& root) : root_(root) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    std::string text(std::istreambuf_iterator<char>(input), {});
    if (text.contains('\0')) throw CLI::ConfigError("--config: the file is not UTF-8 text");
    // With CR line endings, a comment would otherwise extend to the end of the file.
    std::ranges::replace(text, '\r', '\n');
    std::istringstream lines(std::string(absl::StripPrefix(text, "\xEF\xBB\xBF")));
    std::vector<CLI::ConfigItem> items = CLI::ConfigTOML::from_config(lines);
    for (CLI::ConfigItem& item : items) {
      std::ranges::replace(item.name, '_', '-');
      item.parents = FindCommandPath(item);
    }
    return items;
  }

 private:
  // Returns the names of the subcommands from the root to the one that declares `item`.
  std::vector<std::string> FindCommandPath(const CLI::ConfigItem& item) const {
    if (!item.parents.empty()) {
      throw CLI::ConfigError(absl::StrCat("--config: unexpected section ",
                                          EscapeText(item.parents.front()),
                                          "; expected NAME = VALUE on each line"));
    }
    std::vector<std::string> command_path;
    const CLI::App* command = &root_;
    while (command->get_option_no_throw("--" + item.name) == nullptr) {
      if (command->get_subcommands().empty()) {
        throw CLI::ConfigError(absl::StrCat("--config: \"", EscapeText(item.name),
                                            "\" is not an option of ", command->get_name(),
                                            "; expected NAME = VALUE"));
      }
      command = command->get_subcommands().front();
      command_path.push_back(command->get_name());
    }
    return command_path;
  }

  const CLI::App& root_;
};

}  // namespace

Command Command::AddSubcommand(const std::string& name, const std::string& description) {
  app_->require_subcommand(0, 1);
  return {*program_, *app_->add_subcommand(name, description)->fallthrough()};
}

Command Command::AddAlias(const std::string& alias) { return {*program_, *app_->alias(alias)}; }

void Command::RetainState(std::shared_ptr<void> state) {
  program_->states.push_back(std::move(state));
}

Option Command::AddOption(const std::string& name, OptionTarget target, const std::string& help) {
  return Option(std::visit(
      [&]<typename T>(T* value) {
        if constexpr (std::is_same_v<T, bool>) {
          return app_->add_flag(name, *value, help);
        } else {
          CLI::Option* option = app_->add_option(name, *value, help);
          if (*value != T()) option->capture_default_str();
          // A repeatable option takes one value per occurrence, so that it does not consume the
          // positional arguments that follow it.
          if (name.starts_with('-')) option->allow_extra_args(false);
          return option;
        }
      },
      target));
}

void Command::SetAction(std::function<absl::StatusOr<ExitStatus>()> action) {
  program_->actions[app_] = std::move(action);
}

int Command::RunProgram(int argc, char** argv, const std::string& description,
                        const std::function<void(Command)>& define_commands) noexcept try {
  constexpr int kErrorCode = static_cast<int>(ExitStatus::kError);
  Program program;
  CLI::App app(description, std::filesystem::path(argv[0]).filename());
  app.set_version_flag("--version", absl::StrCat("whorl ", base::kVersion));
  app.set_config("--config", "", "TOML file of options; the command line takes precedence")
      ->type_name("FILE");
  app.config_formatter(std::make_shared<ConfigFileParser>(app));
  app.allow_config_extras(CLI::config_extras_mode::error);
  define_commands({program, app});
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kErrorCode;
  }

  const CLI::App* selected_command = &app;
  while (!selected_command->get_subcommands().empty()) {
    selected_command = selected_command->get_subcommands().front();
  }
  const auto action = program.actions.find(selected_command);
  if (action == program.actions.end()) {
    std::cerr << app.help();
    return kErrorCode;
  }
  absl::StatusOr<ExitStatus> exit_status = action->second();
  if (!std::cout.flush()) exit_status = absl::InternalError("cannot write to standard output");
  if (exit_status.ok()) return static_cast<int>(*exit_status);
  const CLI::Option* json_flag = selected_command->get_option_no_throw("--json");
  if (json_flag != nullptr && json_flag->as<bool>() &&
      !base::GetFingerReports(exit_status.status()).empty()) {
    PrintJsonError(exit_status.status());
  }
  PrintError(exit_status.status().message());
  return kErrorCode;
} catch (const std::exception& error) {
  std::fprintf(stderr, "whorl: %s\n", error.what());
  return static_cast<int>(ExitStatus::kError);
}

}  // namespace whorl::command_line
