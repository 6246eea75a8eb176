#pragma once

#include <absl/status/statusor.h>

#include <span>
#include <string>

#include "matcher/sample/sample.h"
#include "services/cli/local_sample.h"
#include "services/samples/finger_set.h"
#include "whorl/v1/resources.pb.h"

// Conversion of command-line arguments to request fields.
namespace whorl::command_line {

v1::Sample ToSampleProto(const sample::Sample& sample);

// Returns INVALID_ARGUMENT if `file_count` exceeds the maximum number of samples in a request.
absl::Status ValidateSampleFileCount(size_t file_count);

// Loads one sample for each of `file_arguments`, which have the form FILE or POSITION=FILE.
absl::StatusOr<samples::SampleList> LoadSamples(std::span<const std::string> file_arguments,
                                                const SampleOptions& options);

// Parses NAME=VALUE `arguments` into `attributes`. Returns INVALID_ARGUMENT for a malformed
// argument or a duplicate name.
absl::Status ParseAttributes(std::span<const std::string> arguments,
                             google::protobuf::Map<std::string, std::string>& attributes);

}  // namespace whorl::command_line
