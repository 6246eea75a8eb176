#include <absl/cleanup/cleanup.h>
#include <absl/log/globals.h>
#include <absl/status/status_macros.h>
#include <absl/strings/str_format.h>

#include <cstdlib>
#include <iostream>

#include "services/cli/bulk_upload.h"
#include "services/cli/commands.h"
#include "services/cli/output.h"
#include "services/cli/response_output.h"
#include "services/cli/synthetic_subject.h"
#include "services/common/base/errors.h"
#include "services/samples/finger_set.h"
#include "services/server/node.h"
#include "storage/file/files.h"

namespace whorl::command_line {
namespace {

constexpr uint64_t kDemoSeed = 1;
constexpr int kDemoFingerCount = 2;

absl::StatusOr<samples::SampleList> RenderDemoSamples(const SyntheticSubject& subject,
                                                      uint64_t impression_number) {
  samples::SampleList sample_list;
  for (int finger_index = 0; finger_index < kDemoFingerCount; ++finger_index) {
    v1::Sample& sample = *sample_list.Add();
    ABSL_ASSIGN_OR_RETURN(*sample.mutable_data(),
                          subject.RenderPng(finger_index, impression_number));
    sample.set_position(
        static_cast<v1::FingerPosition>(SyntheticSubject::GetFingerPosition(finger_index)));
  }
  return sample_list;
}

struct DemoCommand {
  Client client;
  int subject_count = 20;

  void DeclareOptions(Command command) {
    command.AddOption("--subjects", &subject_count, "Number of subjects to enroll")
        .SetRange(1, 100'000)
        .SetValueName("N");
  }

  absl::Status EnrollSubjects() {
    std::cout << "Rendering the index fingers of " << subject_count
              << " synthetic subjects, and enrolling the images.\n";
    absl::Status status;
    const BulkUpload upload{
        .progress_label = "enrolling",
        .item_count = subject_count,
        .make_request = [](int64_t item_index) -> absl::StatusOr<v1::EnrollRequest> {
          const SyntheticSubject subject(kDemoSeed, item_index + 1);
          v1::EnrollRequest request;
          request.set_subject_id(subject.id());
          ABSL_ASSIGN_OR_RETURN(*request.mutable_samples(), RenderDemoSamples(subject, 1));
          return request;
        },
        .handle_result = [&](int64_t, const auto& result) { status.Update(result.status()); }};
    ABSL_RETURN_IF_ERROR(upload.Run(client));
    return status;
  }

  // Returns the subject ID of the best match, or an empty string if nothing matches.
  absl::StatusOr<std::string> IdentifySubject(const SyntheticSubject& subject) {
    v1::IdentifyRequest request;
    ABSL_ASSIGN_OR_RETURN(*request.mutable_samples(), RenderDemoSamples(subject, 2));
    request.set_top(3);
    const absl::Time start_time = absl::Now();
    ABSL_ASSIGN_OR_RETURN(const auto response,
                          client.CallUnary(&rpc::SearchStub::Identify, request));
    const double latency_ms = absl::ToDoubleMilliseconds(absl::Now() - start_time);
    if (!response.candidates().empty()) PrintCandidates(response.candidates());
    const bool is_match = !response.candidates().empty() && response.candidates(0).matched();
    std::string matched_id = is_match ? response.candidates(0).subject_id() : "";
    std::cout << absl::StrFormat("=> %s, in %.0f ms from images to answer\n",
                                 is_match ? "identified as " + matched_id : "no match", latency_ms);
    return matched_id;
  }

  absl::StatusOr<ExitStatus> Run() {
    absl::SetMinLogLevel(absl::LogSeverityAtLeast::kError);
    std::string data_directory = std::filesystem::temp_directory_path() / "whorl-demo-XXXXXX";
    if (mkdtemp(data_directory.data()) == nullptr)
      return absl::ErrnoToStatus(errno, data_directory);
    const absl::Cleanup remove_directory = [&] {
      file::RemoveRecursively(data_directory).IgnoreError();
    };
    ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<server::Node> node,
                          server::Node::Start({.data_directory = data_directory}));
    client.server_address = node->address();
    std::cout << "Started a server on " << client.server_address << ".\n";
    ABSL_RETURN_IF_ERROR(EnrollSubjects());

    const SyntheticSubject enrolled_subject(kDemoSeed, (subject_count + 1) / 2);
    std::cout << "\nSearching with new impressions of " << enrolled_subject.id() << ":\n";
    ABSL_ASSIGN_OR_RETURN(const std::string mated_result, IdentifySubject(enrolled_subject));
    std::cout << "\nSearching with the fingers of a subject who is not enrolled:\n";
    ABSL_ASSIGN_OR_RETURN(const std::string non_mated_result,
                          IdentifySubject(SyntheticSubject(kDemoSeed, subject_count + 1)));
    if (mated_result != enrolled_subject.id() || !non_mated_result.empty()) {
      return absl::InternalError(absl::StrCat("incorrect search results: expected ",
                                              base::Quote(enrolled_subject.id()),
                                              " and no match, actual ", base::Quote(mated_result),
                                              " and ", base::Quote(non_mated_result)));
    }

    std::cout << "\nA score of 40 is a false match rate of 1 in 10,000; each 10 points divide it "
                 "by ten.\n"
                 "With your own prints:\n"
                 "  ./whorl serve --data data &\n"
                 "  ./whorl enroll --subject alice right-index=alice.png\n"
                 "  ./whorl identify unknown.png\n";
    return ExitStatus::kSuccess;
  }
};

}  // namespace

void AddDemoCommand(Command parent) {
  DefineCommand<DemoCommand>(
      parent.AddSubcommand("demo", "Enroll and identify synthetic subjects on a temporary server"));
}

}  // namespace whorl::command_line
