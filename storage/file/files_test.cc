#include "storage/file/files.h"

#include <fcntl.h>
#include <gtest/gtest.h>

#include "storage/testing/status_matchers.h"
#include "storage/testing/test_files.h"

namespace whorl::file {
namespace {

namespace fs = std::filesystem;
using absl::StatusCode;
using storage_testing::HasError;

class FilesTest : public testing::Test {
 protected:
  const storage_testing::TemporaryDirectory directory_;
  const std::string path_ = directory_ / "file";
};

TEST_F(FilesTest, OpenErrorIncludesPath) {
  EXPECT_THAT(File::Open(path_, O_RDONLY), HasError(StatusCode::kNotFound, path_));
}

TEST_F(FilesTest, ReadAtStopsAtEndOfFile) {
  ASSERT_OK_AND_ASSIGN(const File file, File::Open(path_, O_RDWR | O_CREAT));
  ASSERT_OK(file.WriteAt(0, "abcdef"));
  ASSERT_OK(file.WriteAt(2, "XY"));
  EXPECT_EQ(file.ReadAt(1, 3).value(), "bXY");
  EXPECT_EQ(file.ReadAt(4, 100).value(), "ef");
}

TEST_F(FilesTest, LockIsExclusiveUntilFileIsClosed) {
  ASSERT_OK_AND_ASSIGN(const File contender, File::Open(path_, O_RDWR | O_CREAT));
  {
    ASSERT_OK_AND_ASSIGN(const File owner, File::Open(path_, O_RDONLY));
    ASSERT_OK(owner.Lock());
    EXPECT_THAT(contender.Lock(), HasError(StatusCode::kFailedPrecondition, "in use"));
  }
  EXPECT_OK(contender.Lock());
}

TEST_F(FilesTest, ReplaceFileLeavesOnlyNewContentWithOwnerPermissions) {
  storage_testing::WriteFile(path_, "longer old content");
  ASSERT_OK(ReplaceFile(path_, "new"));
  EXPECT_THAT(storage_testing::ReadAllFiles(directory_.path()),
              testing::ElementsAre(testing::Pair(path_, "new")));
  EXPECT_EQ(fs::status(path_).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(FilesTest, ReadSmallFileRejectsOversizedFileAndDirectory) {
  storage_testing::WriteFile(path_, "");
  fs::resize_file(path_, (16 << 20) + 1);
  EXPECT_THAT(ReadSmallFile(path_), HasError(StatusCode::kInvalidArgument, "at most 16 MiB"));
  EXPECT_THAT(ReadSmallFile(directory_.path()),
              HasError(StatusCode::kInvalidArgument, "not a regular file"));
}

TEST_F(FilesTest, ReadSecretFileRejectsWorldAccessibleFile) {
  ASSERT_OK(ReplaceFile(path_, "secret"));
  EXPECT_EQ(ReadSecretFile(path_).value(), "secret");
  for (const fs::perms permission : {fs::perms::others_read, fs::perms::others_write}) {
    fs::permissions(path_, fs::perms::owner_read | permission);
    EXPECT_THAT(ReadSecretFile(path_), HasError(StatusCode::kPermissionDenied, "chmod o-rw"));
  }
}

TEST_F(FilesTest, CreateDirectoryCreatesPrivateParentsAndIsIdempotent) {
  ASSERT_OK(CreateDirectory(directory_ / "a/b"));
  EXPECT_OK(CreateDirectory(directory_ / "a/b"));
  EXPECT_EQ(fs::status(directory_ / "a").permissions() & fs::perms::all, fs::perms::owner_all);
  EXPECT_TRUE(fs::is_directory(directory_ / "a/b"));
}

TEST_F(FilesTest, RemoveRecursivelyRemovesTreeAndIsIdempotent) {
  ASSERT_OK(CreateDirectory(directory_ / "a/b"));
  ASSERT_OK(RemoveRecursively(directory_ / "a"));
  EXPECT_TRUE(fs::is_empty(directory_.path()));
  EXPECT_OK(RemoveRecursively(directory_ / "a"));
}

}  // namespace
}  // namespace whorl::file
