#include "services/cli/sample_output.h"

#include <absl/status/status_macros.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

namespace whorl::command_line {

std::string GetLowercaseExtension(const std::filesystem::path& path) {
  return absl::AsciiStrToLower(path.extension().string());
}

absl::Status WritePicture(const std::string& path, const report::Canvas& canvas) {
  const std::string extension = GetLowercaseExtension(path);
  const bool is_jpeg = extension == ".jpg" || extension == ".jpeg";
  if (!is_jpeg && extension != ".png" && !extension.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, ": unsupported --picture extension; expected .png or .jpg"));
  }
  ABSL_ASSIGN_OR_RETURN(
      const std::string bytes,
      canvas.Encode(is_jpeg ? report::ImageFormat::kJpeg : report::ImageFormat::kPng));
  return WriteOutputFile(path, bytes);
}

std::vector<const sample::SampleFinger*> PartitionFingers(
    const LocalSample& file, const std::vector<sample::SampleFinger>& fingers,
    UnusableFingerList& unusable_fingers) {
  std::vector<const sample::SampleFinger*> usable_fingers;
  std::string_view previous_warning;
  for (const sample::SampleFinger& finger : fingers) {
    if (!finger.warning.empty() && finger.warning != previous_warning)
      file.PrintWarning(finger.warning);
    previous_warning = finger.warning;
    if (finger.extraction.ok()) {
      usable_fingers.push_back(&finger);
      continue;
    }
    cli::v1::UnusableFinger& unusable_finger = *unusable_fingers.Add();
    unusable_finger.set_position(ToPositionProto(finger.position));
    unusable_finger.set_reason(finger.extraction.status().message());
    file.PrintWarning(absl::StrCat("skipped the ", print::GetFingerPositionName(finger.position),
                                   " finger: ", unusable_finger.reason()));
  }
  return usable_fingers;
}

}  // namespace whorl::command_line
