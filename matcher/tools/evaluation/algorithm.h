#pragma once

#include <absl/status/status.h>
#include <absl/time/time.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace whorl::evaluation {

// The causes of failed enrollments and comparisons that the Fingerprint Verification Competitions
// (FVC) distinguish.
enum class FailureCause : uint8_t {
  kNone,
  kDeclined,  // The algorithm reported a failure or produced no result.
  kTimeout,
  kCrash,
  kMemoryLimit,
  kTemplateLimit,
  kMissingTemplate,
};

// Indexed by FailureCause. These names appear in reports and JSON output.
inline constexpr std::string_view kFailureCauseNames[] = {
    "none", "declined", "timeout", "crash", "memory limit", "template limit", "missing template"};

// The result of one enrollment or comparison.
struct AttemptResult {
  FailureCause failure = FailureCause::kNone;
  std::string reason;  // Describes the failure; empty on success.
  absl::Duration time;
  int64_t memory_bytes = 0;  // Peak resident memory; 0 if not measured.
  float score = 0;           // Comparison score: at least 0, and higher is more similar.
  size_t template_bytes = 0;
  int quality = 0;  // Highest quality among the enrolled prints; 0 if unknown.
};

// The algorithm under test. An experiment calls BeginExperiment, enrolls every file, and then
// compares files by their 0-based indexes. Enroll and Compare must be thread-safe.
class Algorithm {
 public:
  struct AlgorithmTraits {
    bool is_calibrated = false;  // Scores are -10 log10 of a false match rate.
    // The algorithm runs in subprocesses. Comparisons are then shuffled, so that their order does
    // not reveal the genuine pairs, and are limited to the protocol's because they are expensive.
    bool is_supervised = false;
  };

  virtual ~Algorithm() = default;

  virtual AlgorithmTraits GetTraits() const = 0;
  virtual void BeginExperiment(int file_count) = 0;
  virtual AttemptResult Enroll(int file_index, const std::string& file_name) = 0;
  virtual AttemptResult Compare(int first_index, int second_index) = 0;

  // Returns an infrastructure error, such as a full disk. An error aborts the experiment.
  virtual absl::Status GetStatus() const { return absl::OkStatus(); }
};

}  // namespace whorl::evaluation
