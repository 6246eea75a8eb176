#include "services/samples/stored_templates.h"

#include <gtest/gtest.h>

#include <vector>

#include "matcher/index/index_entry.h"
#include "services/samples/test_util.h"
#include "storage/file/big_endian.h"
#include "storage/testing/status_matchers.h"

namespace whorl::samples {
namespace {

class StoredTemplatesTest : public testing::Test {
 protected:
  pb::EncounterData MakeEncounterData(uint64_t uid) const {
    pb::EncounterData data;
    data.set_uid(uid);
    *data.mutable_templates() = EncodeTemplates(fingers_);
    return data;
  }

  const std::vector<compare::FingerTemplate> fingers_ = {
      MakeTestTemplate(1, print::FingerPosition::kLeftIndex)};
};

TEST_F(StoredTemplatesTest, TemplatesRoundTrip) {
  EXPECT_EQ(DecodeTemplates(EncodeTemplates(fingers_)).value(), fingers_);
}

TEST_F(StoredTemplatesTest, RejectsTruncatedTemplate) {
  EncodedTemplates templates = EncodeTemplates(fingers_);
  templates[0].resize(templates[0].size() / 2);
  EXPECT_FALSE(DecodeTemplates(templates).ok());
}

TEST_F(StoredTemplatesTest, RefreshBuildsMissingIndexEntry) {
  pb::EncounterData data = MakeEncounterData(1);
  ASSERT_OK(RefreshIndexEntry(data));
  EXPECT_EQ(data.index_entry(), index::MakeIndexEntry(fingers_));
}

TEST_F(StoredTemplatesTest, RefreshKeepsCurrentIndexEntry) {
  pb::EncounterData data;
  data.set_index_entry(index::MakeIndexEntry(fingers_));
  ASSERT_OK(RefreshIndexEntry(data));
  EXPECT_EQ(data.index_entry(), index::MakeIndexEntry(fingers_));
}

TEST_F(StoredTemplatesTest, PendingEncounterIsDecodedOnlyOnRequest) {
  pb::SubjectChange subject;
  subject.mutable_record()->add_encounters();
  *subject.add_data() = MakeEncounterData(7);
  *subject.add_data() = MakeEncounterData(8);
  EXPECT_EQ(DecodeEncounters(subject).value().size(), 1);
  ASSERT_OK_AND_ASSIGN(const auto encounters, DecodeEncounters(subject, /*include_pending=*/true));
  ASSERT_EQ(encounters.size(), 2);
  EXPECT_EQ(encounters[1].id, file::EncodeBigEndian64(8));
  EXPECT_EQ(encounters[1].fingers, fingers_);
}

TEST_F(StoredTemplatesTest, DecodingStopsAtDeadline) {
  pb::SubjectChange subject;
  *subject.add_data() = MakeEncounterData(1);
  EXPECT_TRUE(absl::IsDeadlineExceeded(
      DecodeEncounters(subject, /*include_pending=*/true, {.deadline = absl::InfinitePast()})
          .status()));
}

TEST_F(StoredTemplatesTest, ScoringStopsBetweenEncountersWhenCancelled) {
  const std::vector<score::Encounter> encounters(10, {.fingers = fingers_});
  int poll_count = 0;
  const base::RequestContext context{.is_cancelled = [&] { return ++poll_count == 3; }};
  EXPECT_TRUE(absl::IsCancelled(ScoreEncounters(context, fingers_, encounters).status()));
  EXPECT_EQ(poll_count, 3);
}

}  // namespace
}  // namespace whorl::samples
