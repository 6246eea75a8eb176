#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <optional>
#include <string>
#include <vector>

#include "matcher/formats/image_codec.h"
#include "matcher/formats/minutiae_record.h"
#include "matcher/formats/position_code.h"
#include "services/cli/commands.h"
#include "services/cli/sample_output.h"

namespace whorl::command_line {
namespace {

using formats::MinutiaeFormat;

// `image_number` is 1-based, and may be omitted if `contents` has a single image.
absl::StatusOr<print::Image> DecodeSelectedImage(const formats::FileContents& contents,
                                                 std::optional<int> image_number) {
  const std::vector<formats::ImageRecord>& records = contents.image_records;
  if (records.empty()) return absl::InvalidArgumentError("the file contains minutiae but no image");
  if (const int index = image_number.value_or(records.size() == 1 ? 1 : 0) - 1;
      index >= 0 && index < std::ssize(records)) {
    return formats::DecodeImage(records[index]);
  }
  std::vector<std::string> choices;
  choices.reserve(records.size());
  for (const formats::ImageRecord& record : records) {
    choices.push_back(
        absl::StrCat(choices.size() + 1, " ", formats::GetPositionCodeName(record.position_code)));
  }
  return absl::InvalidArgumentError(
      absl::StrCat("select an image with --image N: ", absl::StrJoin(choices, ", ")));
}

absl::StatusOr<MinutiaeFormat> SelectMinutiaeFormat(bool is_iso, std::optional<int> edition_year) {
  const int year = edition_year.value_or(is_iso ? 2005 : 2004);
  if (is_iso && year == 2005) return MinutiaeFormat::kIso2005;
  if (is_iso && year == 2011) return MinutiaeFormat::kIso2011;
  if (!is_iso && year == 2004) return MinutiaeFormat::kAnsi2004;
  if (!is_iso && year == 2009) return MinutiaeFormat::kAnsi2009;
  return absl::InvalidArgumentError(absl::StrCat(
      "invalid --edition ", year, ": expected 2005 or 2011 for .iso, and 2004 or 2009 for .ansi"));
}

struct ConvertCommand {
  std::string input_argument;
  std::string output_file;
  std::optional<int> image_number;
  std::optional<int> edition_year;
  SampleOptions sample_options;

  void DeclareOptions(Command command) {
    command.AddOption("IN", &input_argument, "Sample, as FILE or POSITION=FILE").SetRequired();
    command
        .AddOption("OUT", &output_file,
                   "Output file: .png or .pgm for the image, .iso or .ansi for the minutiae")
        .SetRequired();
    command
        .AddOption("--image", &image_number,
                   "1-based number of the image to write, if IN has several")
        .SetValueName("N");
    command
        .AddOption("--edition", &edition_year,
                   "Edition of the standard: 2005 (default) or 2011 for ISO; 2004 (default) or "
                   "2009 for ANSI")
        .SetValueName("YEAR");
    sample_options.DeclareOptions(command);
  }

  absl::StatusOr<std::string> ConvertImage(const LocalSample& file,
                                           std::string_view extension) const {
    ABSL_ASSIGN_OR_RETURN(const formats::FileContents contents, file.ParseContents());
    const absl::StatusOr<print::Image> image = DecodeSelectedImage(contents, image_number);
    if (!image.ok()) return file.AnnotateError(image.status());
    if (extension == ".pgm") return formats::EncodePgm(*image);
    return formats::EncodePng(*image);
  }

  absl::StatusOr<std::string> ConvertMinutiae(const LocalSample& file,
                                              std::string_view extension) const {
    ABSL_ASSIGN_OR_RETURN(const MinutiaeFormat format,
                          SelectMinutiaeFormat(extension == ".iso", edition_year));
    ABSL_ASSIGN_OR_RETURN(const std::vector<sample::SampleFinger> fingers, file.ExtractFingers());
    UnusableFingerList unusable_fingers;
    PartitionFingers(file, fingers, unusable_fingers);  // Only prints the warnings.
    return formats::EncodeMinutiaeRecord(GetUsablePrints(fingers), format);
  }

  absl::StatusOr<ExitStatus> Run() const {
    const std::string extension = GetLowercaseExtension(output_file);
    const bool is_image = extension == ".png" || extension == ".pgm";
    if (!is_image && extension != ".iso" && extension != ".ansi") {
      return absl::InvalidArgumentError(
          absl::StrCat(output_file, ": unsupported extension; expected .png, .pgm, .iso or .ansi"));
    }
    if (is_image ? edition_year : image_number) {
      return absl::InvalidArgumentError(
          "--image applies only to .png and .pgm output, and --edition only to .iso and .ansi");
    }
    ABSL_ASSIGN_OR_RETURN(const LocalSample file,
                          LocalSample::Load(input_argument, sample_options));
    ABSL_RETURN_IF_ERROR(file.CheckNotOverwrittenBy(output_file));
    ABSL_ASSIGN_OR_RETURN(const std::string bytes, is_image ? ConvertImage(file, extension)
                                                            : ConvertMinutiae(file, extension));
    ABSL_RETURN_IF_ERROR(WriteOutputFile(output_file, bytes));
    return ExitStatus::kSuccess;
  }
};

}  // namespace

void AddConvertCommand(Command parent) {
  DefineCommand<ConvertCommand>(
      parent.AddSubcommand("convert", "Convert a sample to an image or a minutiae record"));
}

}  // namespace whorl::command_line
