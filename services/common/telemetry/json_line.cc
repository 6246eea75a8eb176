#include "services/common/telemetry/json_line.h"

#include <absl/log/check.h>
#include <google/protobuf/json/json.h>
#include <google/protobuf/util/time_util.h>

namespace whorl::telemetry {

std::string FormatJsonLine(const google::protobuf::Message& message) {
  google::protobuf::json::PrintOptions options;
  options.preserve_proto_field_names = true;
  std::string line;
  CHECK_OK(google::protobuf::json::MessageToJsonString(message, &line, options));
  return line += '\n';
}

google::protobuf::Timestamp ToTimestamp(absl::Time time) {
  return google::protobuf::util::TimeUtil::MicrosecondsToTimestamp(absl::ToUnixMicros(time));
}

}  // namespace whorl::telemetry
