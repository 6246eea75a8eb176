#include <absl/status/status_macros.h>
#include <absl/time/clock.h>

#include <array>
#include <filesystem>
#include <iostream>
#include <map>

#include "services/cli/commands.h"
#include "services/cli/output.h"
#include "services/common/auth/certificates.h"
#include "services/common/base/errors.h"
#include "storage/file/files.h"

namespace whorl::command_line {
namespace {

constexpr auto kTrialClientNames = std::to_array({"admin", "backend", "reviewer", "terminal"});
constexpr char kTrialPolicy[] =
    R"(# Requests that no grant allows are denied. Nodes reload this file automatically.
grant { identities: "node" roles: "node" }
grant { identities: "admin" roles: "admin" galleries: "*" calls_per_second: inf }
grant { identities: "backend" roles: ["enrol", "search"] galleries: "*" calls_per_second: 1000 }
grant { identities: "reviewer" roles: "review" galleries: "default" }
grant { identities: "terminal" roles: "search" galleries: "default" }
)";

struct CertsCommand {
  std::string output_directory;
  std::vector<std::string> hosts;
  std::vector<std::string> client_names;
  int validity_days = 90;

  void DeclareOptions(Command command) {
    command
        .AddOption("DIRECTORY", &output_directory,
                   "Output directory for a policy file and one subdirectory per identity")
        .SetRequired();
    command
        .AddOption("--host", &hosts,
                   "Host name or address of the nodes and etcd, in addition to loopback")
        .SetCommaSeparated()
        .SetValueName("NAME");
    command
        .AddOption("--client", &client_names,
                   "Additional client identity, which has no grant in the policy")
        .SetCommaSeparated()
        .SetValueName("NAME");
    command.AddOption("--days", &validity_days, "Validity period in days")
        .SetRange(1, 3650)
        .SetValueName("N");
  }

  // Returns the TLS files of each identity, by name.
  absl::StatusOr<std::map<std::string, auth::TlsFiles>> IssueCertificates() {
    const absl::Time expiry = absl::Now() + validity_days * absl::Hours(24);
    hosts.insert(hosts.end(), {"localhost", "127.0.0.1", "::1"});
    client_names.insert(client_names.end(), kTrialClientNames.begin(), kTrialClientNames.end());
    // etcd grants full access to every certificate of its CA, so it cannot share the clients' CA.
    ABSL_ASSIGN_OR_RETURN(const auto whorl_ca, auth::EphemeralCa::Create("Whorl trial", expiry));
    ABSL_ASSIGN_OR_RETURN(const auto etcd_ca,
                          auth::EphemeralCa::Create("Whorl trial etcd", expiry));
    std::map<std::string, auth::TlsFiles> files_by_identity;
    ABSL_ASSIGN_OR_RETURN(files_by_identity["node"],
                          whorl_ca.IssueCertificate("node", hosts, expiry));
    ABSL_ASSIGN_OR_RETURN(files_by_identity["etcd"],
                          etcd_ca.IssueCertificate("etcd", hosts, expiry));
    ABSL_ASSIGN_OR_RETURN(files_by_identity["etcd-client"],
                          etcd_ca.IssueCertificate("etcd-client", {}, expiry));
    for (const std::string& name : client_names) {
      if (name.empty() || name.starts_with('.') || name.contains('/') ||
          files_by_identity.contains(name)) {
        return base::InvalidFieldError("--client: ", base::Quote(name),
                                       " is already in use or is not a valid directory name");
      }
      ABSL_ASSIGN_OR_RETURN(files_by_identity[name], whorl_ca.IssueCertificate(name, {}, expiry));
    }
    return files_by_identity;
  }

  absl::StatusOr<ExitStatus> Run() {
    const std::filesystem::path directory = output_directory;
    if (std::error_code error;
        std::filesystem::exists(directory, error) && !std::filesystem::is_empty(directory, error)) {
      return base::InvalidFieldError(
          output_directory,
          " is not empty: new certificates would have a different CA than existing ones");
    }
    ABSL_ASSIGN_OR_RETURN(const auto files_by_identity, IssueCertificates());
    for (const auto& [identity, files] : files_by_identity) {
      ABSL_RETURN_IF_ERROR(files.Write(directory / identity));
    }
    ABSL_RETURN_IF_ERROR(file::ReplaceFile(directory / "policy.txtpb", kTrialPolicy));
    std::cout << "Made " << files_by_identity.size() << " certificates, valid for "
              << FormatCount(validity_days, "day")
              << ". To use them:\n  whorl serve --data data --tls " << (directory / "node").string()
              << " --policy " << (directory / "policy.txtpb").string()
              << "\n  whorl galleries --tls " << (directory / "admin").string() << '\n';
    return ExitStatus::kSuccess;
  }
};

}  // namespace

void AddCertsCommand(Command parent) {
  DefineCommand<CertsCommand>(
      parent.AddSubcommand("certs", "Generate certificates and a policy for a trial deployment"));
}

}  // namespace whorl::command_line
