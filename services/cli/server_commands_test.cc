#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "services/cli/test_util.h"
#include "services/testing/programs.h"
#include "services/testing/test_client.h"
#include "services/testing/test_cluster.h"
#include "storage/testing/test_files.h"
#include "storage/testing/wait_until.h"

namespace whorl::command_line {
namespace {

using storage_testing::TemporaryDirectory;
using storage_testing::WriteFile;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::StartsWith;

// The tests share one server. Each has its own gallery, in which the subject "alice" is enrolled.
class ServerCommandTest : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    server_directory_ = std::make_unique<TemporaryDirectory>();
    server_ = std::make_unique<test_support::TestServer>();
    server_->log_path = *server_directory_ / "log";
    server_->command = {test_support::kWhorlProgram,
                        "serve",
                        "--data",
                        *server_directory_ / "data",
                        "--listen",
                        server_->port.address(),
                        "--threads=2",
                        "--purge-interval=0.2"};
    server_->Start();
    const test_support::TestClient client(server_->port.address());
    ASSERT_TRUE(storage_testing::WaitUntil([&] { return client.ListSubjectIds().ok(); }))
        << storage_testing::ReadFile(server_->log_path);
  }

  static void TearDownTestSuite() {
    server_.reset();
    server_directory_.reset();
  }

  void SetUp() override {
    RunAndGetOutput(AddServer({"galleries", "create", gallery_, "--filter-attribute=region"}));
    RunAndGetOutput(AddGallery({"enroll", "--subject=alice", "--attribute=region=north", image_}));
  }

  static std::vector<std::string> AddServer(std::vector<std::string> arguments) {
    arguments.push_back("--server=" + server_->port.address());
    return arguments;
  }

  std::vector<std::string> AddGallery(std::vector<std::string> arguments) const {
    arguments.push_back("--gallery=" + gallery_);
    return AddServer(std::move(arguments));
  }

  static inline std::unique_ptr<TemporaryDirectory> server_directory_;
  static inline std::unique_ptr<test_support::TestServer> server_;
  static inline int gallery_count_ = 0;

  const std::string gallery_ = "gallery-" + std::to_string(++gallery_count_);
  const std::string image_ = GetSyntheticImageSet().GetImagePath(1, 1);
  const std::string mated_image_ = GetSyntheticImageSet().GetImagePath(1, 2);
  const std::string non_mated_image_ = GetSyntheticImageSet().GetImagePath(2, 1);
  const TemporaryDirectory directory_;
};

TEST_F(ServerCommandTest, EnrolAliasPrintsFingerCountAndEncounterId) {
  EXPECT_EQ(RunAndGetOutput(
                AddGallery({"enrol", "--subject=bob", "--encounter=first", non_mated_image_})),
            "enrolled bob: 1 finger, encounter first\n");
}

TEST_F(ServerCommandTest, EnrollWithDedupListsMatchingSubject) {
  EXPECT_THAT(RunAndGetOutput(AddGallery({"enroll", "--subject=bob", "--dedup", mated_image_}), 1),
              AllOf(StartsWith("not enrolled: a duplicate of\n"), HasSubstr("\nalice ")));
}

TEST_F(ServerCommandTest, EnrollErrorNamesUnreadableFile) {
  const std::string invalid_file = directory_ / "invalid.png";
  WriteFile(invalid_file, "not an image");
  EXPECT_THAT(
      RunAndGetError(AddGallery({"enroll", "--subject=bob", non_mated_image_, invalid_file})),
      StartsWith("whorl: " + invalid_file + ": "));
}

TEST_F(ServerCommandTest, ImportErrorNamesUnreadableFile) {
  std::filesystem::create_directory(directory_ / "bob");
  std::filesystem::copy_file(non_mated_image_, directory_ / "bob/a.png");
  WriteFile(directory_ / "bob/b.png", "not an image");
  EXPECT_THAT(RunAndGetError(AddGallery({"import", directory_.path()})), HasSubstr("bob/b.png: "));
}

TEST_F(ServerCommandTest, RepeatedImportAppliesChangedAndEmptiedCells) {
  const std::string header = "subject,file,region,note\nbob," + non_mated_image_;
  const auto arguments = AddGallery({"import", "--dedup", directory_ / "list.csv"});
  WriteFile(directory_ / "list.csv", header + ",north,detain\n");
  RunAndGetOutput(arguments);
  WriteFile(directory_ / "list.csv", header + ",south,\n");
  EXPECT_EQ(RunAndGetOutput(arguments),
            "0 enrolled, 0 already there, 0 duplicates, 0 failed, 1 updated\n");
  EXPECT_THAT(RunAndGetOutput(AddGallery({"subjects", "--subject=bob", "--json"})),
              HasSubstr(R"("attributes":{"region":"south"})"));
  RunAndGetOutput(AddGallery({"identify", "--filter=region=south", non_mated_image_}));
  EXPECT_EQ(RunAndGetOutput(arguments), "0 enrolled, 1 already there, 0 duplicates, 0 failed\n");
}

TEST_F(ServerCommandTest, SubjectsUpdateSetsAndRemovesAttributes) {
  const auto arguments = AddGallery({"subjects", "update", "--subject=alice",
                                     "--attribute=status=cleared", "--remove-attribute=region"});
  EXPECT_EQ(RunAndGetOutput(arguments), "updated alice\n");
  EXPECT_THAT(RunAndGetOutput(AddGallery({"subjects", "--subject=alice", "--json"})),
              HasSubstr(R"("attributes":{"status":"cleared"})"));
  EXPECT_EQ(RunAndGetOutput(arguments), "unchanged alice\n");
}

TEST_F(ServerCommandTest, SubjectsUpdateRejectsUnknownSubject) {
  EXPECT_THAT(
      RunAndGetError(AddGallery({"subjects", "update", "--subject=bob", "--attribute=a=1"})),
      HasSubstr("no subject"));
}

TEST_F(ServerCommandTest, IdentifyPrintsCandidateTable) {
  EXPECT_THAT(
      RunAndGetOutput(AddGallery({"identify", mated_image_})),
      ContainsRegex("\nalice +[0-9.]+ +[0-9.]+ +yes +1 of 1 +" + gallery_ + " +region=north\n"));
}

TEST_F(ServerCommandTest, IdentifyFilterExcludesMatchingSubject) {
  EXPECT_THAT(RunAndGetOutput(AddGallery({"identify", "--filter=region=south", mated_image_}), 1),
              StartsWith("no match among "));
}

TEST_F(ServerCommandTest, IdentifyEachPrintsOneLinePerFile) {
  EXPECT_THAT(RunAndGetOutput(AddGallery({"identify", "--each", mated_image_, non_mated_image_})),
              AllOf(StartsWith(mated_image_ + "\talice "),
                    HasSubstr("\n" + non_mated_image_ + "\tno match\n")));
}

TEST_F(ServerCommandTest, VerifyPrintsScoreAndThreshold) {
  EXPECT_THAT(
      RunAndGetOutput(AddGallery({"verify", "--subject=alice", "--fmr=0.001", mated_image_})),
      ContainsRegex("^match: score [0-9.]+, threshold 30.0\n$"));
}

TEST_F(ServerCommandTest, DuplicatesDeletesCheckpointOnCompletion) {
  RunAndGetOutput(AddGallery({"enroll", "--subject=bob", mated_image_}));
  EXPECT_THAT(RunAndGetOutput(AddGallery(
                  {"duplicates", "--page-size=1", "--state", directory_ / "checkpoint"})),
              StartsWith("alice\tbob\t"));
  EXPECT_FALSE(std::filesystem::exists(directory_ / "checkpoint"));
}

TEST_F(ServerCommandTest, EraseEncounterRevertsItsAttributes) {
  RunAndGetOutput(
      AddGallery({"enroll", "--subject=alice", "--add", "--allow-mismatch", "--encounter=misfiled",
                  "--attribute=region=south", "--attribute=name=bob", non_mated_image_}));
  RunAndGetOutput(AddGallery({"erase", "--subject=alice", "--encounter=misfiled"}));
  EXPECT_THAT(RunAndGetOutput(AddGallery({"subjects", "--subject=alice", "--json"})),
              HasSubstr(R"("attributes":{"region":"north"})"));
}

TEST_F(ServerCommandTest, EraseEncounterWithWaitSucceedsOnlyForEncounterThatExisted) {
  RunAndGetOutput(AddGallery({"enroll", "--subject=bob", "--encounter=first", non_mated_image_}));
  RunAndGetOutput(AddGallery({"erase", "--subject=bob", "--encounter=first"}));
  EXPECT_EQ(RunAndGetOutput(AddGallery({"erase", "--subject=bob", "--encounter=first", "--wait"})),
            "purged from every disk\n");
  RunAndGetError(AddGallery({"erase", "--subject=bob", "--encounter=other", "--wait"}));
}

TEST_F(ServerCommandTest, EraseListPrintsCountsAsJson) {
  WriteFile(directory_ / "ids", "alice\n");
  EXPECT_EQ(RunAndGetOutput(AddGallery({"erase", "--json", "--list", directory_ / "ids"})),
            "{\"erased\":1,\"earlier\":0,\"unknown\":0}\n");
}

TEST_F(ServerCommandTest, EraseListIgnoresPaddingAndRepeatedIds) {
  WriteFile(directory_ / "ids", "\uFEFFalice \r \ralice\t\r");
  EXPECT_EQ(RunAndGetOutput(AddGallery({"erase", "--list", directory_ / "ids"})),
            "1 erased, 0 earlier, 0 unknown\n");
}

TEST_F(ServerCommandTest, EraseListWithInvalidLineErasesNothing) {
  WriteFile(directory_ / "ids", "alice\nbob\u0085\n");
  EXPECT_THAT(RunAndGetError(AddGallery({"erase", "--list", directory_ / "ids"})),
              HasSubstr("ids:2: the subject ID contains the control character U+0085"));
  EXPECT_EQ(RunAndGetOutput(AddGallery({"subjects"})), "alice\n");
}

TEST_F(ServerCommandTest, EraseListPrefersStoredIdThatEqualsUntrimmedLine) {
  RunAndGetOutput(AddGallery({"enroll", "--subject", "alice ", non_mated_image_}));
  WriteFile(directory_ / "ids", "alice \n");
  const auto arguments = AddGallery({"erase", "--list", directory_ / "ids"});
  EXPECT_EQ(RunAndGetOutput(arguments), "1 erased, 0 earlier, 0 unknown\n");
  EXPECT_EQ(RunAndGetOutput(arguments), "0 erased, 1 earlier, 0 unknown\n");
  EXPECT_EQ(RunAndGetOutput(AddGallery({"subjects"})), "alice\n");
}

TEST_F(ServerCommandTest, InputFormatAppliesOnlyToFilesWithoutSignature) {
  WriteFile(directory_ / "card", "abcd");
  EXPECT_THAT(RunAndGetError(
                  AddGallery({"identify", "--input-format=iso-compact-card", directory_ / "card"})),
              HasSubstr("compact card template has"));
  RunAndGetOutput(AddGallery({"identify", "--input-format=iso-compact-card", mated_image_}));
}

TEST_F(ServerCommandTest, ExportWritesManifestAndTemplates) {
  EXPECT_EQ(RunAndGetOutput(AddGallery({"export", "--format=ansi", directory_ / "export"})),
            "exported 1 subject\n");
  EXPECT_THAT(storage_testing::ReadFile(directory_ / "export/subjects.jsonl"),
              StartsWith(R"({"folder":"alice",)"));
  EXPECT_THAT(storage_testing::ReadFile(directory_ / "export/alice/1-1.ansi"), StartsWith("FMR"));
}

TEST_F(ServerCommandTest, GalleriesUpdateKeepsUnspecifiedSettings) {
  RunAndGetOutput(AddServer({"galleries", "update", gallery_, "--min-quality=20"}));
  EXPECT_THAT(RunAndGetOutput(AddServer({"galleries"})),
              ContainsRegex(gallery_ + " +1 +1 +no +0.001 +20 +region\n"));
}

TEST_F(ServerCommandTest, GalleriesDeleteRequiresForceIfGalleryHasSubjects) {
  EXPECT_THAT(RunAndGetError(AddServer({"galleries", "delete", gallery_})), HasSubstr("force"));
  EXPECT_EQ(RunAndGetOutput(AddServer({"galleries", "delete", gallery_, "--force"})),
            "deleted gallery " + gallery_ + "\n");
}

TEST_F(ServerCommandTest, BackupJsonHasReleasedKeys) {
  EXPECT_THAT(RunAndGetOutput(AddServer({"backup", "--json", directory_ / "backups"})),
              AllOf(HasSubstr(R"("base":0,)"), HasSubstr(R"("recordCount":)")));
}

TEST_F(ServerCommandTest, ClusterStatusReportsStandaloneServerAsHealthy) {
  EXPECT_THAT(RunAndGetOutput(AddServer({"cluster", "status"})),
              AllOf(HasSubstr(": healthy; "), HasSubstr("\nWORKER ")));
}

}  // namespace

}  // namespace whorl::command_line
