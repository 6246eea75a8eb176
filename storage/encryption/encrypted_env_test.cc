#include "storage/encryption/encrypted_env.h"

#include <gtest/gtest.h>
#include <rocksdb/env.h>

#include "storage/testing/test_files.h"

namespace whorl::encryption {
namespace {

class EncryptedEnvTest : public testing::Test {
 protected:
  static constexpr char kPlaintext[] = "a secret template";

  void SetUp() override {
    ASSERT_TRUE(rocksdb::WriteStringToFile(env_.get(), kPlaintext, path_).ok());
  }

  const storage_testing::TemporaryDirectory directory_;
  const std::string path_ = directory_ / "file";
  const std::shared_ptr<rocksdb::Env> env_ =
      MakeEncryptedEnv(*rocksdb::Env::Default(), Key::GenerateRandom());
};

TEST_F(EncryptedEnvTest, PlaintextIsReadableOnlyThroughEnv) {
  std::string content;
  ASSERT_TRUE(rocksdb::ReadFileToString(env_.get(), path_, &content).ok());
  EXPECT_EQ(content, kPlaintext);
  EXPECT_FALSE(storage_testing::AnyFileContains(directory_.path(), "secret"));
}

TEST_F(EncryptedEnvTest, EachFileHasItsOwnKeystream) {
  constexpr size_t kPrefixBytes = 32;
  ASSERT_TRUE(rocksdb::WriteStringToFile(env_.get(), kPlaintext, directory_ / "other").ok());
  EXPECT_NE(storage_testing::ReadFile(path_).substr(kPrefixBytes),
            storage_testing::ReadFile(directory_ / "other").substr(kPrefixBytes));
}

TEST_F(EncryptedEnvTest, FileCannotBeReopenedForWriting) {
  std::unique_ptr<rocksdb::WritableFile> writable_file;
  EXPECT_TRUE(env_->ReopenWritableFile(path_, &writable_file, {}).IsNotSupported());
}

}  // namespace
}  // namespace whorl::encryption
