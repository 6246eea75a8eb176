#include "services/cluster/routing/liveness_prober.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace whorl::routing {
namespace {

TEST(LivenessProberTest, OnlyWorkerThatIgnoresProbeIsUnresponsive) {
  LivenessProber prober;
  for (const char* worker : {"busy", "done", "frozen"}) prober.OnQuerySent(worker, absl::Time());
  prober.OnQueryDone("done");
  EXPECT_THAT(prober.GetDueActions(absl::FromUnixMillis(10)).workers_to_probe, testing::IsEmpty());
  EXPECT_THAT(prober.GetDueActions(absl::FromUnixMillis(40)).workers_to_probe,
              testing::ElementsAre("busy", "frozen"));
  prober.OnProbeDone("busy", absl::FromUnixMillis(41));
  EXPECT_THAT(prober.GetDueActions(absl::FromUnixMillis(100)).unresponsive_workers,
              testing::ElementsAre("frozen"));
}

}  // namespace
}  // namespace whorl::routing
