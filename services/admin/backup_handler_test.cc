#include "services/admin/backup_handler.h"

#include <gtest/gtest.h>

#include "services/cluster/routing/fake_cluster.h"
#include "storage/file/frame.h"
#include "storage/testing/status_matchers.h"

namespace whorl::admin {
namespace {

class BackupHandlerTest : public ::testing::Test {
 protected:
  absl::Status RestoreChunk(const pb::BackupChunk& chunk) {
    v1::RestoreRequest request;
    request.set_chunk(chunk.SerializeAsString());
    return handler_.Restore({}, request).status();
  }

  routing::FakeCluster cluster_;
  base::ComputePool pool_{1};
  BackupHandler handler_{cluster_.router(), pool_};
};

TEST_F(BackupHandlerTest, NewerFormatVersionIsRejected) {
  pb::BackupChunk chunk;
  chunk.set_format_version(file::kStorageFormatVersion + 1);
  EXPECT_THAT(RestoreChunk(chunk),
              storage_testing::HasError(absl::StatusCode::kFailedPrecondition, "newer release"));
}

TEST_F(BackupHandlerTest, EncounterWithoutTemplatesIsRejected) {
  pb::BackupChunk chunk;
  chunk.set_format_version(file::kStorageFormatVersion);
  pb::SubjectRecord& record = *chunk.add_changes()->mutable_record();
  record.set_subject_id("alice");
  record.add_encounters()->set_uid(1);
  EXPECT_THAT(RestoreChunk(chunk),
              storage_testing::HasError(absl::StatusCode::kInvalidArgument, "is corrupt"));
}

}  // namespace
}  // namespace whorl::admin
