#pragma once

#include <absl/time/time.h>
#include <google/protobuf/message.h>
#include <google/protobuf/timestamp.pb.h>

#include <string>

namespace whorl::telemetry {

// Returns `message` as one newline-terminated line of JSON, with the .proto file's field names.
std::string FormatJsonLine(const google::protobuf::Message& message);

// Converts `time` with microsecond precision.
google::protobuf::Timestamp ToTimestamp(absl::Time time);

}  // namespace whorl::telemetry
