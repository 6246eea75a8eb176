#include <absl/status/status_macros.h>
#include <absl/strings/str_format.h>

#include <filesystem>
#include <iostream>

#include "services/cli/client.h"
#include "services/cli/commands.h"
#include "services/cli/error_rate_option.h"
#include "services/cli/output.h"
#include "services/common/base/errors.h"
#include "storage/file/frame.h"

namespace whorl::command_line {
namespace {

void PrintDuplicatePairs(const v1::ListDuplicatesResponse& page) {
  for (const auto& duplicate : page.duplicates()) {
    for (const v1::Candidate& candidate : duplicate.candidates()) {
      std::cout << absl::StrFormat("%s\t%s\t%.1f\n", EscapeText(duplicate.subject_id()),
                                   EscapeText(candidate.subject_id()), candidate.score());
    }
  }
}

struct DuplicatesCommand {
  Client client;
  double fpir = 0;
  int page_size = 100;
  std::string checkpoint_file;

  void DeclareOptions(Command command) {
    client.timeout_seconds = 3600;
    client.DeclareOptionsWithGallery(command);
    AddErrorRateOption(command, "--fpir", &fpir,
                       "Target false positive identification rate of each subject's search "
                       "(default: the gallery's)");
    command
        .AddOption("--state", &checkpoint_file,
                   "Checkpoint file, from which an interrupted job resumes")
        .SetValueName("FILE");
    command.AddOption("--page-size", &page_size, "Number of subjects to check between checkpoints")
        .SetRange(1, 1000)
        .SetValueName("N");
  }

  // Resumes from `checkpoint_file` if it exists.
  absl::StatusOr<v1::ListDuplicatesRequest> MakeFirstRequest() const {
    v1::ListDuplicatesRequest request;
    if (!checkpoint_file.empty()) {
      absl::Status load_status = file::LoadMessage(checkpoint_file, request);
      if (!load_status.ok() && !absl::IsNotFound(load_status)) return load_status;
      if (load_status.ok() && request.gallery() != client.gallery) {
        return base::InvalidFieldError(checkpoint_file, " is a checkpoint for gallery ",
                                       base::Quote(request.gallery()), ", not ",
                                       base::Quote(client.gallery));
      }
    }
    request.set_gallery(client.gallery);
    request.set_page_size(page_size);
    if (fpir > 0) request.set_fpir(fpir);
    return request;
  }

  absl::StatusOr<ExitStatus> Run() {
    ABSL_ASSIGN_OR_RETURN(v1::ListDuplicatesRequest request, MakeFirstRequest());
    // The total is unknown for a resumed job, and on a node that has only the coordinator role.
    ProgressBar progress("checking",
                         request.page_token().empty() ? CountSubjects(client).value_or(0) : 0);
    do {
      ABSL_ASSIGN_OR_RETURN(const auto page,
                            client.CallUnary(&rpc::SearchStub::ListDuplicates, request));
      if (client.print_json) {
        PrintJson(page);
      } else {
        PrintDuplicatePairs(page);
        for (const std::string& subject_id : page.inconclusive_subject_ids()) {
          PrintError(absl::StrCat(
              "subject ", subject_id,
              ": inconclusive: its prints are too poor to search with; capture them again"));
        }
      }
      if (!std::cout.flush()) return ExitStatus::kError;
      request.set_page_token(page.next_page_token());
      if (!checkpoint_file.empty()) {
        ABSL_RETURN_IF_ERROR(file::SaveMessage(checkpoint_file, request));
      }
      progress.Advance(page.subjects_checked());
    } while (!request.page_token().empty());
    if (std::error_code error; !checkpoint_file.empty())
      std::filesystem::remove(checkpoint_file, error);
    return ExitStatus::kSuccess;
  }
};

}  // namespace

void AddDuplicatesCommand(Command parent) {
  DefineCommand<DuplicatesCommand>(
      parent.AddSubcommand("duplicates", "List the subjects of a gallery that match each other"));
}

}  // namespace whorl::command_line
