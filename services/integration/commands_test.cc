// Tests the output and exit statuses of client commands against a standalone server.

#include <absl/log/check.h>
#include <absl/strings/str_split.h>

#include <csignal>

#include "services/integration/standalone_server_fixture.h"

namespace whorl::integration {
namespace {

using storage_testing::ReadFile;
using storage_testing::TemporaryDirectory;
using storage_testing::WriteFile;
using test_support::RunWhorl;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

// Images that are rendered once per process: two subjects to enroll, and a second impression of
// those two and of a third subject.
struct SyntheticImages {
  SyntheticImages() {
    CHECK_EQ(RunWhorl({"synth", "--subjects=2", "--out", reference_directory}).exit_status, 0);
    CHECK_EQ(RunWhorl({"synth", "--subjects=3", "--impression=2", "--out", directory / "probes"})
                 .exit_status,
             0);
  }

  const TemporaryDirectory directory;
  const std::string reference_directory = directory / "references";
  const std::string mated_probe = directory / "probes/synth-1-0000001.png";
  const std::string non_mated_probe = directory / "probes/synth-1-0000003.png";
};

const SyntheticImages& GetSyntheticImages() {
  static const SyntheticImages kImages;
  return kImages;
}

// The server holds the subjects synth-1-0000001 and synth-1-0000002.
class ClientCommandTest : public StandaloneServerTest {
 protected:
  void SetUp() override {
    StandaloneServerTest::SetUp();
    ASSERT_THAT(CaptureOutput(0, {"import", images_.reference_directory}), HasSubstr("2 enrolled"));
  }

  const SyntheticImages& images_ = GetSyntheticImages();
};

TEST_F(ClientCommandTest, ImportIsIdempotent) {
  EXPECT_THAT(CaptureOutput(0, {"import", images_.reference_directory}),
              HasSubstr("2 already there"));
  EXPECT_EQ(CaptureOutput(0, {"subjects"}), "synth-1-0000001\nsynth-1-0000002\n");
}

TEST_F(ClientCommandTest, IdentifyExitStatusDistinguishesMatchNonMatchAndError) {
  EXPECT_THAT(CaptureOutput(0, {"identify", "--json", images_.mated_probe}),
              HasSubstr(R"("subjectId":"synth-1-0000001")"));
  EXPECT_THAT(CaptureOutput(1, {"identify", "--json", images_.non_mated_probe}),
              HasSubstr(R"("candidates":[])"));
  EXPECT_EQ(CaptureOutput(2, {"identify", "--gallery=missing", images_.mated_probe}), "");
}

TEST_F(ClientCommandTest, IdentifyEachContinuesAfterUnreadableFile) {
  const std::vector<std::string> lines =
      absl::StrSplit(CaptureOutput(2, {"identify", "--each", "--json", images_.mated_probe,
                                       server_.log_path, images_.non_mated_probe}),
                     '\n');
  EXPECT_THAT(lines,
              ElementsAre(HasSubstr(R"("matched":true)"), testing::StartsWith(R"({"error":)"),
                          HasSubstr(R"("candidates":[])"), ""));
}

TEST_F(ClientCommandTest, IdentifyAmongReportsUnknownSubjects) {
  EXPECT_THAT(
      RunClient(1, {"identify", "--among=synth-1-0000002", "--among=unknown", images_.mated_probe})
          .standard_error,
      HasSubstr("only 1 of the 2"));
}

TEST_F(ClientCommandTest, VerifyExitStatusDistinguishesMatchNonMatchAndError) {
  EXPECT_THAT(CaptureOutput(
                  0, {"verify", "--subject=synth-1-0000001", "right-index=" + images_.mated_probe}),
              AllOf(HasSubstr("match"), testing::Not(HasSubstr("no match"))));
  EXPECT_THAT(CaptureOutput(1, {"verify", "--subject=synth-1-0000002", images_.mated_probe}),
              HasSubstr("no match"));
  EXPECT_THAT(CaptureError({"verify", "--subject=unknown", images_.mated_probe}),
              HasSubstr("unknown"));
}

TEST_F(ClientCommandTest, EnrollRejectsExistingSubjectId) {
  EXPECT_THAT(CaptureError({"enroll", "--subject=synth-1-0000001", images_.mated_probe}),
              HasSubstr("synth-1-0000001"));
}

TEST_F(ClientCommandTest, DuplicateIsEnrolledOnlyAfterReview) {
  EXPECT_THAT(CaptureOutput(1, {"enroll", "--subject=duplicate", "--dedup", images_.mated_probe}),
              HasSubstr("synth-1-0000001"));
  RunClient(0,
            {"enroll", "--subject=duplicate", "--reviewed=synth-1-0000001", images_.mated_probe});
  EXPECT_THAT(CaptureOutput(0, {"duplicates"}), HasSubstr("duplicate\tsynth-1-0000001\t"));
}

TEST_F(ClientCommandTest, ExportCanBeImportedIntoAnotherGallery) {
  RunClient(0, {"enroll", "--subject=synth-1-0000001", "--add", "--encounter=2nd",
                "--attribute=town=Ely", images_.mated_probe});
  RunClient(0, {"export", directory_ / "export"});
  RunClient(0, {"galleries", "create", "target"});
  EXPECT_THAT(CaptureOutput(0, {"galleries"}), HasSubstr("target"));
  EXPECT_THAT(CaptureOutput(0, {"import", "--gallery=target", directory_ / "export"}),
              HasSubstr("3 enrolled"));
  EXPECT_THAT(CaptureOutput(0, {"subjects", "--gallery=target", "--subject=synth-1-0000001"}),
              AllOf(HasSubstr("2nd"), HasSubstr("town=Ely")));
  EXPECT_THAT(CaptureOutput(0, {"identify", "--gallery=target", images_.mated_probe}),
              HasSubstr("synth-1-0000001"));
}

TEST_F(ClientCommandTest, ImportOfNonMatchingEncounterRequiresAllowMismatch) {
  RunClient(0, {"enroll", "--subject=synth-1-0000002", "--add", "--allow-mismatch",
                images_.non_mated_probe});
  RunClient(0, {"export", directory_ / "export"});
  RunClient(0, {"galleries", "create", "target"});
  EXPECT_THAT(CaptureOutput(2, {"import", "--gallery=target", directory_ / "export"}),
              HasSubstr("2 enrolled"));
  EXPECT_THAT(
      CaptureOutput(0, {"import", "--gallery=target", "--allow-mismatch", directory_ / "export"}),
      HasSubstr("1 enrolled"));
}

TEST_F(StandaloneServerTest, ExportHandlesSubjectNamedLikeItsIndexFile) {
  RunClient(0, {"enroll", "--subject=subjects.jsonl", GetSyntheticImages().mated_probe});
  RunClient(0, {"export", directory_ / "export"});
  RunClient(0, {"erase", "--subject=subjects.jsonl"});
  RunClient(0, {"import", directory_ / "export"});
  EXPECT_EQ(CaptureOutput(0, {"subjects"}), "subjects.jsonl\n");
}

TEST_F(StandaloneServerTest, JsonErrorEscapesInvalidUtf8AndControlCharacters) {
  EXPECT_THAT(CaptureOutput(2, {"identify", "--each", "--json", "caf\xE9\xC2\x9B"}),
              HasSubstr(R"(caf\\xe9\\u009b: No such file)"));
}

TEST_F(StandaloneServerTest, RepeatedEraseFailsUnlessWaitingForPurge) {
  ASSERT_OK(EnrollPerson("a", 1));
  EXPECT_THAT(CaptureOutput(0, {"erase", "--subject=a", "--wait"}),
              HasSubstr("purged from every disk"));
  EXPECT_THAT(CaptureError({"erase", "--subject=a"}), HasSubstr("erased earlier"));
  EXPECT_EQ(CaptureOutput(0, {"erase", "--subject=a", "--wait"}), "purged from every disk\n");
}

TEST_F(StandaloneServerTest, EraseOfUnknownSubjectFailsEvenWhenWaiting) {
  EXPECT_THAT(CaptureError({"erase", "--subject=unknown", "--wait"}), HasSubstr("unknown"));
}

TEST_F(StandaloneServerTest, EraseListWithInvalidLineErasesNothing) {
  RunClient(0, {"synth", "--subjects=100"});
  const std::string all_ids = CaptureOutput(0, {"subjects"});
  WriteFile(directory_ / "list", all_ids + "a\tb\n");
  EXPECT_THAT(CaptureError({"erase", "--list", directory_ / "list"}), HasSubstr("list:101: "));
  EXPECT_EQ(CaptureOutput(0, {"subjects"}), all_ids);
}

TEST_F(StandaloneServerTest, EraseListCountsErasedPreviouslyErasedAndUnknownSubjects) {
  RunClient(0, {"synth", "--subjects=100"});
  const std::string all_ids = CaptureOutput(0, {"subjects"}), list_path = directory_ / "list";
  WriteFile(list_path, "\xEF\xBB\xBFsynth-1-0000001\r\n\r\nunknown");
  EXPECT_EQ(CaptureOutput(2, {"erase", "--list", list_path}), "1 erased, 0 earlier, 1 unknown\n");
  WriteFile(list_path, all_ids);
  EXPECT_EQ(CaptureOutput(0, {"erase", "--list", list_path, "--wait"}),
            "99 erased, 1 earlier, 0 unknown, 0 unpurged\n");
  EXPECT_EQ(CaptureOutput(0, {"subjects"}), "");
}

TEST_F(StandaloneServerTest, EraseListRejectsDirectory) {
  EXPECT_THAT(CaptureError({"erase", "--list", server_.data_directory}),
              HasSubstr(server_.data_directory));
}

TEST_F(StandaloneServerTest, ClusterStatusListsServerAsWorker) {
  EXPECT_THAT(CaptureOutput(0, {"cluster", "status"}), HasSubstr(client_.address()));
}

TEST_F(StandaloneServerTest, SigtermStopsServerWithStatusZero) {
  server_.SendSignal(SIGTERM);
  EXPECT_EQ(server_.WaitForExit(), 0);
  EXPECT_THAT(CaptureError({"identify", GetSyntheticImages().mated_probe}),
              HasSubstr("cannot reach a server"));
}

TEST(LocalCommandTest, InspectDoesNotOverwriteItsInput) {
  const TemporaryDirectory directory;
  const std::string image_path = directory / "image.png";
  const std::string image_bytes = ReadFile(GetSyntheticImages().mated_probe);
  WriteFile(image_path, image_bytes);
  EXPECT_THAT(RunWhorl({"inspect", image_path, "--picture", image_path}).standard_error,
              HasSubstr("overwritten"));
  EXPECT_EQ(ReadFile(image_path), image_bytes);
}

TEST(LocalCommandTest, AnyLineEndingTerminatesCommentInConfigFile) {
  const TemporaryDirectory directory;
  WriteFile(directory / "options", "# Ten pores\rcount = 10\r\ncells = 200\r");
  EXPECT_EQ(RunWhorl({"model", "pores", "--config", directory / "options"}).standard_output,
            RunWhorl({"model", "pores", "--count=10", "--cells=200"}).standard_output);
}

TEST(LocalCommandTest, DemoIdentifiesOnlyMatedProbe) {
  const test_support::CommandResult result = RunWhorl({"demo", "--subjects=2"});
  EXPECT_EQ(result.exit_status, 0) << result.standard_error;
  EXPECT_THAT(result.standard_output, AllOf(HasSubstr("identified as"), HasSubstr("no match")));
}

}  // namespace
}  // namespace whorl::integration
