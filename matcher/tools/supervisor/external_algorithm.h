#pragma once

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "matcher/formats/records.h"
#include "matcher/tools/evaluation/algorithm.h"

// Evaluates a fingerprint algorithm given as two shell commands. See docs/evaluation.md.

namespace whorl::supervisor {

struct AlgorithmLimits {
  absl::Duration enrollment_timeout;
  absl::Duration comparison_timeout;
  int64_t max_memory_bytes = 0;
  int64_t max_template_bytes = 0;
};

// The categories of FVC2006. Its Open category limits only time; the memory and template limits
// here prevent a faulty algorithm from exhausting the host's resources.
inline constexpr AlgorithmLimits kOpenLimits = {absl::Seconds(10), absl::Seconds(5),
                                                int64_t{4} << 30, 64 << 20};
inline constexpr AlgorithmLimits kLightLimits = {absl::Milliseconds(300), absl::Milliseconds(100),
                                                 4 << 20, 2 << 10};

struct AlgorithmCommands {
  std::string enroll;   // Reads {png}, {pgm} or {file}, and writes {template}.
  std::string compare;  // Reads {template} and one of those three or {other}, and prints a score.
  bool is_calibrated = false;

  // Returns INVALID_ARGUMENT if a command lacks a required placeholder or has an unknown one.
  absl::Status ValidatePlaceholders() const;
  // Returns whether the commands read sample files unconverted, rather than decoded images.
  bool ReadsOriginalFiles() const { return enroll.contains("{file}"); }
};

// Receives a sample's bytes and its parsed records, which point into those bytes.
using SampleVisitor =
    std::function<absl::Status(std::string_view bytes, const formats::FileContents&)>;
// Calls the visitor with sample `name`. Returns the visitor's status, or the read or parse error.
using SampleSource = std::function<absl::Status(const std::string& name, const SampleVisitor&)>;

// Returns an algorithm that runs `commands` under `limits`. It keeps copies of the samples in a
// private temporary directory until it is destroyed. Setting `stop_requested`, which must outlive
// the algorithm, kills running commands and makes GetStatus return CANCELLED.
absl::StatusOr<std::unique_ptr<evaluation::Algorithm>> CreateExternalAlgorithm(
    AlgorithmCommands commands, const AlgorithmLimits& limits, SampleSource source,
    const std::atomic<bool>& stop_requested);

}  // namespace whorl::supervisor
