#include "services/cli/local_sample.h"

#include <absl/status/status_macros.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <utility>

#include "matcher/formats/limits.h"
#include "matcher/formats/parse_file.h"
#include "services/cli/output.h"
#include "services/import_list/import_list.h"
#include "services/samples/finger_report.h"

namespace whorl::command_line {
namespace {

using sample::SampleFinger;

absl::Status MakeUnreadableError(const absl::Status& parse_error) {
  base::FingerReports reports;
  *reports.Add() = samples::MakeUnreadableReport(parse_error, /*sample_index=*/0);
  return samples::CheckSamplesReadable(reports);
}

constexpr char kCompactCardFormatName[] = "iso-compact-card";

absl::StatusOr<std::vector<SampleFinger>> ExtractFingersFromSample(const sample::Sample& sample) {
  absl::StatusOr<std::vector<SampleFinger>> fingers = sample::ReadSample(sample);
  if (!fingers.ok()) return MakeUnreadableError(fingers.status());
  const absl::Status usable_status = sample::CheckAnyUsable(*fingers);
  if (usable_status.ok()) return fingers;
  const base::FingerReports reports = MakeFingerReports(*fingers);
  ABSL_RETURN_IF_ERROR(samples::CheckSamplesReadable(reports));
  return base::WithFingerReports(
      base::MakeError(v1::ERROR_REASON_NO_USABLE_FINGER, usable_status.message()), reports);
}

}  // namespace

void SampleOptions::DeclareOptions(Command command) {
  command.AddOption("--ppi", &ppi, "Resolution in pixels per inch; overrides the files' resolution")
      .SetRange(formats::kMinPpi, formats::kMaxPpi)
      .SetValueName("N");
  command
      .AddOption("--input-format", &input_format,
                 "Format of the files whose format cannot be detected")
      .SetChoices({kCompactCardFormatName})
      .SetValueName("FORMAT");
  command
      .AddOption("--size", &raw_size, "Read the files as raw 8-bit grayscale pixels of this size")
      .SetValueName("WIDTHxHEIGHT");
  command
      .AddOption("--missing", &missing_fingers,
                 "Fingers that are missing from a slap, such as left-ring")
      .SetCommaSeparated()
      .SetValueName("FINGER");
}

absl::StatusOr<LocalSample> LocalSample::Load(const FileArgument& file,
                                              const SampleOptions& options) {
  LocalSample local_sample;
  local_sample.file_name_ = file.path.string();
  ABSL_ASSIGN_OR_RETURN(local_sample.bytes_, ReadSampleFile(file.path));
  sample::Sample& metadata = local_sample.metadata_;
  metadata = {.position_code = file.position_code, .ppi = options.ppi};
  metadata.is_compact_card = options.input_format == kCompactCardFormatName &&
                             !formats::HasKnownSignature(local_sample.bytes_);
  if (!options.raw_size.empty()) {
    const std::pair<std::string_view, std::string_view> dimensions =
        absl::StrSplit(options.raw_size, absl::MaxSplits(absl::ByAnyChar("xX"), 1));
    if (!absl::SimpleAtoi(dimensions.first, &metadata.raw_width) ||
        !absl::SimpleAtoi(dimensions.second, &metadata.raw_height) || metadata.raw_width < 1 ||
        metadata.raw_height < 1) {
      return absl::InvalidArgumentError(absl::StrCat("invalid --size \"", options.raw_size,
                                                     "\": expected WIDTHxHEIGHT, such as 400x500"));
    }
  } else if (const auto layout = formats::ParseRawLayoutFromFileName(file.path.stem().string(),
                                                                     local_sample.bytes_.size())) {
    metadata.raw_width = layout->width;
    metadata.raw_height = layout->height;
  }
  for (const std::string& name : options.missing_fingers) {
    const std::optional<print::FingerPosition> position = print::ParseFingerPosition(name);
    if (!position) {
      return absl::InvalidArgumentError(absl::StrCat(
          "invalid --missing \"", name, "\": expected a finger position, such as left-ring"));
    }
    metadata.missing_fingers.push_back(*position);
  }
  return local_sample;
}

absl::StatusOr<LocalSample> LocalSample::Load(std::string_view argument,
                                              const SampleOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const FileArgument file, ParseFileArgument(argument));
  return Load(file, options);
}

sample::Sample LocalSample::GetSample() const {
  sample::Sample sample = metadata_;
  sample.bytes = bytes_;
  return sample;
}

absl::StatusOr<formats::FileContents> LocalSample::ParseContents() const {
  absl::StatusOr<formats::FileContents> contents = sample::ParseSample(GetSample());
  if (!contents.ok()) return AnnotateError(MakeUnreadableError(contents.status()));
  return contents;
}

absl::StatusOr<std::vector<SampleFinger>> LocalSample::ExtractFingers() const {
  absl::StatusOr<std::vector<SampleFinger>> fingers = ExtractFingersFromSample(GetSample());
  if (!fingers.ok()) return AnnotateError(fingers.status());
  return fingers;
}

absl::Status LocalSample::CheckNotOverwrittenBy(const std::filesystem::path& output_path) const {
  std::error_code error;
  if (!std::filesystem::equivalent(file_name_, output_path, error)) return absl::OkStatus();
  return AnnotateError(absl::InvalidArgumentError(
      "the input file would be overwritten: specify a different output path"));
}

absl::Status LocalSample::AnnotateError(const absl::Status& status) const {
  return PrependFileName(file_name_, status);
}

void LocalSample::PrintWarning(std::string_view message) const {
  PrintError(absl::StrCat(file_name_, ": ", message));
}

absl::StatusOr<std::vector<SampleFinger>> ExtractFingersFromFile(const std::filesystem::path& path,
                                                                 const SampleOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const LocalSample file, LocalSample::Load(FileArgument{path}, options));
  return ExtractFingersFromSample(file.GetSample());
}

absl::StatusOr<std::vector<std::string>> ListSampleFiles(const std::filesystem::path& directory) {
  ABSL_ASSIGN_OR_RETURN(const auto entries, import_list::ListDirectory(directory));
  std::vector<std::string> file_names;
  for (const std::filesystem::directory_entry& entry : entries) {
    std::error_code error;
    if (entry.is_directory(error) || import_list::IsIgnoredEntry(entry)) {
      PrintError(absl::StrCat(entry.path().string(), ": skipped: not a fingerprint file"));
    } else {
      file_names.push_back(entry.path().filename().string());
    }
  }
  return file_names;
}

base::FingerReports MakeFingerReports(const std::vector<SampleFinger>& fingers) {
  base::FingerReports reports;
  for (const SampleFinger& finger : fingers) {
    *reports.Add() = samples::MakeFingerReport(finger, /*sample_index=*/0);
  }
  return reports;
}

std::vector<print::FingerprintFeatures> GetUsablePrints(const std::vector<SampleFinger>& fingers) {
  std::vector<print::FingerprintFeatures> prints;
  for (const SampleFinger& finger : fingers) {
    if (finger.extraction.ok()) prints.push_back(finger.extraction->print);
  }
  return prints;
}

}  // namespace whorl::command_line
