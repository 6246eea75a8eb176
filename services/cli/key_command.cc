#include <absl/status/status_macros.h>

#include <iostream>

#include "services/cli/commands.h"
#include "services/cli/output.h"
#include "storage/encryption/key_file.h"

namespace whorl::command_line {
namespace {

struct KeyAddCommand {
  std::string key_file;

  void DeclareOptions(Command command) {
    command.AddOption("FILE", &key_file, "Key file").SetRequired();
  }

  absl::StatusOr<ExitStatus> Run() const {
    ABSL_ASSIGN_OR_RETURN(const int key_count, encryption::AddKey(key_file));
    std::cout
        << key_file << " holds " << FormatCount(key_count, "key")
        << (key_count == 1
                ? ". Back it up: the data cannot be decrypted without it.\n"
                : ". Run `whorl key apply` on every directory before removing an older key.\n");
    return ExitStatus::kSuccess;
  }
};

struct KeyApplyCommand {
  std::vector<std::string> directories;
  std::string key_file;

  void DeclareOptions(Command command) {
    command
        .AddOption("DIRECTORY", &directories,
                   "Data or backup directory, which may be in use by a server")
        .SetRequired();
    command.AddOption("--key-file", &key_file, "Key file with the new key first, then the old key")
        .SetRequired()
        .SetValueName("FILE");
  }

  absl::StatusOr<ExitStatus> Run() const {
    for (const std::string& directory : directories) {
      ABSL_RETURN_IF_ERROR(
          encryption::UnlockDirectory(directory, key_file, encryption::AccessMode::kWrite)
              .status());
      std::cout << directory << " needs only the first key\n";
    }
    return ExitStatus::kSuccess;
  }
};

}  // namespace

void AddKeyCommand(Command parent) {
  Command key = parent.AddSubcommand("key", "Generate and rotate the key for encryption at rest");
  DefineCommand<KeyAddCommand>(
      key.AddSubcommand("add", "Create a key file, or prepend a new key to one"));
  DefineCommand<KeyApplyCommand>(key.AddSubcommand(
      "apply", "Rewrap the data keys of directories with the first key of a key file"));
}

}  // namespace whorl::command_line
