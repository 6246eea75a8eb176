#include <absl/status/status_macros.h>
#include <absl/strings/str_format.h>

#include <iostream>

#include "services/cli/client.h"
#include "services/cli/commands.h"
#include "services/cli/error_rate_option.h"
#include "services/cli/output.h"
#include "services/cli/request_arguments.h"
#include "services/cli/response_output.h"

namespace whorl::command_line {
namespace {

void PrintVerification(const v1::VerifyResponse& response) {
  // For a non-match, the server returns scores only to callers with the role "review".
  const std::string score_text =
      response.finger_scores().empty() ? "" : absl::StrFormat("score %.1f, ", response.score());
  std::cout << absl::StrFormat("%s: %sthreshold %.1f\n", response.matched() ? "match" : "no match",
                               score_text, response.threshold());
  if (response.sequence_error()) PrintSequenceError();
  if (response.finger_scores_size() < 2) return;
  TextRows rows = {{"FINGER", "PAIRED WITH", "SCORE", "MATCH"}};
  for (const v1::FingerScore& finger : response.finger_scores()) {
    rows.push_back({FormatFingerPosition(response.fingers().at(finger.finger_index()).position()),
                    FormatFingerPosition(finger.position()),
                    absl::StrFormat("%.1f", finger.score()),
                    IsSingleFingerMatch(finger) ? "yes" : "no"});
  }
  PrintTable(rows);
}

struct VerifyCommand {
  Client client;
  SampleOptions sample_options;
  std::vector<std::string> files;
  std::string subject_id;
  double fmr = 0;

  void DeclareOptions(Command command) {
    command.AddOption("FILE", &files, "Samples of one person, each FILE or POSITION=FILE")
        .SetRequired();
    command.AddOption("--subject", &subject_id, "Subject ID").SetRequired().SetValueName("ID");
    client.DeclareOptionsWithGallery(command);
    AddErrorRateOption(command, "--fmr", &fmr, "Target false match rate (default: 0.0001)");
    sample_options.DeclareOptions(command);
  }

  absl::StatusOr<ExitStatus> Run() {
    v1::VerifyRequest request;
    request.set_gallery(client.gallery);
    request.set_subject_id(subject_id);
    request.set_fmr(fmr);
    ABSL_ASSIGN_OR_RETURN(*request.mutable_samples(), LoadSamples(files, sample_options));
    const absl::StatusOr<v1::VerifyResponse> response =
        client.CallUnary(&rpc::SearchStub::Verify, request);
    if (!response.ok()) return AnnotateWithFileNames(response.status(), files);
    if (client.print_json) {
      PrintJson(*response);
    } else {
      PrintFingerWarnings(response->fingers(), files);
      PrintVerification(*response);
    }
    PrintMatchingCorrection(response->matching_correction(), files);
    return response->matched() ? ExitStatus::kSuccess : ExitStatus::kNegativeResult;
  }
};

}  // namespace

void AddVerifyCommand(Command parent) {
  DefineCommand<VerifyCommand>(
      parent.AddSubcommand("verify", "Compare a probe with one subject (1:1)"));
}

}  // namespace whorl::command_line
