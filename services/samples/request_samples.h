#pragma once

#include <absl/status/statusor.h>

#include <vector>

#include "matcher/sample/sample.h"
#include "services/samples/finger_set.h"
#include "whorl/v1/resources.pb.h"

namespace whorl::samples {

// Returns INVALID_FIELD if a sample has no content, or if the count, total bytes or total pixels of
// `samples` is out of range. Decodes no image.
absl::Status ValidateSamples(const SampleList& samples);

// Like sample::ReadSample, for an API message, which may also contain a Whorl template.
absl::StatusOr<std::vector<sample::SampleFinger>> ReadSampleProto(const v1::Sample& message);

}  // namespace whorl::samples
