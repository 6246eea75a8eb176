// Tests the backup and restore commands against running servers.

#include <csignal>
#include <fstream>

#include "services/integration/standalone_server_fixture.h"
#include "storage/file/frame.h"
#include "storage/shard/shard_store.h"

namespace whorl::integration {
namespace {

namespace fs = std::filesystem;
using storage_testing::AnyFileContains;
using test_support::MakeSyntheticSamples;
using test_support::Succeeds;
using testing::HasSubstr;

class BackupRestoreTest : public StandaloneServerTest {
 protected:
  BackupRestoreTest() { marked_enrollment_.set_request_id("request-1"); }

  // Returns whether a copy of the server's store can be opened and has no records.
  bool IsStoreEmpty() const {
    const fs::path snapshot_directory = directory_ / "snapshot";
    server_.SendSignal(SIGSTOP);
    fs::remove_all(snapshot_directory);
    std::error_code error;
    fs::copy(server_.data_directory + "/shards/0000", snapshot_directory, error);
    server_.SendSignal(SIGCONT);
    pb::StoreIdentity identity;
    if (error || !file::LoadMessage(snapshot_directory / "WHORL", identity).ok()) return false;
    const auto store =
        shard::ShardStore::Open(snapshot_directory, identity, shard::StorageContext());
    bool is_empty = true;
    const auto stop_at_first_record = [&](pb::SubjectRecord&) {
      is_empty = false;
      return false;
    };
    return store.ok() && (*store)->VisitRecords("", stop_at_first_record).ok() && is_empty;
  }

  const std::string backup_directory_ = directory_ / "backups";
  v1::EnrollRequest marked_enrollment_ =
      test_support::MakeEnrollRequest("marked", MakeSyntheticSamples(1));
  const std::string marked_template_ = marked_enrollment_.samples(0).whorl_template();
};

TEST_F(BackupRestoreTest, IncrementalBackupIsRejectedAfterDiskRollback) {
  server_.Kill();
  fs::copy(server_.data_directory, directory_ / "snapshot", fs::copy_options::recursive);
  StartServer();
  ASSERT_OK(EnrollPerson("a", 1));
  RunClient(0, {"backup", backup_directory_});
  server_.Kill();
  fs::remove_all(server_.data_directory);
  fs::rename(directory_ / "snapshot", server_.data_directory);
  StartServer();
  EXPECT_THAT(CaptureError({"backup", backup_directory_}), HasSubstr("full backup"));
}

TEST_F(BackupRestoreTest, DeletedGalleryLeavesNoTombstonesAndIsNotRestored) {
  RunClient(0, {"galleries", "create", "visa"});
  RunClient(0, {"synth", "--subjects=1100", "--gallery=visa"});
  RunClient(0, {"erase", "--subject=synth-1-0000001", "--gallery=visa"});
  RunClient(0, {"backup", backup_directory_});
  RunClient(0, {"galleries", "delete", "visa", "--force"});
  // Backups omit deleted galleries, so the test inspects the store directly.
  EXPECT_TRUE(storage_testing::WaitUntil([&] { return IsStoreEmpty(); }));
  EXPECT_EQ(CaptureOutput(0, {"restore", backup_directory_}), "restored 0 subjects\n");
}

TEST_F(BackupRestoreTest, RestoreIntoClusterSkipsErasedSubject) {
  RunClient(0, {"galleries", "create", "visa", "--dedup"});
  RunClient(0, {"synth", "--subjects=30"});
  ASSERT_THAT(client_.Enroll(marked_enrollment_), Succeeds());
  EXPECT_THAT(CaptureOutput(0, {"backup", backup_directory_}),
              HasSubstr("full backup 1: 31 records"));
  const std::string stale_backup_directory = directory_ / "stale";
  fs::copy(backup_directory_, stale_backup_directory, fs::copy_options::recursive);
  ASSERT_THAT(client_.EraseSubject(test_support::MakeEraseRequest("marked")), Succeeds());
  ASSERT_OK(EnrollPerson("later", 2));
  EXPECT_THAT(CaptureOutput(0, {"backup", backup_directory_}),
              HasSubstr("incremental backup 2: 2 records"));

  test_support::TestCluster cluster({.worker_count = 2, .shard_count = 3, .replica_count = 2});
  ASSERT_OK(cluster.WaitUntilHealthy());
  const test_support::TestClient target = cluster.MakeClient();
  for (const std::string& source_directory : {backup_directory_, stale_backup_directory}) {
    const test_support::CommandResult result =
        test_support::RunWhorl({"restore", source_directory, "--server", target.address()});
    EXPECT_EQ(result.exit_status, 0) << result.standard_error;
    EXPECT_THAT(target.Enroll(marked_enrollment_), Succeeds());  // A delayed retry.
    EXPECT_EQ(target.ListSubjectIds().value(), client_.ListSubjectIds().value());
  }
  EXPECT_THAT(
      target.FindMatchingIds(test_support::MakeIdentifyRequest(MakeSyntheticSamples(2, 2))).value(),
      testing::ElementsAre("later"));
  EXPECT_FALSE(AnyFileContains(cluster.directory.path(), marked_template_));
  v1::GetGalleryRequest request;
  request.set_name("visa");
  EXPECT_TRUE(
      target.CallUnary(&rpc::GalleryStub::GetGallery, request).value().gallery().deduplicate());
}

TEST_F(BackupRestoreTest, PruneRemovesErasedTemplateFromBackups) {
  ASSERT_THAT(client_.Enroll(marked_enrollment_), Succeeds());
  RunClient(0, {"backup", backup_directory_});
  ASSERT_THAT(client_.EraseSubject(test_support::MakeEraseRequest("marked")), Succeeds());
  RunClient(0, {"backup", backup_directory_});
  EXPECT_TRUE(AnyFileContains(backup_directory_, marked_template_));
  EXPECT_THAT(CaptureOutput(0, {"backup", backup_directory_, "--full", "--prune"}),
              HasSubstr("full backup 3"));
  EXPECT_FALSE(AnyFileContains(backup_directory_, marked_template_));
}

TEST_F(BackupRestoreTest, RestoreRejectsCorruptBackup) {
  ASSERT_OK(EnrollPerson("a", 1));
  RunClient(0, {"backup", backup_directory_});
  const std::string chunks_path = backup_directory_ + "/backup-000001/chunks";
  std::fstream(chunks_path).seekp(fs::file_size(chunks_path) / 2) << "garbage";
  EXPECT_THAT(CaptureError({"restore", backup_directory_}), HasSubstr("chunks is corrupt"));
}

}  // namespace
}  // namespace whorl::integration
