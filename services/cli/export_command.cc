#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <oneapi/tbb/parallel_for.h>

#include <fstream>
#include <iostream>

#include "services/cli/client.h"
#include "services/cli/commands.h"
#include "services/cli/export_layout.h"
#include "services/cli/file_argument.h"
#include "services/cli/output.h"
#include "services/common/base/errors.h"
#include "storage/file/files.h"

namespace whorl::command_line {
namespace {

struct ExportCommand {
  Client client;
  std::string output_directory;
  std::string format = "iso";

  void DeclareOptions(Command command) {
    command
        .AddOption("DIRECTORY", &output_directory, "Output directory, which must be new or empty")
        .SetRequired();
    client.DeclareOptionsWithGallery(command);
    command.AddOption("--format", &format, "Template format: ISO 19794-2:2005 or ANSI 378-2004")
        .SetChoices({"iso", "ansi"});
  }

  // Writes the templates of `subject_id` to its directory, and returns the subject without them.
  absl::StatusOr<v1::Subject> ExportSubject(const std::string& subject_id) {
    v1::GetSubjectRequest request;
    request.set_gallery(client.gallery);
    request.set_subject_id(subject_id);
    request.set_template_format(format == "iso" ? v1::TEMPLATE_FORMAT_ISO_19794_2_2005
                                                : v1::TEMPLATE_FORMAT_ANSI_378_2004);
    ABSL_ASSIGN_OR_RETURN(auto response,
                          client.CallUnary(&rpc::EnrollmentStub::GetSubject, request));
    const std::filesystem::path directory =
        std::filesystem::path(output_directory) / MakeSubjectDirectoryName(subject_id);
    if (std::error_code error; !std::filesystem::create_directory(directory, error)) {
      return absl::ErrnoToStatus(error ? error.value() : EEXIST, directory.string());
    }
    for (int encounter_index = 0;
         v1::Encounter& encounter : *response.mutable_subject()->mutable_encounters()) {
      for (int print_index = 0; v1::Print& print : *encounter.mutable_prints()) {
        ABSL_RETURN_IF_ERROR(
            WriteOutputFile(directory / MakePrintFileName(encounter_index, print_index++, format),
                            print.template_data()));
        print.clear_template_data();
      }
      ++encounter_index;
    }
    return std::move(*response.mutable_subject());
  }

  absl::StatusOr<ExitStatus> Run() {
    ABSL_ASSIGN_OR_RETURN(const int64_t subject_count, CountSubjects(client));
    ABSL_RETURN_IF_ERROR(file::CreateDirectory(output_directory));
    if (std::error_code error; !std::filesystem::is_empty(output_directory, error)) {
      return absl::FailedPreconditionError(absl::StrCat(output_directory, " is not empty"));
    }
    const std::filesystem::path manifest_path =
        std::filesystem::path(output_directory) / kExportManifestName;
    std::ofstream manifest(manifest_path);
    ProgressBar progress("exporting", subject_count);
    int64_t exported_count = 0;
    const auto export_page = [&](const v1::ListSubjectsResponse& page) -> absl::Status {
      std::vector<absl::StatusOr<v1::Subject>> subjects(page.subjects_size());
      tbb::parallel_for(0, page.subjects_size(), [&](int i) {
        subjects[i] = ExportSubject(page.subjects(i).subject_id());
        progress.Advance();
      });
      for (const absl::StatusOr<v1::Subject>& subject : subjects) {
        // The subject may have been erased since the page was listed.
        if (base::GetErrorReason(subject.status()) == v1::ERROR_REASON_SUBJECT_NOT_FOUND) continue;
        ABSL_RETURN_IF_ERROR(subject.status());
        manifest << "{\"folder\":\"" << MakeSubjectDirectoryName(subject->subject_id()) << "\","
                 << ToJson(*subject).substr(1) << '\n';
        ++exported_count;
      }
      return absl::OkStatus();
    };
    ABSL_RETURN_IF_ERROR(ForEachSubjectPage(client, export_page));
    if (!manifest.flush()) {
      return absl::InternalError(absl::StrCat("cannot write ", manifest_path.string()));
    }
    std::cout << (client.print_json ? absl::StrCat("{\"exported\":", exported_count, "}")
                                    : "exported " + FormatCount(exported_count, "subject"))
              << '\n';
    return ExitStatus::kSuccess;
  }
};

}  // namespace

void AddExportCommand(Command parent) {
  DefineCommand<ExportCommand>(
      parent.AddSubcommand("export", "Write a gallery as standard minutiae records"));
}

}  // namespace whorl::command_line
