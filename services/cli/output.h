#pragma once

#include <absl/base/thread_annotations.h>
#include <absl/status/status.h>
#include <absl/synchronization/mutex.h>
#include <absl/time/time.h>
#include <google/protobuf/message.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "whorl/v1/resources.pb.h"

namespace whorl::command_line {

using TextRows = std::vector<std::vector<std::string>>;

// Returns `message` as one line of Protobuf JSON, including fields with default values.
std::string ToJson(const google::protobuf::Message& message);

// Prints `ToJson(message)` and a newline to standard output, and flushes it.
void PrintJson(const google::protobuf::Message& message);

// Converts `status` for JSON output. The message is escaped, because it may contain a file name
// that is not valid UTF-8.
v1::Error ToEscapedErrorProto(const absl::Status& status);

// Prints {"error": `status`} as one line to standard output.
void PrintJsonError(const absl::Status& status);

// Prints "whorl: `message`", escaped, to standard error, overwriting any progress bar.
void PrintError(std::string_view message);

// Returns untrusted `text` as valid UTF-8 that is safe for a terminal: invalid bytes and control
// characters are replaced by escape sequences.
std::string EscapeText(std::string_view text);

// Returns `count` followed by `noun` in singular or plural: "1 finger", "2 fingers".
std::string FormatCount(int64_t count, std::string_view noun);

// Returns one line per row, with left-aligned columns. Applies `EscapeText` to each cell.
std::string FormatTable(const TextRows& rows);

// Prints `FormatTable(rows)` to standard output.
void PrintTable(const TextRows& rows);

// A progress bar on standard error. It is drawn only if standard error is a terminal, and is erased
// on destruction. Thread-safe.
class ProgressBar {
 public:
  // If `total_count` is 0 (unknown), only the completed count and the rate are shown.
  ProgressBar(std::string label, int64_t total_count);
  ~ProgressBar();

  void Advance(int64_t step_count = 1) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  const std::string label_;
  const int64_t total_count_;
  const bool is_visible_;
  const absl::Time start_time_;
  absl::Mutex mutex_;
  int64_t completed_count_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Time last_draw_time_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace whorl::command_line
