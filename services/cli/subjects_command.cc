#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>

#include <iostream>
#include <optional>

#include "services/cli/client.h"
#include "services/cli/commands.h"
#include "services/cli/output.h"
#include "services/cli/request_arguments.h"
#include "services/cli/response_output.h"
#include "services/common/base/errors.h"

namespace whorl::command_line {
namespace {

void PrintSubject(const v1::Subject& subject) {
  TextRows rows = {{"ENCOUNTER", "ENROLLED", "FINGER", "QUALITY"}};
  for (const v1::Encounter& encounter : subject.encounters()) {
    const absl::Time create_time = absl::FromUnixSeconds(encounter.create_time().seconds());
    for (const v1::Print& print : encounter.prints()) {
      rows.push_back({encounter.encounter_id(), absl::FormatTime(create_time, absl::UTCTimeZone()),
                      FormatFingerPosition(print.position()), absl::StrCat(print.quality())});
    }
  }
  PrintTable(rows);
  for (const auto& [name, value] : subject.attributes()) {
    std::cout << EscapeText(name) << '=' << EscapeText(value) << '\n';
  }
}

struct SubjectsCommand {
  Client client;
  std::optional<std::string> subject_id;
  std::vector<std::string> attributes;
  std::vector<std::string> removed_attributes;
  std::string request_id;

  void DeclareOptions(Command command) {
    client.DeclareOptionsWithGallery(command);
    command
        .AddOption("--subject", &subject_id, "Show the encounters and attributes of this subject")
        .SetValueName("ID");
    Command update_command = command.AddSubcommand("update", "Change the attributes of a subject");
    update_command.AddOption("--subject", &subject_id, "Subject ID").SetValueName("ID");
    update_command.AddOption("--attribute", &attributes, "Set this attribute; repeatable")
        .SetValueName("NAME=VALUE");
    update_command
        .AddOption("--remove-attribute", &removed_attributes, "Remove this attribute; repeatable")
        .SetValueName("NAME");
    update_command
        .AddOption("--request-id", &request_id,
                   "Idempotency key, which makes the command safe to retry")
        .SetValueName("ID");
    update_command.SetAction([this] { return UpdateSubject(); });
  }

  absl::StatusOr<ExitStatus> UpdateSubject() {
    if (!subject_id) return base::InvalidFieldError("--subject is required");
    if (attributes.empty() && removed_attributes.empty()) {
      return base::InvalidFieldError("specify --attribute or --remove-attribute");
    }
    v1::UpdateSubjectRequest request;
    request.set_gallery(client.gallery);
    request.set_subject_id(*subject_id);
    request.set_request_id(request_id);
    ABSL_RETURN_IF_ERROR(ParseAttributes(attributes, *request.mutable_attributes()));
    request.mutable_removed_attributes()->Add(removed_attributes.begin(), removed_attributes.end());
    ABSL_ASSIGN_OR_RETURN(const auto response,
                          client.CallUnary(&rpc::EnrollmentStub::UpdateSubject, request));
    if (client.print_json) {
      PrintJson(response);
    } else {
      std::cout << (response.changed() ? "updated " : "unchanged ") << EscapeText(*subject_id)
                << '\n';
    }
    return ExitStatus::kSuccess;
  }

  absl::Status DescribeSubject(const std::string& id) {
    v1::GetSubjectRequest request;
    request.set_gallery(client.gallery);
    request.set_subject_id(id);
    ABSL_ASSIGN_OR_RETURN(const auto response,
                          client.CallUnary(&rpc::EnrollmentStub::GetSubject, request));
    if (client.print_json) {
      PrintJson(response);
    } else {
      PrintSubject(response.subject());
    }
    return absl::OkStatus();
  }

  absl::Status ListSubjects() {
    return ForEachSubjectPage(client, [&](const v1::ListSubjectsResponse& page) {
      if (client.print_json) {
        PrintJson(page);
      } else {
        for (const auto& subject : page.subjects())
          std::cout << EscapeText(subject.subject_id()) << '\n';
      }
      return absl::OkStatus();
    });
  }

  absl::StatusOr<ExitStatus> Run() {
    ABSL_RETURN_IF_ERROR(subject_id ? DescribeSubject(*subject_id) : ListSubjects());
    return ExitStatus::kSuccess;
  }
};

}  // namespace

void AddSubjectsCommand(Command parent) {
  DefineCommand<SubjectsCommand>(
      parent.AddSubcommand("subjects", "List or update the subjects of a gallery"));
}

}  // namespace whorl::command_line
