#include "services/worker/batching_queue.h"

#include <absl/synchronization/notification.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <future>
#include <random>
#include <thread>

#include "services/common/base/errors.h"

namespace whorl::worker {
namespace {

using testing::ElementsAre;

struct TestJob {
  int job_index = 0;
  int run_count = 0;
  std::atomic<bool> abandoned = false;
  std::atomic<bool> cancelled = false;
};

// Job 0 blocks the queue of the key "a" until FinishAllJobs is called.
class BatchingQueueTest : public testing::Test {
 protected:
  BatchingQueueTest() {
    StartJob(0);
    first_job_started_.WaitForNotification();
  }

  absl::Status RunJob(int job_index, const std::string& batch_key) {
    TestJob& job = jobs_[job_index];
    job.job_index = job_index;
    const base::RequestContext context{.is_cancelled = [&] { return job.cancelled.load(); }};
    return queue_.RunJob(context, batch_key, job, [&](std::span<TestJob* const> jobs) {
      std::vector<int>& batch = batches_.emplace_back();
      for (const TestJob* batch_job : jobs) batch.push_back(batch_job->job_index);
      if (on_batch_) on_batch_(job_index);
      if (job_index != 0) return;
      first_job_started_.Notify();
      first_job_released_.WaitForNotification();
    });
  }

  void StartJob(int job_index) {
    results_[job_index] =
        std::async(std::launch::async, &BatchingQueueTest::RunJob, this, job_index, "a");
  }

  void EnqueueJobs(int job_count) {
    for (int job_index = 1; job_index <= job_count; ++job_index) {
      StartJob(job_index);
      while (queue_.waiting_count() < job_index) std::this_thread::yield();
    }
  }

  void FinishAllJobs() {
    first_job_released_.Notify();
    for (auto& result : results_) {
      if (result.valid()) result.wait();
    }
  }

  BatchingQueue<TestJob> queue_{{.max_running_batches = 1,
                                 .max_batch_size = 2,
                                 .max_waiting_jobs = 3,
                                 .max_released_batches = 1}};
  std::array<TestJob, 5> jobs_;
  std::vector<std::vector<int>> batches_;
  std::function<void(int leader_index)> on_batch_;
  absl::Notification first_job_started_, first_job_released_;
  std::array<std::future<absl::Status>, 5> results_;
};

TEST_F(BatchingQueueTest, WaitingJobsAreBatchedInOrder) {
  EnqueueJobs(3);
  FinishAllJobs();
  EXPECT_THAT(batches_, ElementsAre(ElementsAre(0), ElementsAre(1, 2), ElementsAre(3)));
}

TEST_F(BatchingQueueTest, FullQueueRejectsJob) {
  EnqueueJobs(3);
  EXPECT_EQ(base::GetErrorReason(RunJob(4, "a")), v1::ERROR_REASON_OVERLOADED);
  FinishAllJobs();
}

TEST_F(BatchingQueueTest, JobWithDifferentKeyIsNotBlocked) {
  EXPECT_TRUE(RunJob(1, "b").ok());
  FinishAllJobs();
}

TEST_F(BatchingQueueTest, ReleasedSlotLetsWaitingJobOvertakeRunningBatch) {
  EnqueueJobs(1);
  EXPECT_TRUE(queue_.ReleaseSlot(jobs_[0]));
  EXPECT_TRUE(results_[1].get().ok());
  EXPECT_EQ(queue_.released_count(), 1);
  FinishAllJobs();
  EXPECT_EQ(queue_.released_count(), 0);
}

TEST_F(BatchingQueueTest, ReleasedBatchesAreLimited) {
  EXPECT_TRUE(queue_.ReleaseSlot(jobs_[0]));
  on_batch_ = [&](int leader_index) { EXPECT_FALSE(queue_.ReleaseSlot(jobs_[leader_index])); };
  EXPECT_TRUE(RunJob(1, "a").ok());
  FinishAllJobs();
}

TEST_F(BatchingQueueTest, WaitUntilIdleReturnsOnTimeoutOrAfterLastBatch) {
  EnqueueJobs(1);
  queue_.WaitUntilIdle(absl::Milliseconds(1));
  auto batch_count_when_idle = std::async(std::launch::async, [&] {
    queue_.WaitUntilIdle(absl::Minutes(1));
    return batches_.size();
  });
  EXPECT_EQ(batch_count_when_idle.wait_for(std::chrono::milliseconds(20)),
            std::future_status::timeout);
  FinishAllJobs();
  EXPECT_EQ(batch_count_when_idle.get(), 2u);
}

TEST_F(BatchingQueueTest, CancelledWaitingJobIsDequeued) {
  EnqueueJobs(2);
  jobs_[1].cancelled = true;
  EXPECT_EQ(results_[1].get().code(), absl::StatusCode::kCancelled);
  FinishAllJobs();
  EXPECT_THAT(batches_, ElementsAre(ElementsAre(0), ElementsAre(2)));
}

TEST_F(BatchingQueueTest, CancelledRunningJobIsMarkedAbandoned) {
  on_batch_ = [&](int /*leader_index*/) {
    jobs_[2].cancelled = true;
    while (!jobs_[2].abandoned) std::this_thread::yield();
  };
  EnqueueJobs(2);
  FinishAllJobs();
  EXPECT_TRUE(results_[1].get().ok());
  EXPECT_EQ(results_[2].get().code(), absl::StatusCode::kCancelled);
}

TEST(BatchingQueueStressTest, EveryJobRunsExactlyOnce) {
  BatchingQueue<TestJob> queue(
      {.max_running_batches = 2, .max_batch_size = 3, .max_waiting_jobs = 100});
  std::vector<std::jthread> callers;
  callers.reserve(12);
  for (int seed = 1; seed <= 12; ++seed) {
    callers.emplace_back([&queue, seed] {
      std::minstd_rand random(seed);
      for (int i = 0; i < 50; ++i) {
        TestJob job;
        const auto process_batch = [](std::span<TestJob* const> jobs) {
          for (TestJob* batch_job : jobs) ++batch_job->run_count;
          absl::SleepFor(absl::Microseconds(20));
        };
        EXPECT_TRUE(queue.RunJob({}, random() % 2 == 0 ? "a" : "b", job, process_batch).ok());
        EXPECT_EQ(job.run_count, 1);
      }
    });
  }
}

}  // namespace
}  // namespace whorl::worker
