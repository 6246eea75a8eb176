#pragma once

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "matcher/tools/evaluation/algorithm.h"

namespace whorl::supervisor {

struct ProcessLimits {
  absl::Duration timeout;
  int64_t max_memory_bytes = 0;  // Resident memory, summed over all processes of the command.
};

struct ProcessResult {
  evaluation::AttemptResult attempt;
  std::string last_output_line;  // From standard output.
};

// Runs shell `command` until it exits, exceeds `limits` or `stop_requested` is set, then kills all
// processes remaining in its session. Writes its output to the existing `output_directory`.
// Returns an error only if the command cannot be started, or CANCELLED if it was stopped. Makes
// the calling process a child subreaper. Thread-safe.
absl::StatusOr<ProcessResult> RunSupervised(const std::string& command,
                                            const std::filesystem::path& output_directory,
                                            const ProcessLimits& limits,
                                            const std::atomic<bool>& stop_requested);

// Returns `text`, quoted if necessary so that a shell parses it as one literal word.
std::string QuoteShellWord(std::string_view text);

}  // namespace whorl::supervisor
