#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "services/cli/command.h"
#include "whorl/v1/enrollment.pb.h"

namespace whorl::command_line {

// Counts the outcomes of the items of a bulk enrollment, and collects the messages about failures
// and duplicates. Not thread-safe.
class ImportSummary {
 public:
  // If `print_json` is true, each result is printed as a line of JSON, and the counts are not
  // printed.
  explicit ImportSummary(bool print_json) : print_json_(print_json) {}

  // `source_location` identifies the item in messages, for example by its file or CSV line.
  void RecordResult(int64_t item_index, std::string_view source_location,
                    const absl::StatusOr<v1::EnrollResponse>& result);
  void RecordFailure(std::string_view source_location, std::string_view message);

  // Prints the messages and the counts. Returns the error `upload_status`, if any, and otherwise
  // the exit status for the counts.
  absl::StatusOr<ExitStatus> PrintSummary(const absl::Status& upload_status) const;

 private:
  const bool print_json_;
  int64_t enrolled_count_ = 0;
  int64_t updated_count_ = 0;
  int64_t already_enrolled_count_ = 0;
  int64_t duplicate_count_ = 0;
  int64_t failure_count_ = 0;
  std::vector<std::string> messages_;
};

}  // namespace whorl::command_line
