#include <absl/status/status_macros.h>
#include <absl/synchronization/mutex.h>
#include <oneapi/tbb/parallel_for.h>

#include <cmath>
#include <iostream>

#include "services/cli/bulk_upload.h"
#include "services/cli/commands.h"
#include "services/cli/file_argument.h"
#include "services/cli/import_summary.h"
#include "services/cli/output.h"
#include "services/cli/synthetic_subject.h"
#include "storage/file/files.h"

namespace whorl::command_line {
namespace {

struct SynthCommand {
  Client client;
  int64_t subject_count = 0;
  int64_t first_subject_number = 1;
  int finger_count = 1;
  uint64_t seed = 1;
  uint64_t impression_number = 1;
  std::string output_directory;
  std::optional<int> ppi;
  std::optional<double> sensor_size_mm;

  void DeclareOptions(Command command) {
    command.AddOption("--subjects", &subject_count, "Number of subjects")
        .SetRequired()
        .SetRange(1, 1e10)
        .SetValueName("N");
    command
        .AddOption("--fingers", &finger_count, "Number of fingers per subject, index fingers first")
        .SetRange(1, 10)
        .SetValueName("F");
    command.AddOption("--seed", &seed, "Random seed, which determines the subjects")
        .SetValueName("S");
    command.AddOption("--first", &first_subject_number, "Number of the first subject")
        .SetRange(0, 1e12)
        .SetValueName("N");
    command
        .AddOption("--impression", &impression_number,
                   "Impression number; each is a different capture of the same fingers")
        .SetValueName("I");
    command
        .AddOption("--out", &output_directory,
                   "Write images to this directory instead of enrolling templates")
        .SetValueName("DIR");
    command
        .AddOption("--ppi", &ppi,
                   "Image resolution (default: 500); images of 800 ppi or more show pores")
        .SetRange(500, 2000)
        .SetValueName("N");
    command
        .AddOption("--sensor", &sensor_size_mm,
                   "Side length of a small square sensor, for partial prints")
        .SetRange(4, 20)
        .SetValueName("MM");
    client.DeclareOptionsWithGallery(command);
  }

  SyntheticSubject GetSubject(int64_t subject_index) const {
    return {seed, first_subject_number + subject_index};
  }

  absl::Status WriteImage(const SyntheticSubject& subject, int finger_index) const {
    std::filesystem::path path = std::filesystem::path(output_directory) / subject.id();
    if (finger_count > 1) {
      ABSL_RETURN_IF_ERROR(file::CreateDirectory(path));
      path /= print::GetFingerPositionName(SyntheticSubject::GetFingerPosition(finger_index));
    }
    synth::SyntheticSensor sensor = {.ppi = ppi.value_or(print::kPrintPpi)};
    if (sensor_size_mm)
      sensor.width = sensor.height = std::lrint(*sensor_size_mm * print::kPrintPpi / 25.4);
    ABSL_ASSIGN_OR_RETURN(const std::string png,
                          subject.RenderPng(finger_index, impression_number, sensor));
    return WriteOutputFile(path += ".png", png);
  }

  // Writes the images in parallel. Stops at the first error.
  absl::Status WriteImages() const {
    ABSL_RETURN_IF_ERROR(file::CreateDirectory(output_directory));
    ProgressBar progress("rendering", subject_count * finger_count);
    absl::Mutex mutex;
    absl::Status first_error;
    tbb::task_group_context task_context;
    const auto write_image = [&](int64_t i) {
      const absl::Status status = WriteImage(GetSubject(i / finger_count), i % finger_count);
      progress.Advance();
      if (status.ok()) return;
      task_context.cancel_group_execution();
      const absl::MutexLock lock(mutex);
      first_error.Update(status);
    };
    tbb::parallel_for(int64_t{0}, subject_count * finger_count, write_image, task_context);
    return first_error;
  }

  v1::EnrollRequest MakeRequest(int64_t subject_index) const {
    const SyntheticSubject subject = GetSubject(subject_index);
    v1::EnrollRequest request;
    request.set_subject_id(subject.id());
    for (int finger_index = 0; finger_index < finger_count; ++finger_index) {
      *request.add_samples() = subject.MakeTemplateSample(finger_index, impression_number);
    }
    return request;
  }

  absl::StatusOr<ExitStatus> EnrollTemplates() {
    ImportSummary summary(client.print_json);
    const BulkUpload upload{
        .progress_label = "enrolling",
        .item_count = subject_count,
        .make_request = [this](int64_t item_index) { return MakeRequest(item_index); },
        .handle_result =
            [&](int64_t item_index, const absl::StatusOr<v1::EnrollResponse>& result) {
              summary.RecordResult(item_index, GetSubject(item_index).id(), result);
            }};
    return summary.PrintSummary(upload.Run(client));
  }

  absl::StatusOr<ExitStatus> Run() {
    if (output_directory.empty()) {
      if (ppi || sensor_size_mm)
        return absl::InvalidArgumentError("--ppi and --sensor require --out");
      return EnrollTemplates();
    }
    ABSL_RETURN_IF_ERROR(WriteImages());
    if (!client.print_json)
      std::cout << "wrote " << FormatCount(subject_count * finger_count, "image") << '\n';
    return ExitStatus::kSuccess;
  }
};

}  // namespace

void AddSynthCommand(Command parent) {
  DefineCommand<SynthCommand>(parent.AddSubcommand(
      "synth", "Generate synthetic subjects, and enroll them or write their images"));
}

}  // namespace whorl::command_line
