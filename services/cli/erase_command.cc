#include <absl/container/flat_hash_map.h>
#include <absl/status/status_macros.h>
#include <absl/strings/str_join.h>

#include <atomic>
#include <future>
#include <iostream>
#include <optional>
#include <span>

#include "services/cli/client.h"
#include "services/cli/commands.h"
#include "services/cli/output.h"
#include "services/common/base/errors.h"
#include "services/common/base/fields.h"
#include "services/import_list/id_list.h"

namespace whorl::command_line {
namespace {

constexpr absl::Duration kPurgePollInterval = absl::Milliseconds(250);
// The server commits concurrent erasures in a single disk write.
constexpr size_t kMaxConcurrentErasures = 64;

using NamedCount = std::pair<std::string_view, int64_t>;

bool IsSubjectNotFound(const absl::Status& status) {
  return base::GetErrorReason(status) == v1::ERROR_REASON_SUBJECT_NOT_FOUND;
}

// Calls `process_index` concurrently for each index below `count`. Starts no new call after an
// error.
absl::Status ForEachIndex(size_t count, std::string progress_label,
                          absl::FunctionRef<absl::Status(size_t)> process_index) {
  ProgressBar progress(std::move(progress_label), count);
  std::atomic<size_t> next_index = 0;
  std::vector<std::future<absl::Status>> tasks(std::min(kMaxConcurrentErasures, count));
  for (std::future<absl::Status>& task : tasks) {
    task = std::async(std::launch::async, [&] {
      absl::Status status;
      for (size_t i = 0; status.ok() && (i = next_index++) < count; progress.Advance()) {
        status = process_index(i);
      }
      if (!status.ok()) next_index = count;
      return status;
    });
  }
  absl::Status status;
  for (std::future<absl::Status>& task : tasks) status.Update(task.get());
  return status;
}

std::string FormatNamedCounts(std::span<const NamedCount> counts, bool as_json) {
  const auto append_count = [&](std::string* output, const NamedCount& entry) {
    const auto& [name, count] = entry;
    *output += as_json ? absl::StrCat("\"", name, "\":", count) : absl::StrCat(count, " ", name);
  };
  return as_json ? "{" + absl::StrJoin(counts, ",", append_count) + "}"
                 : absl::StrJoin(counts, ", ", append_count);
}

struct EraseCommand {
  Client client;
  std::string subject_id;
  std::string list_file;
  std::string request_id;
  std::optional<std::string> encounter_id;
  bool wait = false;
  bool status_only = false;

  void DeclareOptions(Command command) {
    command.AddOption("--subject", &subject_id, "Subject ID").SetValueName("ID");
    command
        .AddOption("--list", &list_file,
                   "Erase the subjects in this file, one ID per line; idempotent")
        .SetValueName("FILE");
    client.DeclareOptionsWithGallery(command);
    command.AddOption("--encounter", &encounter_id, "Erase only this encounter").SetValueName("ID");
    command.AddOption("--wait", &wait,
                      "Wait up to --timeout for the data to be purged from every disk");
    command.AddOption("--status", &status_only, "Only show the purge status of an earlier erasure");
    command
        .AddOption("--request-id", &request_id,
                   "Idempotency key, which makes the command safe to retry")
        .SetValueName("ID");
  }

  template <typename Request>
  Request MakeRequest(const std::string& id) const {
    Request request;
    request.set_gallery(client.gallery);
    request.set_subject_id(id);
    return request;
  }

  template <typename Method, typename Request>
  absl::Status CallEraseMethod(Method method, Request request) {
    request.set_request_id(request_id);
    ABSL_ASSIGN_OR_RETURN(const auto response, client.CallUnary(method, request));
    if (client.print_json) {
      PrintJson(response);
    } else {
      std::cout << "erased " << (encounter_id ? "an encounter of " : "") << EscapeText(subject_id)
                << '\n';
    }
    return absl::OkStatus();
  }

  absl::Time ComputePurgeDeadline() const {
    return absl::Now() + absl::Seconds(wait ? client.timeout_seconds : 0);
  }

  // Polls at least once, and returns the last response.
  absl::StatusOr<v1::GetErasureResponse> WaitUntilPurged(const std::string& id,
                                                         absl::Time deadline) {
    auto request = MakeRequest<v1::GetErasureRequest>(id);
    if (encounter_id) request.set_encounter_id(*encounter_id);
    for (;; absl::SleepFor(kPurgePollInterval)) {
      auto erasure = client.CallUnary(&rpc::EnrollmentStub::GetErasure, request);
      if (!erasure.ok() || erasure->purged() || absl::Now() >= deadline) return erasure;
    }
  }

  absl::Status SendErasure() {
    if (!encounter_id) {
      return CallEraseMethod(&rpc::EnrollmentStub::EraseSubject,
                             MakeRequest<v1::EraseSubjectRequest>(subject_id));
    }
    auto request = MakeRequest<v1::EraseEncounterRequest>(subject_id);
    request.set_encounter_id(*encounter_id);
    return CallEraseMethod(&rpc::EnrollmentStub::EraseEncounter, request);
  }

  // With --wait, succeeds also if the subject or encounter was erased earlier.
  absl::Status EraseSubjectOrEncounter() {
    absl::Status status = SendErasure();
    if (!absl::IsNotFound(status)) return status;
    const auto erasure = WaitUntilPurged(subject_id, absl::InfinitePast());
    if (!erasure.ok() || erasure->encounter_id() != encounter_id.value_or("")) return status;
    if (wait) return absl::OkStatus();
    return base::WithMessage(
        status, absl::StrCat(encounter_id ? "the encounter of subject " : "subject ",
                             base::Quote(subject_id),
                             " was erased earlier: use --status to check whether it is purged"));
  }

  absl::StatusOr<ExitStatus> PrintPurgeStatus() {
    std::cout.flush();
    ABSL_ASSIGN_OR_RETURN(const auto erasure, WaitUntilPurged(subject_id, ComputePurgeDeadline()));
    if (client.print_json) {
      PrintJson(erasure);
    } else if (erasure.purged()) {
      std::cout << "purged from every disk\n";
    } else {
      std::cout << "not yet purged from "
                << EscapeText(absl::StrJoin(erasure.pending_workers(), ", ")) << '\n';
    }
    return erasure.purged() ? ExitStatus::kSuccess : ExitStatus::kNegativeResult;
  }

  // Returns whether a subject with `id` is enrolled or was erased.
  absl::StatusOr<bool> IsKnownSubject(const std::string& id) {
    absl::Status status =
        client.CallUnary(&rpc::EnrollmentStub::GetSubject, MakeRequest<v1::GetSubjectRequest>(id))
            .status();
    if (IsSubjectNotFound(status)) status = WaitUntilPurged(id, absl::InfinitePast()).status();
    if (status.ok() || IsSubjectNotFound(status)) return status.ok();
    return status;
  }

  // A stored ID can have surrounding spaces, quotation marks or C1 control characters. A line that
  // equals such an ID denotes that subject, never the one with the trimmed ID.
  absl::StatusOr<std::string> ResolveSubjectId(const import_list::IdListEntry& entry) {
    const absl::Status id_status = base::CheckNewId("the subject ID", entry.id);
    if ((entry.line != entry.id || !id_status.ok()) && base::CheckId("line", entry.line).ok()) {
      ABSL_ASSIGN_OR_RETURN(const bool is_known, IsKnownSubject(entry.line));
      if (is_known) return entry.line;
    }
    ABSL_RETURN_IF_ERROR(id_status).SetPrepend() << list_file << ":" << entry.line_number << ": ";
    return entry.id;
  }

  struct SubjectList {
    std::vector<std::string> ids;  // Distinct.
    absl::flat_hash_map<std::string, int64_t> line_number_by_id;
  };

  // Reads and validates all of `list_file`.
  absl::StatusOr<SubjectList> ReadSubjectList() {
    ABSL_ASSIGN_OR_RETURN(const auto entries, import_list::ReadIdList(list_file));
    if (entries.empty()) PrintError(absl::StrCat(list_file, ": the list contains no subject ID"));
    std::vector<absl::StatusOr<std::string>> ids(entries.size());
    ABSL_RETURN_IF_ERROR(ForEachIndex(entries.size(), "checking", [&](size_t i) {
      ids[i] = ResolveSubjectId(entries[i]);
      return absl::IsInvalidArgument(ids[i].status()) ? absl::OkStatus() : ids[i].status();
    }));
    SubjectList list;
    for (size_t i = 0; i < entries.size(); ++i) {
      ABSL_ASSIGN_OR_RETURN(std::string id, std::move(ids[i]));
      if (list.line_number_by_id.emplace(id, entries[i].line_number).second) {
        list.ids.push_back(std::move(id));
      }
    }
    return list;
  }

  absl::StatusOr<ExitStatus> EraseListedSubjects() {
    ABSL_ASSIGN_OR_RETURN(const SubjectList list, ReadSubjectList());
    const std::vector<std::string>& subject_ids = list.ids;
    std::atomic<int64_t> erased_count = 0;
    std::atomic<int64_t> unknown_count = 0;
    std::atomic<int64_t> unpurged_count = 0;
    const auto check_erasure = [&](const std::string& id, absl::Time deadline) {
      const auto erasure = WaitUntilPurged(id, deadline);
      unpurged_count += erasure.ok() && !erasure->purged();
      if (!IsSubjectNotFound(erasure.status())) return erasure.status();
      ++unknown_count;
      PrintError(absl::StrCat(list_file, ":", list.line_number_by_id.at(id), ": subject ",
                              base::Quote(id),
                              status_only ? " has no erasure record" : " does not exist"));
      return absl::OkStatus();
    };
    const bool check_all_subjects = wait || status_only;
    if (!status_only) {
      ABSL_RETURN_IF_ERROR(ForEachIndex(subject_ids.size(), "erasing", [&](size_t i) {
        const std::string& id = subject_ids[i];
        const auto response = client.CallUnary(&rpc::EnrollmentStub::EraseSubject,
                                               MakeRequest<v1::EraseSubjectRequest>(id));
        erased_count += response.ok();
        if (!IsSubjectNotFound(response.status())) return response.status();
        return check_all_subjects ? absl::OkStatus() : check_erasure(id, absl::InfinitePast());
      }));
    }
    if (check_all_subjects) {
      const absl::Time deadline = ComputePurgeDeadline();
      ABSL_RETURN_IF_ERROR(ForEachIndex(subject_ids.size(), "purging", [&](size_t i) {
        return check_erasure(subject_ids[i], deadline);
      }));
    }
    std::vector<NamedCount> counts = {
        {"erased", erased_count},
        {"earlier", subject_ids.size() - erased_count - unknown_count},
        {"unknown", unknown_count}};
    if (check_all_subjects) counts.emplace_back("unpurged", unpurged_count);
    std::cout << FormatNamedCounts(counts, client.print_json) << '\n';
    if (unknown_count > 0) return ExitStatus::kError;
    return check_all_subjects && unpurged_count > 0 ? ExitStatus::kNegativeResult
                                                    : ExitStatus::kSuccess;
  }

  absl::StatusOr<ExitStatus> Run() {
    if (subject_id.empty() == list_file.empty()) {
      return base::InvalidFieldError("specify exactly one of --subject and --list");
    }
    if (!list_file.empty() && (encounter_id || !request_id.empty())) {
      return base::InvalidFieldError("--encounter and --request-id cannot be used with --list");
    }
    if (!list_file.empty()) return EraseListedSubjects();
    if (status_only) return PrintPurgeStatus();
    ABSL_RETURN_IF_ERROR(EraseSubjectOrEncounter());
    return wait ? PrintPurgeStatus() : ExitStatus::kSuccess;
  }
};

}  // namespace

void AddEraseCommand(Command parent) {
  DefineCommand<EraseCommand>(parent.AddSubcommand("erase", "Erase subjects or an encounter"));
}

}  // namespace whorl::command_line
