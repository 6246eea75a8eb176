#include "services/cli/request_arguments.h"

#include <absl/status/status_macros.h>

#include "services/common/base/errors.h"

namespace whorl::command_line {

v1::Sample ToSampleProto(const sample::Sample& sample) {
  v1::Sample proto;
  if (sample.raw_width != 0 || sample.raw_height != 0) {
    proto.mutable_raw_image()->set_width(sample.raw_width);
    proto.mutable_raw_image()->set_height(sample.raw_height);
    proto.mutable_raw_image()->set_pixels(sample.bytes);
  } else {
    proto.set_data(sample.bytes);
  }
  proto.set_position(static_cast<v1::FingerPosition>(sample.position_code));
  proto.set_ppi(sample.ppi);
  if (sample.is_compact_card) proto.set_format(v1::SAMPLE_FORMAT_ISO_19794_2_COMPACT_CARD);
  for (const print::FingerPosition position : sample.missing_fingers) {
    proto.add_missing_fingers(static_cast<v1::FingerPosition>(position));
  }
  return proto;
}

absl::Status ValidateSampleFileCount(size_t file_count) {
  if (file_count <= samples::kMaxRequestSamples) return absl::OkStatus();
  return base::InvalidFieldError("too many files for one subject: ", file_count,
                                 "; the maximum is ", samples::kMaxRequestSamples);
}

absl::StatusOr<samples::SampleList> LoadSamples(std::span<const std::string> file_arguments,
                                                const SampleOptions& options) {
  ABSL_RETURN_IF_ERROR(ValidateSampleFileCount(file_arguments.size()));
  samples::SampleList sample_list;
  for (const std::string& argument : file_arguments) {
    ABSL_ASSIGN_OR_RETURN(const LocalSample file, LocalSample::Load(argument, options));
    sample_list.Add(ToSampleProto(file.GetSample()));
  }
  return sample_list;
}

absl::Status ParseAttributes(std::span<const std::string> arguments,
                             google::protobuf::Map<std::string, std::string>& attributes) {
  for (const std::string& argument : arguments) {
    const size_t separator_index = argument.find('=');
    if (separator_index == std::string::npos) {
      return base::InvalidFieldError("invalid attribute ", base::Quote(argument),
                                     ": expected NAME=VALUE");
    }
    const std::string name = argument.substr(0, separator_index);
    if (!attributes.emplace(name, argument.substr(separator_index + 1)).second) {
      return base::InvalidFieldError("duplicate attribute ", base::Quote(name));
    }
  }
  return absl::OkStatus();
}

}  // namespace whorl::command_line
