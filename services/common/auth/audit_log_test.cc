#include "services/common/auth/audit_log.h"

#include <gtest/gtest.h>

#include <fstream>

#include "services/common/auth/test_util.h"
#include "storage/testing/test_files.h"

namespace whorl::auth {
namespace {

class AuditLogTest : public testing::Test {
 protected:
  static absl::Status AppendRecord(AuditLog& log, std::string_view subject_id) {
    operations::v1::AuditRecord record;
    record.set_subject_id(subject_id);
    return log.Append({&record, 1});
  }

  const storage_testing::TemporaryDirectory directory_;
  const std::string path_ = directory_ / "audit";
};

TEST_F(AuditLogTest, NewlineInFieldDoesNotSplitRecord) {
  const std::string subject_id = "a\n{\"outcome\":\"OK\"}";
  ASSERT_OK(AppendRecord(*AuditLog::Open(path_).value(), subject_id));
  ASSERT_EQ(ReadAuditRecords(path_).size(), 1u);
  EXPECT_EQ(ReadAuditRecords(path_)[0].subject_id(), subject_id);
}

TEST_F(AuditLogTest, PartialLastLineIsTerminatedBeforeNextRecord) {
  std::ofstream(path_) << "{\"partial";
  ASSERT_OK(AppendRecord(*AuditLog::Open(path_).value(), "a"));
  EXPECT_EQ(file::ReadSmallFile(path_).value(), "{\"partial\n{\"subject_id\":\"a\"}\n");
}

TEST_F(AuditLogTest, RenamedFileIsReplacedByNewFile) {
  const auto log = AuditLog::Open(path_).value();
  ASSERT_OK(AppendRecord(*log, "a"));
  std::filesystem::rename(path_, path_ + ".1");
  ASSERT_OK(log->SyncAndReopen());
  ASSERT_OK(AppendRecord(*log, "b"));
  EXPECT_EQ(file::ReadSmallFile(path_ + ".1").value(), "{\"subject_id\":\"a\"}\n");
  EXPECT_EQ(file::ReadSmallFile(path_).value(), "{\"subject_id\":\"b\"}\n");
}

}  // namespace
}  // namespace whorl::auth
