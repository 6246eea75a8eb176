#include "services/worker/scrubber.h"

#include "services/worker/replica_fixture.h"

namespace whorl::worker {
namespace {

// A replica of ten subjects, in tables.
class ScrubberTest : public ShardReplicaTest {
 protected:
  void SetUp() override {
    ShardReplicaTest::SetUp();
    for (int person_id = 1; person_id <= 10; ++person_id)
      AddSubject(absl::StrCat(person_id), person_id);
    ASSERT_OK(replica_.Open());  // Flushes the log.
    replica_.LoadIndexes({});
    topology_.placements.emplace_back();
  }

  void CorruptTemplate() {
    const std::string stored_template =
        test_support::MakeSyntheticSamples(7, 1, 1)[0].whorl_template();
    for (auto& [path, bytes] : storage_testing::ReadAllFiles(replica_.directory())) {
      const size_t offset = bytes.find(stored_template);
      if (offset == std::string::npos) continue;
      bytes[offset] ^= 1;
      storage_testing::WriteFile(path, bytes);
    }
  }

  // Returns the number of steps that read data.
  int RunScrub() {
    int step_count = 0;
    while (scrubber_.ScrubReplica(replica_, topology_, /*max_bytes=*/1) > 0) ++step_count;
    return step_count;
  }

  placement::Topology topology_;
  telemetry::MetricRegistry metrics_;
  Scrubber scrubber_{"local", absl::Hours(1), metrics_};
};

TEST_F(ScrubberTest, ReadsEachEntryOncePerInterval) {
  EXPECT_EQ(RunScrub(), 3 * 10 + 2);  // Records, templates, index rows, state and counters.
  EXPECT_EQ(RunScrub(), 0);
  EXPECT_OK(scrubber_.GetCorruption(replica_));
}

TEST_F(ScrubberTest, CorruptReplicaFailsOnlyOnceShardHasAnother) {
  CorruptTemplate();
  RunScrub();
  EXPECT_TRUE(absl::IsDataLoss(scrubber_.GetCorruption(replica_)));
  EXPECT_OK(replica_.health());
  topology_.members["other"].set_id("other");
  topology_.placements[0].add_in_sync()->set_worker("other");
  RunScrub();
  EXPECT_TRUE(absl::IsDataLoss(replica_.health()));
}

}  // namespace
}  // namespace whorl::worker
