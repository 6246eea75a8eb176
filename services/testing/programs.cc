#include "services/testing/programs.h"

#include <absl/log/check.h>

#include <utility>

namespace whorl::test_support {

subprocess::Subprocess StartProcess(const std::vector<std::string>& command,
                                    const std::string& log_path) {
  absl::StatusOr<subprocess::Subprocess> process =
      subprocess::Subprocess::Start(command, {.stdout_path = log_path, .stderr_path = log_path});
  CHECK_OK(process.status());
  return *std::move(process);
}

CommandResult RunCommand(const std::vector<std::string>& command) {
  absl::StatusOr<CommandResult> result = subprocess::RunAndCapture(command);
  CHECK_OK(result.status());
  return *std::move(result);
}

CommandResult RunWhorl(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), kWhorlProgram);
  return RunCommand(arguments);
}

}  // namespace whorl::test_support
