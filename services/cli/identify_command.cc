#include <absl/status/status_macros.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <iostream>
#include <set>

#include "services/cli/client.h"
#include "services/cli/commands.h"
#include "services/cli/error_rate_option.h"
#include "services/cli/output.h"
#include "services/cli/request_arguments.h"
#include "services/cli/response_output.h"
#include "services/common/base/errors.h"

namespace whorl::command_line {
namespace {

bool HasMatch(const v1::IdentifyResponse& response) {
  return std::ranges::any_of(response.candidates(), &v1::Candidate::matched);
}

// Returns the candidates on one line, with the non-matching ones in parentheses.
std::string FormatCandidateLine(const v1::IdentifyResponse& response) {
  std::vector<std::string> entries;
  if (!HasMatch(response)) entries.emplace_back("no match");
  for (const v1::Candidate& candidate : response.candidates()) {
    const std::string entry = absl::StrFormat("%s %.1f", candidate.subject_id(), candidate.score());
    entries.push_back(candidate.matched() ? entry : absl::StrCat("(", entry, ")"));
  }
  return absl::StrJoin(entries, ", ");
}

struct IdentifyCommand {
  Client client;
  SampleOptions sample_options;
  std::vector<std::string> files;
  std::vector<std::string> galleries;
  std::vector<std::string> attribute_filters;
  std::vector<std::string> subject_id_filter;
  std::string probe_subject_id;
  int top_count = 0;
  double fpir = 0;
  bool search_each_file = false;
  bool allow_partial = false;
  bool exhaustive = false;
  bool use_bulk_priority = false;

  void DeclareOptions(Command command) {
    command.AddOption("FILE", &files, "Samples of one person, each FILE or POSITION=FILE");
    client.DeclareOptions(command);
    command.AddOption("--gallery", &galleries, "Galleries to search (default: default)")
        .SetCommaSeparated()
        .SetValueName("NAME");
    command.AddOption("--top", &top_count, "Pad the list to K candidates with the best non-matches")
        .SetRange(0, 1000)
        .SetValueName("K");
    AddErrorRateOption(command, "--fpir", &fpir,
                       "Target false positive identification rate (default: the gallery's)");
    command.AddOption("--each", &search_each_file, "Run one search for each file");
    command
        .AddOption("--subject", &probe_subject_id,
                   "Use this subject of the first gallery as the probe, instead of files")
        .SetValueName("ID");
    command
        .AddOption("--filter", &attribute_filters,
                   "Exclude subjects that have a different value for this attribute")
        .SetValueName("NAME=VALUE");
    command.AddOption("--among", &subject_id_filter, "Search only this subject; repeatable")
        .SetValueName("ID");
    command.AddOption("--allow-partial", &allow_partial,
                      "Return results even if some shards are unavailable");
    command.AddOption("--exhaustive", &exhaustive,
                      "Compare every print in full, without pre-selection; much slower");
    command.AddOption("--bulk", &use_bulk_priority, "Run at a lower priority than other searches");
    sample_options.DeclareOptions(command);
  }

  absl::StatusOr<v1::IdentifyRequest> MakeRequest(std::span<const std::string> probe_files) const {
    v1::IdentifyRequest request;
    ABSL_ASSIGN_OR_RETURN(*request.mutable_samples(), LoadSamples(probe_files, sample_options));
    ABSL_RETURN_IF_ERROR(ParseAttributes(attribute_filters, *request.mutable_attribute_filter()));
    if (!probe_subject_id.empty()) {
      request.mutable_stored_subject()->set_subject_id(probe_subject_id);
      if (!galleries.empty()) request.mutable_stored_subject()->set_gallery(galleries.front());
    }
    request.mutable_galleries()->Add(galleries.begin(), galleries.end());
    request.mutable_subject_ids()->Add(subject_id_filter.begin(), subject_id_filter.end());
    request.set_top(top_count);
    request.set_fpir(fpir);
    request.set_allow_partial(allow_partial);
    request.set_exhaustive(exhaustive);
    if (use_bulk_priority) request.set_priority(v1::IdentifyRequest::PRIORITY_BULK);
    return request;
  }

  // Runs one search and prints its warnings.
  absl::StatusOr<v1::IdentifyResponse> RunSearch(std::span<const std::string> probe_files) {
    ABSL_ASSIGN_OR_RETURN(const v1::IdentifyRequest request, MakeRequest(probe_files));
    absl::StatusOr<v1::IdentifyResponse> response =
        client.CallUnary(&rpc::SearchStub::Identify, request);
    if (!response.ok()) return AnnotateWithFileNames(response.status(), probe_files);
    if (!client.print_json) PrintFingerWarnings(response->fingers(), probe_files);
    PrintMatchingCorrection(response->matching_correction(), probe_files);
    if (response->truncated()) PrintError("the list of matching subjects is truncated: see --top");
    const int64_t requested_count =
        std::set(subject_id_filter.begin(), subject_id_filter.end()).size();
    if (response->subjects_searched() < requested_count) {
      PrintError(absl::StrCat("only ", response->subjects_searched(), " of the ", requested_count,
                              " subjects of --among were searched"));
    }
    if (!response->missing_shards().empty()) {
      PrintError(absl::StrCat("these shards were not searched: ",
                              absl::StrJoin(response->missing_shards(), ", ")));
    }
    return response;
  }

  ExitStatus SearchEachFile() {
    bool has_error = false;
    bool has_match = false;
    for (const std::string& file : files) {
      const absl::StatusOr<v1::IdentifyResponse> response = RunSearch({&file, 1});
      has_error |= !response.ok();
      has_match |= response.ok() && HasMatch(*response);
      if (!client.print_json) {
        std::cout << EscapeText(file) << '\t'
                  << EscapeText(response.ok()
                                    ? FormatCandidateLine(*response)
                                    : absl::StrCat("error: ", response.status().message()))
                  << '\n';
      } else if (response.ok()) {
        PrintJson(*response);
      } else {
        PrintJsonError(response.status());
      }
      std::cout.flush();
    }
    if (has_error) return ExitStatus::kError;
    return has_match ? ExitStatus::kSuccess : ExitStatus::kNegativeResult;
  }

  absl::StatusOr<ExitStatus> Run() {
    if (files.empty() == probe_subject_id.empty()) {
      return base::InvalidFieldError("specify either FILE arguments or --subject");
    }
    if (search_each_file && !files.empty()) return SearchEachFile();
    ABSL_ASSIGN_OR_RETURN(const v1::IdentifyResponse response, RunSearch(files));
    if (client.print_json) {
      PrintJson(response);
    } else {
      if (!HasMatch(response)) {
        std::cout << absl::StrFormat("no match among %d subjects (threshold %.1f)\n",
                                     response.subjects_searched(), response.threshold());
      }
      if (!response.candidates().empty()) PrintCandidates(response.candidates());
    }
    return HasMatch(response) ? ExitStatus::kSuccess : ExitStatus::kNegativeResult;
  }
};

}  // namespace

void AddIdentifyCommand(Command parent) {
  DefineCommand<IdentifyCommand>(parent.AddSubcommand(
      "identify", "Search galleries for the subjects that match a probe (1:N)"));
}

}  // namespace whorl::command_line
