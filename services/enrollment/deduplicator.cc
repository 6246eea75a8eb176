#include "services/enrollment/deduplicator.h"

#include <absl/status/status_macros.h>
#include <absl/time/clock.h>

#include <algorithm>
#include <deque>
#include <ranges>
#include <set>
#include <variant>

#include "services/cluster/subjects/batch_deduplication.h"
#include "services/cluster/subjects/deduplication_protocol.h"
#include "services/common/base/random_id.h"
#include "services/common/base/run_concurrently.h"
#include "services/samples/non_match.h"

namespace whorl::enrollment {
namespace {

using subjects::DeduplicationBatchIo;
using subjects::DeduplicationProtocol;

constexpr int kMaxDuplicates = 100;
constexpr absl::Duration kAbortTimeout = absl::Seconds(2);
// A batch's records are pending for this long. A conflicting enrollment aborts them after 3 s.
constexpr absl::Duration kTargetBatchDuration = absl::Seconds(1);

// Searches for the duplicates of `prepared`. It is one of the `batch_size` pending enrollments of a
// batch, and `later_count` of them follow it.
absl::StatusOr<DeduplicationBatchIo::SearchResult> SearchDuplicates(
    const base::RequestContext& context, const PreparedEnrollment& prepared,
    coordinator::GallerySearcher& searcher, int batch_size = 1, int later_count = 0) {
  pb::ScanQuery scan;
  *scan.mutable_templates() = prepared.operation.enroll().data().templates();
  *scan.add_excluded() = prepared.operation.key();
  for (const std::string& subject_id : prepared.request->reviewed_subject_ids()) {
    *scan.add_excluded() = subjects::MakeSubjectKeyProto(prepared.gallery.id(), subject_id);
  }
  scan.set_limit(kMaxDuplicates + batch_size - 1);
  scan.set_include_pending(true);
  scan.set_bulk(prepared.is_bulk);
  ABSL_ASSIGN_OR_RETURN(
      auto result, searcher.SearchGalleries(context, std::move(scan),
                                            {.galleries = {&prepared.gallery, 1},
                                             .fpir = coordinator::GetGalleryFpir(prepared.gallery),
                                             .ignored_subject_count = later_count}));
  // The gallery's min_quality was applied during extraction.
  return DeduplicationBatchIo::SearchResult{
      std::move(result.hits),
      samples::CheckConclusive(prepared.fingers, result.max_threshold, /*min_quality=*/0)};
}

// A pending record would block the caller's retry. If this write fails too, a conflicting
// enrollment or the garbage collector removes the record.
void WriteAbortOperations(routing::Router& router, std::vector<pb::Operation> operations) {
  router.Write(base::RequestContext().WithTimeout(kAbortTimeout), std::move(operations));
}

// Performs the protocol's actions on the calling thread.
struct ActionExecutor {
  absl::Status operator()(const DeduplicationProtocol::Write& write) const {
    ABSL_ASSIGN_OR_RETURN(write.result, router.WriteOne(context, write.operation));
    return absl::OkStatus();
  }

  absl::Status operator()(const DeduplicationProtocol::Search& search) const {
    ABSL_ASSIGN_OR_RETURN(auto result, SearchDuplicates(context, prepared, searcher));
    search.matches = std::move(result.matches);
    return search.matches.empty() ? result.non_match_status : absl::OkStatus();
  }

  absl::Status operator()(const DeduplicationProtocol::ReadPendingToken& read) const {
    ABSL_ASSIGN_OR_RETURN(const pb::SubjectChange subject,
                          router.ReadSubject(context, prepared.gallery.id(), read.subject_id,
                                             /*with_templates=*/false));
    read.token = subject.record().pending().token();
    return absl::OkStatus();
  }

  absl::Status operator()(const DeduplicationProtocol::Sleep& sleep) const {
    absl::SleepFor(sleep.duration);
    return absl::OkStatus();
  }

  const base::RequestContext& context;
  const PreparedEnrollment& prepared;
  routing::Router& router;
  coordinator::GallerySearcher& searcher;
};

v1::EnrollResponse MakeDuplicateResponse(const PreparedEnrollment& prepared,
                                         std::span<const pb::Hit> matches) {
  v1::EnrollResponse response = prepared.MakeBaseResponse();
  response.set_outcome(v1::EnrollResponse::OUTCOME_DUPLICATE);
  for (const pb::Hit& hit : matches) {
    if (hit.token() != 0 || response.duplicates_size() == kMaxDuplicates) continue;
    v1::Candidate& duplicate = *response.add_duplicates() = hit.candidate();
    prepared.fingers.ConvertToReportIndexes(*duplicate.mutable_finger_scores());
  }
  return response;
}

class RoutedBatchIo : public DeduplicationBatchIo {
 public:
  RoutedBatchIo(const base::RequestContext& context,
                std::span<const PreparedEnrollment* const> batch, routing::Router& router,
                coordinator::GallerySearcher& searcher)
      : context_(context), batch_(batch), router_(router), searcher_(searcher) {}

  std::vector<pb::OperationResult> WritePending(std::vector<pb::Operation> operations) override {
    return router_.Write(context_, std::move(operations), /*allow_retry=*/false);
  }

  std::vector<absl::StatusOr<SearchResult>> Search(std::span<const size_t> indexes) override {
    std::vector<absl::StatusOr<SearchResult>> results(indexes.size());
    base::RunConcurrently(indexes.size(), coordinator::GetBulkSearchConcurrency(), [&](size_t n) {
      results[n] = SearchDuplicates(context_, *batch_[indexes[n]], searcher_, indexes.size(),
                                    /*later_count=*/indexes.size() - 1 - n);
    });
    return results;
  }

  std::vector<pb::OperationResult> WriteResolutions(
      std::vector<pb::Operation> operations) override {
    return router_.Write(context_, std::move(operations));
  }

  void WriteAborts(std::vector<pb::Operation> operations) override {
    WriteAbortOperations(router_, std::move(operations));
  }

 private:
  const base::RequestContext& context_;
  const std::span<const PreparedEnrollment* const> batch_;
  routing::Router& router_;
  coordinator::GallerySearcher& searcher_;
};

// Returns the longest prefix of at most `max_size` enrollments of distinct subjects in one gallery.
std::vector<const PreparedEnrollment*> SelectBatch(
    std::span<const PreparedEnrollment* const> enrollments, const std::deque<size_t>& indexes,
    size_t max_size) {
  std::vector<const PreparedEnrollment*> batch;
  std::set<std::string_view> subject_ids;
  for (const size_t i : indexes) {
    if (batch.size() == max_size ||
        enrollments[i]->gallery.id() != enrollments[indexes.front()]->gallery.id() ||
        !subject_ids.insert(enrollments[i]->request->subject_id()).second) {
      break;
    }
    batch.push_back(enrollments[i]);
  }
  return batch;
}

}  // namespace

absl::StatusOr<v1::EnrollResponse> EnrollUnlessDuplicate(const base::RequestContext& context,
                                                         const PreparedEnrollment& prepared,
                                                         routing::Router& router,
                                                         coordinator::GallerySearcher& searcher) {
  DeduplicationProtocol protocol(prepared.operation, absl::Now, base::GenerateRandomId);
  const ActionExecutor executor{context, prepared, router, searcher};
  while (const auto action = protocol.GetNextAction()) {
    absl::Status status = std::visit(executor, *action);
    if (status.ok()) continue;
    if (!absl::IsAlreadyExists(status))
      WriteAbortOperations(router, {protocol.MakeAbortOperation()});
    return status;
  }
  const std::optional<pb::OperationResult>& result = protocol.result();
  if (result) return prepared.ToEnrollResponse(*result);
  return MakeDuplicateResponse(prepared, protocol.matches());
}

std::vector<absl::StatusOr<v1::EnrollResponse>> BulkDeduplicator::EnrollUnlessDuplicates(
    std::span<const PreparedEnrollment* const> enrollments) {
  std::vector<absl::StatusOr<v1::EnrollResponse>> responses(enrollments.size());
  std::deque<size_t> remaining_indexes(std::from_range,
                                       std::views::iota(size_t{0}, enrollments.size()));
  bool is_first_undecided = false;
  while (!remaining_indexes.empty()) {
    const absl::Status active_status = context_.CheckActive();
    if (std::exchange(is_first_undecided, false) || !active_status.ok()) {
      const size_t i = remaining_indexes.front();
      remaining_indexes.pop_front();
      responses[i] = active_status.ok()
                         ? EnrollUnlessDuplicate(context_, *enrollments[i], router_, searcher_)
                         : active_status;
      continue;
    }
    const std::vector<const PreparedEnrollment*> batch =
        SelectBatch(enrollments, remaining_indexes, max_batch_size_);
    std::vector<pb::Operation> operations;
    operations.reserve(batch.size());
    for (const PreparedEnrollment* prepared : batch) operations.push_back(prepared->operation);
    const absl::Time start_time = absl::Now();
    RoutedBatchIo io(context_, batch, router_, searcher_);
    const auto outcomes = subjects::DeduplicateBatch(std::move(operations), io);
    const size_t target_size = kTargetBatchDuration * batch.size() /
                               std::max(absl::Now() - start_time, absl::Milliseconds(1));

    std::vector<size_t> undecided_indexes;
    for (size_t n = 0; n < batch.size(); ++n, remaining_indexes.pop_front()) {
      const size_t i = remaining_indexes.front();
      const std::optional<subjects::DeduplicationOutcome>& outcome = outcomes[n];
      if (!outcome) {
        undecided_indexes.push_back(i);
      } else if (outcome->result) {
        responses[i] = batch[n]->ToEnrollResponse(*outcome->result);
      } else {
        responses[i] = MakeDuplicateResponse(*batch[n], outcome->matches);
      }
    }
    remaining_indexes.prepend_range(undecided_indexes);
    is_first_undecided = !undecided_indexes.empty();
    // Undecided enrollments are written again, so contention and faults reduce the size.
    max_batch_size_ = std::clamp(
        std::min(target_size, is_first_undecided ? max_batch_size_ / 2 : max_batch_size_ * 4),
        kMinBatchSize, kMaxBatchSize);
  }
  return responses;
}

}  // namespace whorl::enrollment
