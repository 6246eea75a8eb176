#pragma once

#include <absl/status/status.h>

#include <filesystem>
#include <string>
#include <vector>

#include "matcher/tools/report/picture.h"
#include "services/cli/local_sample.h"
#include "whorl/cli/v1/results.pb.h"

// Output helpers shared by `compare`, `inspect` and `convert`.
namespace whorl::command_line {

using UnusableFingerList = google::protobuf::RepeatedPtrField<cli::v1::UnusableFinger>;

// Returns the extension of `path` in lowercase, including the dot.
std::string GetLowercaseExtension(const std::filesystem::path& path);

// Writes `canvas` as JPEG or PNG, according to the extension of `path`. The default is PNG.
absl::Status WritePicture(const std::string& path, const report::Canvas& canvas);

// Returns pointers to the usable elements of `fingers`. Appends the others to `unusable_fingers`.
// Prints a warning about `file` for each unusable finger and for each finger's own warning.
std::vector<const sample::SampleFinger*> PartitionFingers(
    const LocalSample& file, const std::vector<sample::SampleFinger>& fingers,
    UnusableFingerList& unusable_fingers);

inline v1::FingerPosition ToPositionProto(print::FingerPosition position) {
  return static_cast<v1::FingerPosition>(position);
}

}  // namespace whorl::command_line
