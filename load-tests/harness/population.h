#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <span>

#include "load-tests/harness/real_prints.h"
#include "services/cli/client.h"
#include "services/cli/synthetic_subject.h"
#include "services/samples/finger_set.h"

namespace whorl::load_harness {

// The synthetic subjects that fill a gallery: those of `whorl synth` with its default seed.
struct Population {
  static constexpr uint64_t kEnrolledImpression = 1;

  // Returns a subject's generator. Indexes from `subject_count` up are not enrolled.
  static command_line::SyntheticSubject GetSubject(int64_t subject_index) {
    return {1, subject_index + 1};
  }

  // Returns one template sample for each finger of the subject.
  samples::SampleList MakeSamples(int64_t subject_index, uint64_t impression) const;

  // Enrolls the subjects that the client's gallery lacks. Returns the number of prints enrolled.
  absl::StatusOr<int64_t> Enroll(command_line::Client& client) const;

  int64_t subject_count = 0;
  int finger_count = 1;
  // If not empty, each finger is a distractor derived from these, with a single impression.
  std::span<const RealPrint> originals;
};

// Enrolls the requested subjects that do not exist yet, and skips those with unusable samples.
absl::Status EnrollMissingSubjects(command_line::Client& client,
                                   std::span<const v1::EnrollRequest> requests);

// Returns the client's gallery with its size.
absl::StatusOr<v1::Gallery> FetchGallery(command_line::Client& client);

}  // namespace whorl::load_harness
