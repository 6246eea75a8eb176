#include "services/cli/import_summary.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <iostream>

#include "services/cli/output.h"
#include "services/cli/response_output.h"
#include "services/common/base/errors.h"

namespace whorl::command_line {

void ImportSummary::RecordResult(int64_t item_index, std::string_view source_location,
                                 const absl::StatusOr<v1::EnrollResponse>& result) {
  if (print_json_) {
    v1::BulkEnrollResponse::Result result_proto;
    result_proto.set_index(item_index);
    if (result.ok()) {
      *result_proto.mutable_response() = *result;
    } else {
      *result_proto.mutable_error() = ToEscapedErrorProto(result.status());
    }
    std::cout << ToJson(result_proto) << '\n';
  }
  if (base::GetErrorReason(result.status()) == v1::ERROR_REASON_ALREADY_ENROLLED) {
    ++already_enrolled_count_;
  } else if (!result.ok()) {
    RecordFailure(source_location, result.status().message());
  } else if (result->outcome() == v1::EnrollResponse::OUTCOME_DUPLICATE) {
    ++duplicate_count_;
    const auto append_subject_id = [](std::string* output, const v1::Candidate& candidate) {
      *output += candidate.subject_id();
    };
    messages_.push_back(absl::StrCat(source_location, ": ", result->subject_id(),
                                     " is a duplicate of ",
                                     absl::StrJoin(result->duplicates(), ", ", append_subject_id)));
  } else if (result->outcome() == v1::EnrollResponse::OUTCOME_UPDATED) {
    ++updated_count_;
  } else {
    ++enrolled_count_;
  }
}

void ImportSummary::RecordFailure(std::string_view source_location, std::string_view message) {
  ++failure_count_;
  messages_.push_back(message.starts_with(source_location)
                          ? std::string(message)
                          : absl::StrCat(source_location, ": ", message));
}

absl::StatusOr<ExitStatus> ImportSummary::PrintSummary(const absl::Status& upload_status) const {
  for (const std::string& message : messages_) PrintError(message);
  const bool has_progress = enrolled_count_ + updated_count_ > 0;
  if (!print_json_ && (upload_status.ok() || has_progress)) {
    std::cout << absl::StrFormat("%d enrolled, %d already there, %s, %d failed", enrolled_count_,
                                 already_enrolled_count_,
                                 FormatCount(duplicate_count_, "duplicate"), failure_count_);
    if (updated_count_ > 0) std::cout << ", " << updated_count_ << " updated";
    std::cout << '\n';
  }
  if (!upload_status.ok()) {
    return base::WithMessage(upload_status,
                             absl::StrCat(upload_status.message(),
                                          has_progress ? "; run the command again to resume" : ""));
  }
  if (failure_count_ > 0) return ExitStatus::kError;
  return duplicate_count_ > 0 ? ExitStatus::kNegativeResult : ExitStatus::kSuccess;
}

}  // namespace whorl::command_line
