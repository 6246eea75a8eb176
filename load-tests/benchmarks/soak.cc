// Keeps a server of steady size under mixed load, to show whether its latency, memory or disk
// drift.

#include <absl/status/status_macros.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/synchronization/mutex.h>

#include <iostream>

#include "load-tests/harness/latencies.h"
#include "load-tests/harness/local_server.h"
#include "load-tests/harness/scenario.h"
#include "services/cli/output.h"

namespace whorl::benchmarks {
namespace {

using load_harness::CallStatistics;
using load_harness::CallType;
using load_harness::EnrollMissingSubjects;
using load_harness::FetchGallery;
using load_harness::FormatPercentile;
using load_harness::GetDiskUsageBytes;
using load_harness::LocalServer;
using load_harness::MatchOutcome;
using load_harness::Population;
using load_harness::RunOpenLoop;
using load_harness::Scenario;
using load_harness::StartCall;

// Enrolls, replaces and erases random subjects, so that their number stays constant and
// erasures touch old files as well as new ones.
class SubjectChurn {
 public:
  explicit SubjectChurn(command_line::Client& client)
      : client_(client), enrollment_stub_(client.CreateStub<v1::EnrollmentService>()) {}

  absl::Status PrepareGallery(int64_t subject_count) {
    std::vector<v1::EnrollRequest> requests;
    requests.reserve(subject_count);
    for (int64_t i = 0; i < subject_count; ++i)
      requests.push_back(MakeEnrollRequest(MarkIdle(next_subject_index_++), 1));
    return EnrollMissingSubjects(client_, requests);
  }

  // Returns the call types, which must not outlive this object.
  std::vector<CallType> GetCallTypes() {
    return {{"enroll", 0.1, std::bind_front(&SubjectChurn::EnrollSubject, this)},
            {"replace", 0.05, std::bind_front(&SubjectChurn::ReplaceEncounter, this)},
            {"erase", 0.1, std::bind_front(&SubjectChurn::EraseSubject, this)}};
  }

 private:
  // Far above the indexes of the scenario's subjects.
  static constexpr int64_t kFirstSubjectIndex = 1'000'000'000;

  v1::EnrollRequest MakeEnrollRequest(int64_t subject_index, uint64_t impression) const {
    v1::EnrollRequest request;
    request.set_gallery(client_.gallery);
    request.set_subject_id(Population::GetSubject(subject_index).id());
    request.set_encounter_id("only");
    *request.mutable_samples() =
        Population{.finger_count = print::kFingerCount}.MakeSamples(subject_index, impression);
    return request;
  }

  void EnrollSubject(uint64_t /*random_value*/, CallType::DoneCallback done) {
    const int64_t subject_index = next_subject_index_++;
    v1::EnrollRequest request = MakeEnrollRequest(subject_index, 1);
    request.set_deduplicate(true);
    StartEnroll(subject_index, std::move(request), std::move(done));
  }

  void ReplaceEncounter(uint64_t random_value, CallType::DoneCallback done) {
    const std::optional<int64_t> subject_index = TakeIdleSubject(random_value);
    if (!subject_index) return EnrollSubject(random_value, std::move(done));
    v1::EnrollRequest request = MakeEnrollRequest(*subject_index, random_value);
    request.set_mode(v1::EnrollRequest::MODE_REPLACE);
    StartEnroll(*subject_index, std::move(request), std::move(done));
  }

  void StartEnroll(int64_t subject_index, v1::EnrollRequest request, CallType::DoneCallback done) {
    StartCall<v1::EnrollResponse>(
        client_, *enrollment_stub_,
        [](auto& stub, const auto&... arguments) { stub.Enroll(arguments...); }, std::move(request),
        [this, subject_index](const v1::EnrollResponse& response) {
          if (response.outcome() != v1::EnrollResponse::OUTCOME_ENROLLED)
            return MatchOutcome::kFalseMatch;
          MarkIdle(subject_index);
          return MatchOutcome::kCorrect;
        },
        std::move(done));
  }

  void EraseSubject(uint64_t random_value, CallType::DoneCallback done) {
    const std::optional<int64_t> subject_index = TakeIdleSubject(random_value);
    if (!subject_index) return EnrollSubject(random_value, std::move(done));
    v1::EraseSubjectRequest request;
    request.set_gallery(client_.gallery);
    request.set_subject_id(Population::GetSubject(*subject_index).id());
    StartCall<v1::EraseSubjectResponse>(
        client_, *enrollment_stub_,
        [](auto& stub, const auto&... arguments) { stub.EraseSubject(arguments...); },
        std::move(request),
        [](const v1::EraseSubjectResponse& response) {
          return response.erased_encounter_count() == 1 ? MatchOutcome::kCorrect
                                                        : MatchOutcome::kFalseNonMatch;
        },
        std::move(done));
  }

  std::optional<int64_t> TakeIdleSubject(uint64_t random_value) {
    const absl::MutexLock lock(mutex_);
    if (idle_subjects_.empty()) return std::nullopt;
    const int64_t subject_index =
        std::exchange(idle_subjects_[random_value % idle_subjects_.size()], idle_subjects_.back());
    idle_subjects_.pop_back();
    return subject_index;
  }

  int64_t MarkIdle(int64_t subject_index) {
    const absl::MutexLock lock(mutex_);
    return idle_subjects_.emplace_back(subject_index);
  }

  command_line::Client& client_;
  const std::unique_ptr<v1::EnrollmentService::Stub> enrollment_stub_;
  int64_t next_subject_index_ = kFirstSubjectIndex;
  absl::Mutex mutex_;
  std::vector<int64_t> idle_subjects_
      ABSL_GUARDED_BY(mutex_);  // Enrolled, and not used by an active call.
};

void PrintRow(const std::vector<std::string>& cells) {
  std::cout << "| " << absl::StrJoin(cells, " | ") << " |\n" << std::flush;
}

class SoakBenchmark {
 public:
  void DeclareOptions(command_line::Command command) {
    command.AddOption("--work", &work_directory_, "A new directory for the server")
        .SetRequired()
        .SetValueName("DIR");
    command.AddOption("--prints", &print_count_, "Synthetic prints in the gallery")
        .SetRange(20, 1e7);
    command.AddOption("--rate", &rate_, "Calls a second").SetRange(0.01, 1e5);
    command.AddOption("--minutes", &minutes_, "Total duration").SetRange(0.01, 10'080);
    command.AddOption("--intervals", &interval_count_, "Rows of the table").SetRange(1, 1000);
    command.AddOption("--timeout", &client_.timeout_seconds, "Timeout of each call, in seconds")
        .SetRange(0.1, 600);
  }

  absl::StatusOr<command_line::ExitStatus> Run() {
    if (std::filesystem::exists(work_directory_))
      return absl::AlreadyExistsError(work_directory_ + " exists");
    ABSL_ASSIGN_OR_RETURN(server_, LocalServer::Start({.directory = work_directory_}));
    client_.server_address = server_->address();
    client_.gallery = "soak";
    Scenario scenario("mixed", print_count_ / 2, client_);
    ABSL_RETURN_IF_ERROR(scenario.PrepareGallery(""));
    SubjectChurn churn(client_);
    ABSL_RETURN_IF_ERROR(churn.PrepareGallery(print_count_ / 2 / print::kFingerCount));

    // The scenario's own enrollments would make the gallery grow.
    call_types_ = scenario.GetCallTypes();
    std::erase_if(call_types_, [](const CallType& call_type) {
      return call_type.name.starts_with("deduplicate");
    });
    std::ranges::move(churn.GetCallTypes(), std::back_inserter(call_types_));

    PrintHeading();
    for (int i = 1; i <= interval_count_; ++i) ABSL_RETURN_IF_ERROR(RunInterval(i));
    return has_failures_ ? command_line::ExitStatus::kNegativeResult
                         : command_line::ExitStatus::kSuccess;
  }

 private:
  void PrintHeading() const {
    std::vector<std::string> cells = {"Minute"};
    for (const CallType& call_type : call_types_)
      cells.push_back(call_type.name + ", p50 / p99 ms");
    cells.insert(cells.end(), {"Calls", "Failed", "Missed", "False matches", "Prints", "CPU",
                               "RAM, MiB", "Disk, MiB"});
    PrintRow(cells);
    PrintRow(std::vector<std::string>(cells.size(), "---"));
  }

  absl::Status RunInterval(int interval_number) {
    const absl::Duration duration = absl::Minutes(minutes_ / interval_count_);
    const absl::Duration cpu_before = server_->GetCpuTime();
    std::vector<std::string> cells = {absl::StrCat(minutes_ * interval_number / interval_count_)};
    int64_t sent_count = 0, success_count = 0, false_match_count = 0;
    std::vector<std::string> false_non_matches;
    const std::vector<CallStatistics> results =
        RunOpenLoop(call_types_, rate_, duration, /*seed=*/interval_number);
    for (size_t i = 0; i < results.size(); ++i) {
      const CallStatistics& result = results[i];
      cells.push_back(FormatPercentile(result.success_latencies, 50) + " / " +
                      FormatPercentile(result.success_latencies, 99));
      sent_count += result.sent_count;
      success_count += result.success_latencies.size();
      if (result.false_non_match_count > 0)
        false_non_matches.push_back(
            absl::StrCat(result.false_non_match_count, " ", call_types_[i].name));
      false_match_count += result.false_match_count;
      if (result.failure_count > 0) command_line::PrintError(result.last_error);
    }
    if (false_non_matches.empty()) false_non_matches.emplace_back("0");
    has_failures_ |= success_count < sent_count;
    ABSL_ASSIGN_OR_RETURN(const v1::Gallery gallery, FetchGallery(client_));
    const double cores = absl::FDivDuration(server_->GetCpuTime() - cpu_before, duration);
    cells.insert(cells.end(),
                 {absl::StrCat(sent_count), absl::StrCat(sent_count - success_count),
                  absl::StrJoin(false_non_matches, ", "), absl::StrCat(false_match_count),
                  absl::StrCat(gallery.print_count()), absl::StrFormat("%.0f%%", 100 * cores),
                  absl::StrCat(server_->GetResidentBytes() >> 20),
                  absl::StrCat(GetDiskUsageBytes(work_directory_ + "/data") >> 20)});
    PrintRow(cells);
    return absl::OkStatus();
  }

  std::string work_directory_;
  int64_t print_count_ = 50'000;
  double rate_ = 5, minutes_ = 60;
  int interval_count_ = 6;

  std::unique_ptr<LocalServer> server_;
  command_line::Client client_;
  std::vector<CallType> call_types_;
  bool has_failures_ = false;
};

}  // namespace
}  // namespace whorl::benchmarks

int main(int argc, char** argv) {
  return whorl::command_line::Command::RunProgram(
      argc, argv, "Shows whether a server drifts under long mixed load",
      whorl::command_line::DefineCommand<whorl::benchmarks::SoakBenchmark>);
}
