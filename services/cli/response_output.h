#pragma once

#include <absl/status/status.h>

#include <span>
#include <string>
#include <vector>

#include "services/common/base/errors.h"
#include "whorl/v1/resources.pb.h"

// Formatting of the parts of responses that several commands print. In all functions,
// `file_names[i]` is the file of the request's sample `i`.
namespace whorl::command_line {

using base::FingerReports;

enum class FingerWarningScope : bool { kAllFingers, kSkippedFingers };

// If `status` is an error about the request's samples, returns it with their file names added to
// the message. Returns any other status unchanged.
absl::Status AnnotateWithFileNames(const absl::Status& status,
                                   std::span<const std::string> file_names);

// Returns a warning for each of `reports` in `scope` that has advice.
std::vector<std::string> FormatFingerWarnings(const FingerReports& reports,
                                              std::span<const std::string> file_names,
                                              FingerWarningScope scope);

// Prints the result of `FormatFingerWarnings` to standard error.
void PrintFingerWarnings(const FingerReports& reports, std::span<const std::string> file_names,
                         FingerWarningScope scope = FingerWarningScope::kAllFingers);

// Returns a name such as "right-index".
std::string FormatFingerPosition(v1::FingerPosition position);

// Returns whether `finger` matches on its own at the default false match rate.
bool IsSingleFingerMatch(const v1::FingerScore& finger);

// Prints `candidates` as a table to standard output.
void PrintCandidates(const google::protobuf::RepeatedPtrField<v1::Candidate>& candidates);

// Warns on standard error that fingers matched under other positions. `subject_id` may be empty.
void PrintSequenceError(std::string_view subject_id = "");

// Explains `correction` on standard error, unless it is unspecified.
void PrintMatchingCorrection(v1::ProbeCorrection correction,
                             std::span<const std::string> file_names);

}  // namespace whorl::command_line
