#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "matcher/sample/sample.h"
#include "services/cli/command.h"
#include "services/cli/file_argument.h"
#include "services/common/base/errors.h"

// Loading of sample files, and feature extraction in the command's own process.
namespace whorl::command_line {

// The options that describe sample files.
struct SampleOptions {
  float ppi = 0;         // 0 uses the resolution in each file.
  std::string raw_size;  // WIDTHxHEIGHT if the files are raw pixels.
  std::vector<std::string> missing_fingers;
  std::string input_format;  // The format of the files that have no known signature, if any.

  // Declares --ppi, --input-format, --size and --missing.
  void DeclareOptions(Command command);
};

// The contents of a sample file, with the metadata from its name and from `SampleOptions`. Errors
// about the file include its name.
class LocalSample {
 public:
  static absl::StatusOr<LocalSample> Load(const FileArgument& file, const SampleOptions& options);
  // `argument` has the form FILE or POSITION=FILE.
  static absl::StatusOr<LocalSample> Load(std::string_view argument, const SampleOptions& options);

  // The results of these two functions refer to memory that this object owns.
  sample::Sample GetSample() const;
  absl::StatusOr<formats::FileContents> ParseContents() const;

  // Returns all fingers of the sample, or an error with finger reports if none of them is usable.
  absl::StatusOr<std::vector<sample::SampleFinger>> ExtractFingers() const;

  // Returns INVALID_ARGUMENT if `output_path` refers to this file.
  absl::Status CheckNotOverwrittenBy(const std::filesystem::path& output_path) const;

  // Returns the error `status` with the file name prepended to its message.
  absl::Status AnnotateError(const absl::Status& status) const;
  // Prints the file name and `message` to standard error.
  void PrintWarning(std::string_view message) const;

 private:
  std::string file_name_;
  std::string bytes_;
  sample::Sample metadata_;  // Its `bytes` are empty.
};

// Loads `path` and extracts its fingers. Unlike `LocalSample::ExtractFingers`, it does not add the
// file name to extraction errors.
absl::StatusOr<std::vector<sample::SampleFinger>> ExtractFingersFromFile(
    const std::filesystem::path& path, const SampleOptions& options);

// Returns the sorted names of the sample files in `directory`. Prints a warning for each other
// entry.
absl::StatusOr<std::vector<std::string>> ListSampleFiles(const std::filesystem::path& directory);

// Returns the report for each of the `fingers` of one sample.
base::FingerReports MakeFingerReports(const std::vector<sample::SampleFinger>& fingers);

// Returns the features of the `fingers` whose extraction succeeded.
std::vector<print::FingerprintFeatures> GetUsablePrints(
    const std::vector<sample::SampleFinger>& fingers);

}  // namespace whorl::command_line
