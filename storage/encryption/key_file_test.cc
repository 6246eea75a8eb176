#include "storage/encryption/key_file.h"

#include <gtest/gtest.h>

#include "storage/file/files.h"
#include "storage/testing/status_matchers.h"
#include "storage/testing/test_files.h"

namespace whorl::encryption {
namespace {

using absl::StatusCode;
using storage_testing::HasError;
using storage_testing::ReadFile;

class KeyFileTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(AddKey(key_file_).value(), 1); }

  absl::StatusOr<std::optional<Key>> UnlockDataDirectory(AccessMode mode) const {
    return UnlockDirectory(data_directory_.path(), key_file_, mode);
  }
  std::string GetDataKey(AccessMode mode) const {
    const std::optional<Key> key = UnlockDataDirectory(mode).value();
    EXPECT_TRUE(key.has_value());
    return key ? std::string(key->bytes()) : "";
  }

  const storage_testing::TemporaryDirectory key_directory_, data_directory_;
  const std::string key_file_ = key_directory_ / "keys";
};

TEST_F(KeyFileTest, AddKeyPrependsKey) {
  const std::string old_text = ReadFile(key_file_);
  EXPECT_EQ(AddKey(key_file_).value(), 2);
  EXPECT_EQ(ReadFile(key_file_).substr(65), old_text);
}

TEST_F(KeyFileTest, MalformedKeyIsReportedWithLineNumber) {
  ASSERT_OK(file::ReplaceFile(key_file_, "# comment\n\nabcd\n"));
  EXPECT_THAT(AddKey(key_file_), HasError(StatusCode::kInvalidArgument, "line 3"));
  EXPECT_EQ(ReadFile(key_file_), "# comment\n\nabcd\n");
}

TEST_F(KeyFileTest, UnencryptedDirectoryHasNoDataKey) {
  EXPECT_FALSE(UnlockDirectory(data_directory_.path(), "", AccessMode::kCreate).value());
}

TEST_F(KeyFileTest, ExistingDirectoryCannotBeEncrypted) {
  EXPECT_THAT(UnlockDataDirectory(AccessMode::kWrite),
              HasError(StatusCode::kFailedPrecondition, "is not encrypted"));
  EXPECT_TRUE(std::filesystem::is_empty(data_directory_.path()));
}

TEST_F(KeyFileTest, EncryptedDirectoryRequiresMatchingKeyFile) {
  ASSERT_OK(UnlockDataDirectory(AccessMode::kCreate));
  EXPECT_THAT(UnlockDirectory(data_directory_.path(), "", AccessMode::kRead),
              HasError(StatusCode::kFailedPrecondition, "--key-file is required"));
  std::filesystem::remove(key_file_);
  ASSERT_OK(AddKey(key_file_));
  EXPECT_THAT(UnlockDataDirectory(AccessMode::kCreate),
              HasError(StatusCode::kFailedPrecondition, "wrong key file"));
}

TEST_F(KeyFileTest, ReadAccessDoesNotRewrapDataKey) {
  const std::string data_key = GetDataKey(AccessMode::kCreate);
  const std::string wrapped_key = ReadFile(data_directory_ / "KEY");
  ASSERT_OK(AddKey(key_file_));
  EXPECT_EQ(GetDataKey(AccessMode::kRead), data_key);
  EXPECT_EQ(ReadFile(data_directory_ / "KEY"), wrapped_key);
}

TEST_F(KeyFileTest, WriteAccessRewrapsDataKeyWithNewestMasterKey) {
  const std::string data_key = GetDataKey(AccessMode::kCreate);
  ASSERT_OK(AddKey(key_file_));
  EXPECT_EQ(GetDataKey(AccessMode::kWrite), data_key);
  ASSERT_OK(file::ReplaceFile(key_file_, ReadFile(key_file_).substr(0, 65)));
  EXPECT_EQ(GetDataKey(AccessMode::kRead), data_key);
}

}  // namespace
}  // namespace whorl::encryption
