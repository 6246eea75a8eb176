#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>

#include <iostream>
#include <map>

#include "services/cli/commands.h"
#include "services/cli/output.h"
#include "services/common/auth/policy_store.h"

namespace whorl::command_line {
namespace {

struct PolicyCommand {
  std::string policy_file;
  std::string identity;

  void DeclareOptions(Command command) {
    command.AddOption("FILE", &policy_file, "Policy file").SetRequired();
    command.AddOption("--identity", &identity, "Show the permissions of this identity")
        .SetValueName("NAME");
  }

  absl::StatusOr<ExitStatus> Run() const {
    ABSL_ASSIGN_OR_RETURN(const auto policy_store, auth::PolicyStore::Open(policy_file));
    if (identity.empty()) {
      std::cout << policy_file << " is valid\n";
      return ExitStatus::kSuccess;
    }
    const std::shared_ptr<const auth::Permissions> permissions =
        policy_store->GetPermissions(identity);
    const std::map sorted_roles(permissions->roles_by_gallery.begin(),
                                permissions->roles_by_gallery.end());
    TextRows rows = {{"GALLERY", "ROLES", "CALLS A SECOND"}};
    for (const auto& [gallery, roles] : sorted_roles) {
      rows.push_back(
          {gallery, auth::FormatRoles(roles, ", "), absl::StrCat(permissions->calls_per_second)});
    }
    PrintTable(rows);
    return sorted_roles.empty() ? ExitStatus::kNegativeResult : ExitStatus::kSuccess;
  }
};

}  // namespace

void AddPolicyCommand(Command parent) {
  DefineCommand<PolicyCommand>(parent.AddSubcommand("policy", "Validate a policy file"));
}

}  // namespace whorl::command_line
