#include "services/worker/scan_queue.h"

#include <absl/status/status_macros.h>
#include <oneapi/tbb/parallel_for.h>

#include <thread>

namespace whorl::worker {
namespace {

// The searches of a batch finish together, so interactive ones are not batched: a slow search would
// delay the others.
constexpr int kMaxBulkSearchesPerBatch = 16;
constexpr int kThreadsPerBulkBatch = 8;
// Keeps the search of a small gallery from waiting for that of a very large one.
constexpr int kMaxConcurrentBatchKeys = 4;
// Each coordinator admits fewer searches, but there may be many coordinators.
constexpr int kMaxWaitingSearches = 512;
// A batch that runs for longer than its time slice lets the next one start.
constexpr absl::Duration kInteractiveTimeSlice = absl::Milliseconds(25);
constexpr absl::Duration kBulkTimeSlice = absl::Seconds(1);
// The limits on such batches, which bound their threads and memory.
constexpr int kMaxLongInteractiveSearches = 32;
constexpr int kMaxLongBulkBatches = 4;
// A yielding batch alternates between running and waiting, so it cannot starve.
constexpr absl::Duration kRunTimeBetweenYields = absl::Milliseconds(1);
constexpr absl::Duration kMaxBulkYieldTime = absl::Milliseconds(50);

// Returns a key that is equal for searches that can share a batch.
std::string MakeBatchKey(const pb::ScanQuery& query, ScanQueue::ReplicaSpan replicas) {
  std::string batch_key = absl::StrCat(query.exhaustive(), query.include_pending());
  for (const auto& gallery : query.galleries()) absl::StrAppend(&batch_key, " ", gallery.id());
  for (const auto& replica : replicas) absl::StrAppend(&batch_key, "/", absl::Hex(replica.get()));
  return batch_key;
}

}  // namespace

// Time-slices one running batch, and propagates its leader's cancellation.
class ScanQueue::BatchMonitor {
 public:
  // Must be constructed on the leader's thread.
  BatchMonitor(ScanQueue& owner, const base::RequestContext& leader_context, Job& leader,
               bool is_bulk)
      : owner_(owner), leader_context_(leader_context), leader_(leader), is_bulk_(is_bulk) {}

  // Called frequently by each thread of the batch. May block the leader's thread.
  void Poll() {
    const absl::Duration elapsed = absl::Now() - start_time_;
    if (absl::ToInt64Nanoseconds(elapsed) >= next_check_ns_) {
      next_check_ns_ = absl::ToInt64Nanoseconds(elapsed + kCheckInterval);
      // Only the leader's context is checked here; the other callers check theirs while they wait.
      if (!leader_context_.CheckActive().ok()) leader_.abandoned = true;
      if (!is_released_ && elapsed >= (is_bulk_ ? kBulkTimeSlice : kInteractiveTimeSlice)) {
        is_released_ =
            (is_bulk_ ? owner_.bulk_queue_ : owner_.interactive_queue_).ReleaseSlot(leader_);
      }
    }
    // oneTBB moves its own threads to other work, but the leader's thread must yield itself.
    if ((is_bulk_ || is_released_) && std::this_thread::get_id() == leader_thread_id_ &&
        elapsed >= next_yield_time_) {
      // Under continuous load, the leaders of all long interactive searches share about one core.
      BatchingQueue<Job>& queue = owner_.interactive_queue_;
      queue.WaitUntilIdle(is_bulk_ ? kMaxBulkYieldTime
                                   : kRunTimeBetweenYields * queue.released_count());
      next_yield_time_ = absl::Now() - start_time_ + kRunTimeBetweenYields;
    }
  }

 private:
  static constexpr absl::Duration kCheckInterval = absl::Milliseconds(5);

  ScanQueue& owner_;
  const base::RequestContext& leader_context_;
  Job& leader_;
  const bool is_bulk_;
  const std::thread::id leader_thread_id_ = std::this_thread::get_id();
  const absl::Time start_time_ = absl::Now();  // The origin of the times below.
  std::atomic<int64_t> next_check_ns_ = 0;
  absl::Duration next_yield_time_;  // Accessed only by the leader's thread.
  std::atomic<bool> is_released_ = false;
};

ScanQueue::ScanQueue(int thread_count, telemetry::MetricRegistry& metrics)
    : pool_(thread_count, kMaxConcurrentBatchKeys * thread_count + kMaxLongInteractiveSearches),
      interactive_queue_({.max_running_batches = thread_count,
                          .max_batch_size = 1,
                          .max_waiting_jobs = kMaxWaitingSearches,
                          .max_released_batches = kMaxLongInteractiveSearches}),
      bulk_queue_({.max_running_batches = 1 + (thread_count - 1) / kThreadsPerBulkBatch,
                   .max_batch_size = kMaxBulkSearchesPerBatch,
                   .max_waiting_jobs = kMaxWaitingSearches,
                   .max_released_batches = kMaxLongBulkBatches}),
      prints_searched_(
          metrics.AddCounterFamily("prints_searched_total", "Prints covered by searches.").Add({})),
      queue_depth_(
          metrics.AddGaugeFamily("scan_queue_depth", "Searches that are running or waiting.")
              .Add({})) {
  telemetry::CounterFamily& stage_items = metrics.AddCounterFamily(
      "search_stage_items_total", "Pairs of prints, or subjects, that entered each stage.");
  telemetry::CounterFamily& stage_seconds = metrics.AddCounterFamily(
      "search_stage_seconds_total", "Time in each stage, summed over threads.");
  for (const char* stage : {"scan", "geometry", "read", "score"}) {
    stage_counters_.push_back(
        {stage_items.Add({{"stage", stage}}), stage_seconds.Add({{"stage", stage}})});
  }
}

absl::StatusOr<std::vector<absl::StatusOr<pb::QueryResult>>> ScanQueue::RunScan(
    const base::RequestContext& context, const pb::ScanQuery& query, ReplicaSpan replicas) {
  Job job{.query = query,
          .deadline = context.deadline,
          .results = {replicas.size(), pb::QueryResult()}};
  const bool is_bulk = query.bulk() || query.exhaustive();
  queue_depth_.Increment();
  const absl::Status status =
      (is_bulk ? bulk_queue_ : interactive_queue_)
          .RunJob(context, MakeBatchKey(query, replicas), job,
                  [&](JobBatch jobs) { RunBatch(context, jobs, replicas, is_bulk); });
  queue_depth_.Decrement();
  ABSL_RETURN_IF_ERROR(status);
  ABSL_RETURN_IF_ERROR(job.scan.status());
  ABSL_RETURN_IF_ERROR(context.CheckActive());
  return std::move(job.results);
}

void ScanQueue::RunBatch(const base::RequestContext& leader_context, JobBatch jobs,
                         ReplicaSpan replicas, bool is_bulk) {
  BatchMonitor monitor(*this, leader_context, *jobs.front(), is_bulk);
  const auto search_replicas = [&] {
    // Isolation keeps the calling thread from stealing long tasks of another batch.
    tbb::this_task_arena::isolate([&] {
      tbb::parallel_for(size_t{0}, jobs.size(), [&](size_t i) {
        monitor.Poll();
        jobs[i]->scan = PreparedScan::Create(jobs[i]->query);
      });
      std::vector<Job*> valid_jobs(jobs.begin(), jobs.end());
      std::erase_if(valid_jobs, [](const Job* job) { return !job->scan.ok(); });
      if (valid_jobs.empty()) return;
      tbb::parallel_for(size_t{0}, replicas.size(), [&](size_t replica_index) {
        SearchReplica(valid_jobs, *replicas[replica_index], replica_index, [&] { monitor.Poll(); });
      });
    });
  };
  is_bulk ? pool_.RunBulk(search_replicas) : pool_.Run(search_replicas);
}

void ScanQueue::SearchReplica(JobBatch jobs, const ReplicaData& replica, size_t replica_index,
                              absl::FunctionRef<void()> on_poll) {
  const pb::ScanQuery& common_query = jobs.front()->query;
  for (int gallery_index = 0; gallery_index < common_query.galleries_size(); ++gallery_index) {
    const uint64_t gallery_id = common_query.galleries(gallery_index).id();
    const std::shared_ptr<const index::IndexSnapshot> snapshot = replica.GetSnapshot(gallery_id);
    if (snapshot == nullptr) continue;
    std::vector<index::SearchRequest> requests;
    for (Job* job : jobs) {
      const PreparedScan& scan = **job->scan;
      requests.emplace_back(&scan.probe(),
                            scan.MakeSearchOptions(replica, job->query.galleries(gallery_index)));
      requests.back().options.is_cancelled = [&, job] {
        on_poll();
        return job->abandoned || replica.is_closing() || absl::Now() >= job->deadline;
      };
    }
    const auto search_results = index::SearchBatch(
        *snapshot,
        StoredTemplateSource(replica.store(), gallery_id, common_query.include_pending()),
        requests);
    for (size_t i = 0; i < jobs.size(); ++i) {
      absl::StatusOr<pb::QueryResult>& replica_result = jobs[i]->results[replica_index];
      const auto add_gallery_result = [&]() -> absl::Status {
        ABSL_RETURN_IF_ERROR(search_results[i].status());
        RecordSearchMetrics(*search_results[i]);
        ABSL_ASSIGN_OR_RETURN(
            *replica_result->add_galleries(),
            (*jobs[i]->scan)->ToGalleryResult(replica, gallery_id, *search_results[i]));
        return absl::OkStatus();
      };
      if (const absl::Status status =
              replica_result.ok() ? add_gallery_result() : replica_result.status();
          !status.ok()) {
        replica_result = status;
      }
    }
  }
}

void ScanQueue::RecordSearchMetrics(const index::SearchResult& result) {
  auto stage = stage_counters_.begin();
  const auto record_next_stage = [&](int64_t item_count, absl::Duration time) {
    stage->items.Increment(item_count);
    stage->seconds.Increment(absl::ToDoubleSeconds(time));
    ++stage;
  };
  const index::SearchCounters& counters = result.counters;
  record_next_stage(counters.scanned_pair_count, counters.scan_time);
  record_next_stage(counters.verified_pair_count, counters.geometry_time);
  record_next_stage(counters.scored_subject_count, counters.read_time);
  record_next_stage(counters.scored_subject_count, counters.score_time);
  prints_searched_.Increment(result.searched_print_count);
}

}  // namespace whorl::worker
