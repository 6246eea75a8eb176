#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <google/protobuf/json/json.h>

#include <fstream>

#include "services/cli/bulk_upload.h"
#include "services/cli/commands.h"
#include "services/cli/export_layout.h"
#include "services/cli/import_summary.h"
#include "services/cli/output.h"
#include "services/cli/request_arguments.h"
#include "services/cli/response_output.h"
#include "services/enrollment/prepared_enrollment.h"
#include "services/import_list/import_list.h"

namespace whorl::command_line {
namespace {

using import_list::ImportFile;
using import_list::ImportList;
using import_list::ImportSubject;

void RecordImportResult(const ImportSubject& subject, int64_t item_index,
                        const absl::StatusOr<v1::EnrollResponse>& result, ImportSummary& summary) {
  std::vector<std::string> file_names;
  file_names.reserve(subject.files.size());
  for (const ImportFile& file : subject.files) file_names.push_back(file.path);
  if (result.ok()) {
    PrintFingerWarnings(result->fingers(), file_names, FingerWarningScope::kSkippedFingers);
    summary.RecordResult(item_index, subject.source_location, result);
  } else {
    summary.RecordResult(item_index, subject.source_location,
                         AnnotateWithFileNames(result.status(), file_names));
  }
}

struct ImportCommand {
  struct ExportedEncounter {
    std::string id;
    bool is_additional = false;  // True for all but the first encounter of a subject.
  };

  Client client;
  SampleOptions sample_options;
  std::string source_path;
  bool deduplicate = false;
  bool allow_mismatch = false;
  // If the source is an export, each item is one encounter, described here at the item's index.
  std::vector<ExportedEncounter> exported_encounters;

  void DeclareOptions(Command command) {
    command
        .AddOption("SOURCE", &source_path, "Directory of subjects, CSV file, or export directory")
        .SetRequired();
    client.DeclareOptionsWithGallery(command);
    command.AddOption("--dedup", &deduplicate, "Skip subjects that match another subject");
    command.AddOption(
        "--allow-mismatch", &allow_mismatch,
        "Add the additional encounters of an exported subject even if they do not match it");
    sample_options.DeclareOptions(command);
  }

  void AppendExportedEncounters(const v1::Subject& subject, ImportList& list) {
    const std::filesystem::path directory =
        std::filesystem::path(source_path) / MakeSubjectDirectoryName(subject.subject_id());
    std::error_code error;
    const char* extension =
        std::filesystem::exists(directory / MakePrintFileName(0, 0, "ansi"), error) ? "ansi"
                                                                                    : "iso";
    for (int encounter_index = 0; encounter_index < subject.encounters_size(); ++encounter_index) {
      const v1::Encounter& encounter = subject.encounters(encounter_index);
      exported_encounters.push_back({encounter.encounter_id(), encounter_index > 0});
      ImportSubject& item = list.subjects.emplace_back();
      item.id = subject.subject_id();
      item.source_location = directory;
      item.attributes.insert(subject.attributes().begin(), subject.attributes().end());
      for (int print_index = 0; print_index < encounter.prints_size(); ++print_index) {
        item.files.emplace_back(directory /
                                MakePrintFileName(encounter_index, print_index, extension));
      }
    }
  }

  absl::StatusOr<ImportList> ReadSource() {
    const std::filesystem::path manifest_path =
        std::filesystem::path(source_path) / kExportManifestName;
    if (std::error_code error; !std::filesystem::is_regular_file(manifest_path, error)) {
      return import_list::ReadImportList(source_path);
    }
    std::ifstream manifest(manifest_path);
    if (!manifest) return absl::ErrnoToStatus(errno, manifest_path.string());
    ImportList list;
    int line_number = 1;
    for (std::string line; std::getline(manifest, line); ++line_number) {
      v1::Subject subject;
      const absl::Status parse_status = google::protobuf::json::JsonStringToMessage(
          line, &subject, {.ignore_unknown_fields = true});
      if (parse_status.ok() && !subject.encounters().empty()) {
        AppendExportedEncounters(subject, list);
      } else {
        list.diagnostics.push_back(
            {absl::StrCat(manifest_path.string(), ":", line_number),
             "invalid line: expected a subject in the format of `whorl export`"});
      }
    }
    return list;
  }

  absl::StatusOr<v1::EnrollRequest> MakeRequest(const ImportList& list, int64_t item_index) const {
    const ImportSubject& subject = list.subjects[item_index];
    ABSL_RETURN_IF_ERROR(ValidateSampleFileCount(subject.files.size()));
    v1::EnrollRequest request;
    request.set_subject_id(subject.id);
    request.set_deduplicate(deduplicate);
    if (!exported_encounters.empty()) {
      const ExportedEncounter& encounter = exported_encounters[item_index];
      request.set_encounter_id(encounter.id);
      if (encounter.is_additional) request.set_mode(v1::EnrollRequest::MODE_ADD);
      request.set_allow_mismatch(allow_mismatch && encounter.is_additional);
    }
    request.mutable_attributes()->insert(subject.attributes.begin(), subject.attributes.end());
    request.set_update_attributes(request.mode() != v1::EnrollRequest::MODE_ADD);
    for (const std::string& name : list.attribute_names) {
      // A column with an invalid name is an error only for the rows that have a value in it.
      if (!subject.attributes.contains(name) && enrollment::CheckAttributeName(name).ok()) {
        request.add_removed_attributes(name);
      }
    }
    for (const ImportFile& file : subject.files) {
      SampleOptions options = sample_options;
      if (options.ppi == 0) options.ppi = file.ppi;
      ABSL_ASSIGN_OR_RETURN(const LocalSample local_sample,
                            LocalSample::Load({file.path, file.position_code}, options));
      *request.add_samples() = ToSampleProto(local_sample.GetSample());
    }
    return request;
  }

  absl::StatusOr<ExitStatus> Run() {
    ABSL_ASSIGN_OR_RETURN(const ImportList list, ReadSource());
    ImportSummary summary(client.print_json);
    for (const import_list::ImportDiagnostic& diagnostic : list.diagnostics) {
      if (diagnostic.is_ignored_entry) {
        PrintError(absl::StrCat(diagnostic.source_location, ": ", diagnostic.message));
      } else {
        summary.RecordFailure(diagnostic.source_location, diagnostic.message);
      }
    }
    const BulkUpload upload{
        .progress_label = "importing",
        .item_count = std::ssize(list.subjects),
        .make_request = [&](int64_t item_index) { return MakeRequest(list, item_index); },
        .handle_result =
            [&](int64_t item_index, const auto& result) {
              RecordImportResult(list.subjects[item_index], item_index, result, summary);
            }};
    return summary.PrintSummary(upload.Run(client));
  }
};

}  // namespace

void AddImportCommand(Command parent) {
  DefineCommand<ImportCommand>(parent.AddSubcommand(
      "import", "Enroll subjects in bulk from a directory or CSV file; idempotent"));
}

}  // namespace whorl::command_line
