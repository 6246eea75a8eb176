#include "matcher/tools/supervisor/external_algorithm.h"

#include <absl/cleanup/cleanup.h>
#include <absl/status/status_macros.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>
#include <absl/synchronization/mutex.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <utility>
#include <vector>

#include "matcher/formats/image_codec.h"
#include "matcher/tools/supervisor/supervised_process.h"

namespace whorl::supervisor {
namespace {

using evaluation::AttemptResult;
using evaluation::FailureCause;

namespace fs = std::filesystem;

// A placeholder that expands to the path of `file_name` in an attempt's private directory.
struct FilePlaceholder {
  std::string_view token;
  std::string_view file_name;
};

constexpr FilePlaceholder kPngInput = {"{png}", "image.png"};
constexpr FilePlaceholder kPgmInput = {"{pgm}", "image.pgm"};
constexpr FilePlaceholder kOriginalInput = {"{file}", "sample"};
constexpr FilePlaceholder kTemplateFile = {"{template}", "template"};
constexpr FilePlaceholder kOtherTemplateFile = {"{other}", "other"};
constexpr std::array kSampleInputs = {kPngInput, kPgmInput, kOriginalInput};
constexpr std::string_view kTemporaryDirectoryToken = "{scratch}";
constexpr std::string_view kPpiToken = "{ppi}";

bool HasSamplePlaceholder(std::string_view command) {
  return std::ranges::any_of(
      kSampleInputs, [&](const FilePlaceholder& input) { return command.contains(input.token); });
}

// A placeholder is a lowercase word in braces. Shell variables such as ${name} are ignored.
absl::Status RejectUnknownPlaceholders(std::string_view command) {
  constexpr std::array kKnownTokens = {kPngInput.token,
                                       kPgmInput.token,
                                       kOriginalInput.token,
                                       kTemplateFile.token,
                                       kOtherTemplateFile.token,
                                       kTemporaryDirectoryToken,
                                       kPpiToken};
  for (size_t brace_index = command.find('{'); brace_index != std::string_view::npos;
       brace_index = command.find('{', brace_index + 1)) {
    const size_t end_index =
        command.find_first_not_of("abcdefghijklmnopqrstuvwxyz", brace_index + 1);
    const std::string_view token = command.substr(brace_index, end_index - brace_index + 1);
    if (end_index == std::string_view::npos || !token.ends_with('}') ||
        end_index == brace_index + 1 || command.substr(0, brace_index).ends_with('$') ||
        std::ranges::contains(kKnownTokens, token)) {
      continue;
    }
    return absl::InvalidArgumentError(
        absl::StrCat("unknown placeholder ", token,
                     "; expected {png}, {pgm}, {file}, {template}, {other}, {scratch} or "
                     "{ppi}; for literal braces, put a space inside them"));
  }
  return absl::OkStatus();
}

absl::StatusOr<fs::path> CreatePrivateDirectory() {
  std::error_code error;
  const fs::path parent = fs::temp_directory_path(error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot access the temporary directory");
  std::string name = parent / "whorl-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) return absl::ErrnoToStatus(errno, "cannot create " + name);
  return fs::path(name);
}

void RemoveDirectory(const fs::path& directory) {
  std::error_code error;
  fs::remove_all(directory, error);
}

absl::Status CopyFile(const fs::path& source_path, const fs::path& destination_path) {
  std::error_code error;
  fs::copy_file(source_path, destination_path, error);
  return error ? absl::ErrnoToStatus(error.value(),
                                     "cannot copy a file to " + destination_path.string())
               : absl::OkStatus();
}

absl::Status WriteFile(const fs::path& path, std::string_view bytes) {
  std::ofstream stream(path, std::ios::binary);
  stream << bytes << std::flush;
  return stream ? absl::OkStatus() : absl::ErrnoToStatus(errno, "cannot write " + path.string());
}

AttemptResult MarkFailed(AttemptResult attempt, FailureCause failure, const auto&... reason) {
  attempt.failure = failure;
  attempt.reason = absl::StrCat(reason...);
  return attempt;
}

class ExternalAlgorithm : public evaluation::Algorithm {
 public:
  ExternalAlgorithm(AlgorithmCommands commands, const AlgorithmLimits& limits, SampleSource source,
                    const std::atomic<bool>& stop_requested, fs::path storage_directory)
      : commands_(std::move(commands)),
        limits_(limits),
        source_(std::move(source)),
        stop_requested_(stop_requested),
        storage_directory_(std::move(storage_directory)) {}

  ~ExternalAlgorithm() override { RemoveDirectory(storage_directory_); }

  AlgorithmTraits GetTraits() const override {
    return {.is_calibrated = commands_.is_calibrated, .is_supervised = true};
  }

  void BeginExperiment(int file_count) override { files_.resize(file_count); }

  AttemptResult Enroll(int file_index, const std::string& name) override {
    if (!GetStatus().ok()) return {.failure = FailureCause::kDeclined};
    const absl::Status read_status = source_(
        name, [&](auto bytes, auto& contents) { return StoreSample(file_index, bytes, contents); });
    if (!read_status.ok()) return MarkFailed({}, FailureCause::kDeclined, read_status.message());
    files_[file_index].is_readable = true;
    return RunInAttemptDirectory([&](const fs::path& attempt_directory) {
      return RunEnrollCommand(file_index, attempt_directory);
    });
  }

  AttemptResult Compare(int first_index, int second_index) override {
    const bool compares_two_templates = commands_.compare.contains(kOtherTemplateFile.token);
    if (!files_[first_index].is_enrolled ||
        !(compares_two_templates ? files_[second_index].is_enrolled
                                 : files_[second_index].is_readable)) {
      return {.failure = FailureCause::kMissingTemplate};
    }
    return RunInAttemptDirectory(
        [&](const fs::path& attempt_directory) -> absl::StatusOr<AttemptResult> {
          ABSL_RETURN_IF_ERROR(CopyFile(GetStoredPath(first_index, kTemplateFile),
                                        attempt_directory / kTemplateFile.file_name));
          if (compares_two_templates)
            ABSL_RETURN_IF_ERROR(CopyFile(GetStoredPath(second_index, kTemplateFile),
                                          attempt_directory / kOtherTemplateFile.file_name));
          return RunCompareCommand(second_index, attempt_directory);
        });
  }

  absl::Status GetStatus() const override {
    const absl::MutexLock lock(mutex_);
    return stop_requested_ ? absl::CancelledError("interrupted") : status_;
  }

 private:
  struct FileState {
    bool is_readable = false;
    bool is_enrolled = false;
    float ppi = print::kPrintPpi;
  };

  fs::path GetStoredPath(int file_index, const FilePlaceholder& input) const {
    return storage_directory_ / absl::StrCat(file_index, "-", input.file_name);
  }

  bool UsesPlaceholder(const FilePlaceholder& input) const {
    return commands_.enroll.contains(input.token) || commands_.compare.contains(input.token);
  }

  void RecordError(const absl::Status& status) {
    const absl::MutexLock lock(mutex_);
    status_.Update(status);
  }

  // Stores the sample in each format that the commands use. Re-encoding an image removes any
  // personal metadata.
  absl::Status StoreSample(int file_index, std::string_view bytes,
                           const formats::FileContents& contents) {
    if (UsesPlaceholder(kOriginalInput))
      RecordError(WriteFile(GetStoredPath(file_index, kOriginalInput), bytes));
    const bool needs_pixels = UsesPlaceholder(kPngInput) || UsesPlaceholder(kPgmInput);
    if (contents.image_records.size() != 1) {
      if (!needs_pixels) return absl::OkStatus();
      return absl::InvalidArgumentError(
          absl::StrCat("the file contains ", contents.image_records.size(),
                       " images, but {png} and {pgm} require exactly 1"));
    }
    const absl::StatusOr<print::Image> image = formats::DecodeImage(contents.image_records[0]);
    if (!image.ok()) return needs_pixels ? image.status() : absl::OkStatus();
    if (image->ppi_x > 0) files_[file_index].ppi = image->ppi_x;
    if (UsesPlaceholder(kPgmInput))
      RecordError(WriteFile(GetStoredPath(file_index, kPgmInput), formats::EncodePgm(*image)));
    if (!UsesPlaceholder(kPngInput)) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(const std::string png, formats::EncodePng(*image));
    RecordError(WriteFile(GetStoredPath(file_index, kPngInput), png));
    return absl::OkStatus();
  }

  // Each attempt gets a new directory with identical file names, so that neither names nor
  // timestamps identify the finger, and attempts cannot modify each other's files.
  AttemptResult RunInAttemptDirectory(
      const std::function<absl::StatusOr<AttemptResult>(const fs::path&)>& run_attempt) {
    absl::StatusOr<AttemptResult> attempt = [&]() -> absl::StatusOr<AttemptResult> {
      ABSL_RETURN_IF_ERROR(GetStatus());
      ABSL_ASSIGN_OR_RETURN(const fs::path attempt_directory, CreatePrivateDirectory());
      const absl::Cleanup remove_directory = [&] { RemoveDirectory(attempt_directory); };
      return run_attempt(attempt_directory);
    }();
    if (attempt.ok()) return *std::move(attempt);
    RecordError(attempt.status());
    return {.failure = FailureCause::kDeclined};
  }

  absl::StatusOr<ProcessResult> RunCommand(const std::string& command, int file_index,
                                           const fs::path& attempt_directory,
                                           absl::Duration timeout) const {
    std::vector<std::pair<std::string_view, std::string>> substitutions = {
        {kTemporaryDirectoryToken, QuoteShellWord(attempt_directory.string())},
        {kPpiToken, absl::StrFormat("%.0f", files_[file_index].ppi)}};
    for (const FilePlaceholder& input :
         {kPngInput, kPgmInput, kOriginalInput, kTemplateFile, kOtherTemplateFile}) {
      substitutions.emplace_back(input.token,
                                 QuoteShellWord((attempt_directory / input.file_name).string()));
    }
    for (const FilePlaceholder& input : kSampleInputs) {
      if (!command.contains(input.token)) continue;
      ABSL_RETURN_IF_ERROR(
          CopyFile(GetStoredPath(file_index, input), attempt_directory / input.file_name));
    }
    return RunSupervised(absl::StrReplaceAll(command, substitutions), attempt_directory,
                         {timeout, limits_.max_memory_bytes}, stop_requested_);
  }

  absl::StatusOr<AttemptResult> RunEnrollCommand(int file_index,
                                                 const fs::path& attempt_directory) {
    ABSL_ASSIGN_OR_RETURN(
        ProcessResult result,
        RunCommand(commands_.enroll, file_index, attempt_directory, limits_.enrollment_timeout));
    AttemptResult& attempt = result.attempt;
    if (attempt.failure != FailureCause::kNone) return attempt;
    std::error_code error;
    const fs::path template_path = attempt_directory / kTemplateFile.file_name;
    const auto template_bytes = static_cast<int64_t>(fs::file_size(template_path, error));
    if (error || template_bytes == 0 || !std::ifstream(template_path)) {
      return MarkFailed(attempt, FailureCause::kDeclined,
                        "{template} is missing, empty or unreadable");
    }
    if (template_bytes > limits_.max_template_bytes) {
      return MarkFailed(attempt, FailureCause::kTemplateLimit, "the template is ", template_bytes,
                        " bytes; the maximum is ", limits_.max_template_bytes);
    }
    ABSL_RETURN_IF_ERROR(CopyFile(template_path, GetStoredPath(file_index, kTemplateFile)));
    files_[file_index].is_enrolled = true;
    attempt.template_bytes = template_bytes;
    return attempt;
  }

  absl::StatusOr<AttemptResult> RunCompareCommand(int probe_index,
                                                  const fs::path& attempt_directory) const {
    ABSL_ASSIGN_OR_RETURN(
        ProcessResult result,
        RunCommand(commands_.compare, probe_index, attempt_directory, limits_.comparison_timeout));
    if (result.attempt.failure != FailureCause::kNone) return result.attempt;
    float score = 0;
    if (!absl::SimpleAtof(result.last_output_line, &score) || !std::isfinite(score) || score < 0) {
      return MarkFailed(result.attempt, FailureCause::kDeclined, "the last output line, \"",
                        result.last_output_line, "\", is not a finite score of at least 0");
    }
    result.attempt.score = score;
    return result.attempt;
  }

  const AlgorithmCommands commands_;
  const AlgorithmLimits limits_;
  const SampleSource source_;
  const std::atomic<bool>& stop_requested_;
  const fs::path storage_directory_;
  std::vector<FileState> files_;
  mutable absl::Mutex mutex_;
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::Status AlgorithmCommands::ValidatePlaceholders() const {
  ABSL_RETURN_IF_ERROR(RejectUnknownPlaceholders(enroll));
  ABSL_RETURN_IF_ERROR(RejectUnknownPlaceholders(compare));
  if (!HasSamplePlaceholder(enroll) || !enroll.contains(kTemplateFile.token) ||
      enroll.contains(kOtherTemplateFile.token)) {
    return absl::InvalidArgumentError(
        "the --enrol command must contain {template} and one of {png}, {pgm} or {file}, and must "
        "not contain {other}");
  }
  if (!compare.contains(kTemplateFile.token) ||
      !(HasSamplePlaceholder(compare) || compare.contains(kOtherTemplateFile.token))) {
    return absl::InvalidArgumentError(
        "the --compare command must contain {template} and one of {other}, {png}, {pgm} or {file}");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<evaluation::Algorithm>> CreateExternalAlgorithm(
    AlgorithmCommands commands, const AlgorithmLimits& limits, SampleSource source,
    const std::atomic<bool>& stop_requested) {
  ABSL_RETURN_IF_ERROR(commands.ValidatePlaceholders());
  ABSL_ASSIGN_OR_RETURN(fs::path storage_directory, CreatePrivateDirectory());
  return std::make_unique<ExternalAlgorithm>(std::move(commands), limits, std::move(source),
                                             stop_requested, std::move(storage_directory));
}

}  // namespace whorl::supervisor
