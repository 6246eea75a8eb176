#include "services/testing/workload.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <functional>
#include <future>
#include <latch>

#include "storage/testing/wait_until.h"

namespace whorl::test_support {
namespace {

constexpr absl::Duration kCallTimeout = absl::Seconds(8);
constexpr int kMaxWriteAttempts = 4;
// Searches reuse the enrolled impression, so that a miss cannot be a matcher error.
constexpr int kFingerCount = 2;

}  // namespace

Workload::Workload(const std::vector<std::string>& server_addresses, absl::Duration call_interval) {
  SetServers(server_addresses);
  const auto start_loop = [&](int interval_count, std::function<void()> operation) {
    threads_.emplace_back([=, operation = std::move(operation)](const std::stop_token& stop_token) {
      for (; !stop_token.stop_requested(); absl::SleepFor(interval_count * call_interval)) {
        operation();
      }
    });
  };
  for (int i = 0; i < 2; ++i) {
    start_loop(2, [this] { EnrollNewSubject(++person_count_, "", /*deduplicate=*/false); });
    start_loop(1, [this] { SearchRandomSubject(); });
  }
  start_loop(4, [this] {
    const int person_id = ++person_count_;
    const std::jthread concurrent_enrollment(
        [&] { EnrollNewSubject(person_id, "a", /*deduplicate=*/true); });
    EnrollNewSubject(person_id, "b", /*deduplicate=*/true);
  });
  start_loop(2, [this] { EraseRandomSubject(); });
  start_loop(4, [this] {
    if (const auto enrollment = SelectRandomEnrollment()) SendEnrollment(*enrollment);
  });
}

void Workload::SetServers(const std::vector<std::string>& server_addresses) {
  const absl::MutexLock lock(mutex_);
  clients_.clear();
  for (const std::string& address : server_addresses) clients_.emplace_back(address, kCallTimeout);
}

TestClient Workload::SelectRandomClient() {
  const absl::MutexLock lock(mutex_);
  return clients_[absl::Uniform(random_, 0u, clients_.size())];
}

std::optional<Workload::Enrollment> Workload::SelectRandomEnrollment() {
  const absl::MutexLock lock(mutex_);
  if (enrollments_.empty()) return std::nullopt;
  return enrollments_.rbegin()[absl::LogUniform<size_t>(random_, 0, enrollments_.size() - 1)];
}

void Workload::WriteWithRetries(absl::FunctionRef<absl::Status()> attempt_write) {
  const absl::Time start_time = absl::Now();
  for (int attempt = 0; attempt < kMaxWriteAttempts && !stopping_; ++attempt) {
    const absl::Status status = attempt_write();
    const bool is_final = status.ok() || absl::IsNotFound(status) || absl::IsAborted(status);
    {
      const absl::MutexLock lock(mutex_);
      statistics_.max_write_latency =
          std::max(statistics_.max_write_latency, absl::Now() - start_time);
      statistics_.failed_write_count += !is_final;
    }
    if (is_final) break;
    absl::SleepFor(absl::Milliseconds(100));
  }
}

void Workload::SendEnrollment(const Enrollment& enrollment) {
  v1::EnrollRequest request = MakeEnrollRequest(
      enrollment.subject_id, MakeSyntheticSamples(enrollment.person_id, 1, kFingerCount));
  request.set_request_id("enroll");
  request.set_deduplicate(enrollment.deduplicate);
  WriteWithRetries([&] {
    const auto response = SelectRandomClient().Enroll(request);
    if (response.ok() && response->outcome() == v1::EnrollResponse::OUTCOME_ENROLLED) {
      history_.RecordEnrollSuccess(enrollment.subject_id);
    }
    return response.status();
  });
}

void Workload::EnrollNewSubject(int person_id, std::string_view id_suffix, bool deduplicate) {
  const Enrollment enrollment{absl::StrCat("person", person_id, id_suffix), person_id, deduplicate};
  history_.RecordEnrollRequest(enrollment.subject_id, person_id, deduplicate);
  SendEnrollment(enrollment);
  const absl::MutexLock lock(mutex_);
  enrollments_.push_back(enrollment);
}

void Workload::EraseRandomSubject() {
  const std::optional<Enrollment> enrollment = SelectRandomEnrollment();
  if (!enrollment) return;
  v1::EraseSubjectRequest request = MakeEraseRequest(enrollment->subject_id);
  request.set_request_id("erase");
  history_.RecordEraseRequest(enrollment->subject_id);
  WriteWithRetries([&] {
    absl::Status status = SelectRandomClient().EraseSubject(request).status();
    if (status.ok()) history_.RecordEraseSuccess(enrollment->subject_id);
    if (absl::IsNotFound(status)) history_.RecordEraseNotFound(enrollment->subject_id);
    return status;
  });
}

void Workload::SearchRandomSubject() {
  constexpr int kSearchesPerListing = 200;
  const std::optional<Enrollment> enrollment = SelectRandomEnrollment();
  if (!enrollment) return;
  const v1::IdentifyRequest request =
      MakeIdentifyRequest(MakeSyntheticSamples(enrollment->person_id, 1, kFingerCount));
  const absl::Time start_time = absl::Now();
  const History::LogicalTime request_time = history_.RecordSearchRequest();
  const bool list_all = request_time % kSearchesPerListing == 0;
  absl::StatusOr<TestClient::SubjectIds> result_ids =
      list_all ? SelectRandomClient().ListSubjectIds()
               : SelectRandomClient().FindMatchingIds(request);
  if (result_ids.ok()) {
    history_.RecordSearchResponse(
        request_time, list_all ? std::nullopt : std::optional(enrollment->person_id), *result_ids);
  }
  const absl::MutexLock lock(mutex_);
  statistics_.failed_search_count += !result_ids.ok();
  statistics_.max_search_latency =
      std::max(statistics_.max_search_latency, absl::Now() - start_time);
}

bool Workload::WaitForProgress(int call_count) const {
  const History::OperationCounts initial_counts = GetOperationCounts();
  return storage_testing::WaitUntil([&] {
    const History::OperationCounts current_counts = GetOperationCounts();
    return std::min({current_counts.enrollment_count - initial_counts.enrollment_count,
                     current_counts.erasure_count - initial_counts.erasure_count,
                     current_counts.search_count - initial_counts.search_count}) >= call_count;
  });
}

Workload::Statistics Workload::TakeStatistics() {
  const absl::MutexLock lock(mutex_);
  return std::exchange(statistics_, {});
}

std::vector<std::string> Workload::StopAndFindViolations() {
  stopping_ = true;
  threads_.clear();
  absl::StatusOr<TestClient::SubjectIds> final_ids;
  if (storage_testing::WaitUntil(
          [&] { return (final_ids = SelectRandomClient().ListSubjectIds()).ok(); })) {
    return history_.FindViolations(*final_ids);
  }
  return {final_ids.status().ToString()};
}

absl::StatusOr<int> RaceDuplicateEnrollments(const TestClient& first_client,
                                             const TestClient& second_client, int pair_count) {
  // kFpir excludes non-mated matches. Only pairs that match at the stricter kPairFmr are raced.
  constexpr double kFpir = 1e-7, kPairFmr = 1e-12;
  v1::CreateGalleryRequest create_request;
  create_request.mutable_gallery()->set_name("race");
  create_request.mutable_gallery()->set_deduplicate(true);
  create_request.mutable_gallery()->set_fpir(kFpir);
  ABSL_RETURN_IF_ERROR(
      first_client.CallUnary(&rpc::GalleryStub::CreateGallery, create_request).status());

  int resolved_count = 0;
  for (int person_id = 1, raced_count = 0; raced_count < pair_count; ++person_id) {
    if (person_id > 2 * pair_count + 10) {
      return absl::InternalError(
          absl::StrCat("only ", raced_count, " of ", pair_count, " required mated pairs match"));
    }
    v1::CompareRequest compare_request;
    compare_request.set_fmr(kPairFmr);
    *compare_request.mutable_probe_samples() = MakeSyntheticSamples(person_id, 1);
    *compare_request.mutable_reference_samples() = MakeSyntheticSamples(person_id, 2);
    ABSL_ASSIGN_OR_RETURN(const auto forward_result,
                          first_client.CallUnary(&rpc::SearchStub::Compare, compare_request));
    compare_request.mutable_probe_samples()->Swap(compare_request.mutable_reference_samples());
    ABSL_ASSIGN_OR_RETURN(const auto reverse_result,
                          first_client.CallUnary(&rpc::SearchStub::Compare, compare_request));
    if (!forward_result.matched() || !reverse_result.matched()) continue;
    ++raced_count;

    std::latch start_latch(2);
    const auto enroll_impression = [&](const TestClient* client, int impression) {
      auto request = MakeEnrollRequest(absl::StrCat(person_id, "-", impression),
                                       MakeSyntheticSamples(person_id, impression));
      request.set_gallery("race");
      start_latch.arrive_and_wait();
      return client->Enroll(request);
    };
    auto concurrent_enrollment =
        std::async(std::launch::async, enroll_impression, &second_client, 2);
    ABSL_ASSIGN_OR_RETURN(v1::EnrollResponse accepted_response,
                          enroll_impression(&first_client, 1));
    ABSL_ASSIGN_OR_RETURN(v1::EnrollResponse rejected_response, concurrent_enrollment.get());
    if (rejected_response.outcome() == v1::EnrollResponse::OUTCOME_ENROLLED) {
      accepted_response.Swap(&rejected_response);
    }
    resolved_count +=
        accepted_response.outcome() == v1::EnrollResponse::OUTCOME_ENROLLED &&
        rejected_response.duplicates_size() == 1 &&
        rejected_response.duplicates(0).subject_id() == accepted_response.subject_id();
  }
  return resolved_count;
}

}  // namespace whorl::test_support
