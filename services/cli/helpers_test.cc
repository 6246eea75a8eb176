#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "services/cli/client.h"
#include "services/cli/export_layout.h"
#include "services/cli/file_argument.h"
#include "services/cli/import_summary.h"
#include "services/cli/local_sample.h"
#include "services/cli/output.h"
#include "services/cli/report_document.h"
#include "services/cli/request_arguments.h"
#include "services/cli/response_output.h"
#include "services/common/base/errors.h"
#include "storage/testing/status_matchers.h"
#include "storage/testing/test_files.h"

namespace whorl::command_line {
namespace {

using absl::StatusCode;
using storage_testing::HasError;
using storage_testing::TemporaryDirectory;
using storage_testing::WriteFile;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::vector<std::string> MakeTwoFileNames() { return {"a.png", "b.png"}; }

TEST(OutputTest, EscapeTextKeepsValidUtf8) { EXPECT_EQ(EscapeText("café"), "café"); }

TEST(OutputTest, EscapeTextEscapesControlCharactersAndInvalidBytes) {
  EXPECT_EQ(EscapeText("\x1b[2J\n\xE9\xC2\x9B"), R"(\x1b[2J\x0a\xe9\u009b)");
}

TEST(OutputTest, FormatCountUsesSingularOnlyForOne) {
  EXPECT_EQ(FormatCount(0, "finger"), "0 fingers");
  EXPECT_EQ(FormatCount(1, "finger"), "1 finger");
}

TEST(OutputTest, FormatTableAlignsColumnsByCodePoints) {
  EXPECT_EQ(FormatTable({{"ID", "SCORE"}, {"café", "1"}, {"x", ""}}), "ID    SCORE\ncafé  1\nx\n");
}

TEST(FileArgumentTest, ParsesPositionPrefix) {
  ASSERT_OK_AND_ASSIGN(const FileArgument file, ParseFileArgument("right-index=a.png"));
  EXPECT_EQ(file.path, "a.png");
  EXPECT_EQ(file.position_code, 2);
}

TEST(FileArgumentTest, ParsesPositionFromFileName) {
  ASSERT_OK_AND_ASSIGN(const FileArgument file, ParseFileArgument("prints/left-index.png"));
  EXPECT_EQ(file.position_code, 7);
}

TEST(FileArgumentTest, EqualsSignAfterSlashIsPartOfPath) {
  ASSERT_OK_AND_ASSIGN(const FileArgument file, ParseFileArgument("prints/a=b.png"));
  EXPECT_EQ(file.path, "prints/a=b.png");
}

TEST(FileArgumentTest, RejectsUnknownPosition) {
  EXPECT_THAT(ParseFileArgument("elbow=a.png"),
              HasError(StatusCode::kInvalidArgument, "\"elbow\" is not a position"));
}

TEST(FileArgumentTest, ReadErrorIncludesPath) {
  const TemporaryDirectory directory;
  EXPECT_THAT(ReadSampleFile(directory / "missing.png"),
              HasError(StatusCode::kNotFound, "missing.png"));
}

TEST(LocalSampleTest, RawSizeOptionProducesRawImageProto) {
  const TemporaryDirectory directory;
  WriteFile(directory / "pixels", "123456");
  ASSERT_OK_AND_ASSIGN(const LocalSample file,
                       LocalSample::Load(directory / "pixels", {.raw_size = "3x2"}));
  const v1::Sample proto = ToSampleProto(file.GetSample());
  EXPECT_EQ(proto.raw_image().width(), 3);
  EXPECT_EQ(proto.raw_image().height(), 2);
  EXPECT_EQ(proto.raw_image().pixels(), "123456");
}

TEST(LocalSampleTest, RejectsMalformedRawSize) {
  const TemporaryDirectory directory;
  WriteFile(directory / "pixels", "123456");
  EXPECT_THAT(LocalSample::Load(directory / "pixels", {.raw_size = "3x0"}),
              HasError(StatusCode::kInvalidArgument, "invalid --size \"3x0\""));
}

TEST(ExportLayoutTest, DirectoryNameCannotTraverseOrCollideWithManifest) {
  EXPECT_EQ(MakeSubjectDirectoryName("a.b-c_d"), "a.b-c_d");
  EXPECT_EQ(MakeSubjectDirectoryName("../x"), "%2E.%2Fx");
  EXPECT_EQ(MakeSubjectDirectoryName(kExportManifestName), "subjects%2Ejsonl");
}

TEST(ExportLayoutTest, LongIdsWithCommonPrefixGetDistinctNames) {
  const std::string prefix(250, 'a');
  EXPECT_LE(MakeSubjectDirectoryName(prefix + "1").size(), 217U);
  EXPECT_NE(MakeSubjectDirectoryName(prefix + "1"), MakeSubjectDirectoryName(prefix + "2"));
}

TEST(RequestArgumentsTest, AttributeValueMayContainEqualsSign) {
  google::protobuf::Map<std::string, std::string> attributes;
  ASSERT_OK(ParseAttributes(std::vector<std::string>{"a=b=c"}, attributes));
  EXPECT_EQ(attributes.at("a"), "b=c");
}

TEST(RequestArgumentsTest, RejectsDuplicateAttribute) {
  google::protobuf::Map<std::string, std::string> attributes;
  EXPECT_THAT(ParseAttributes(std::vector<std::string>{"a=1", "a=2"}, attributes),
              HasError(StatusCode::kInvalidArgument, "duplicate attribute"));
}

TEST(RequestArgumentsTest, RejectsTooManyFiles) {
  EXPECT_OK(ValidateSampleFileCount(32));
  EXPECT_THAT(ValidateSampleFileCount(33),
              HasError(StatusCode::kInvalidArgument, "the maximum is 32"));
}

TEST(ClientTest, ValidateRequestRejectsInvalidUtf8InNestedField) {
  v1::IdentifyRequest request;
  request.mutable_stored_subject()->set_subject_id("caf\xE9");
  EXPECT_THAT(ValidateRequest(request),
              HasError(StatusCode::kInvalidArgument, "subject_id is not valid UTF-8"));
}

TEST(ClientTest, AnnotateStatusAddsAddressToTimeout) {
  EXPECT_THAT(Client().AnnotateStatus({grpc::StatusCode::DEADLINE_EXCEEDED, ""}),
              HasError(StatusCode::kDeadlineExceeded, "127.0.0.1:7420 timed out"));
}

TEST(ResponseOutputTest, SampleIndexSelectsFileName) {
  const absl::Status status =
      base::WithSampleIndex(base::MakeError(v1::ERROR_REASON_UNREADABLE_SAMPLE, "truncated"), 1);
  EXPECT_EQ(AnnotateWithFileNames(status, MakeTwoFileNames()).message(), "b.png: truncated");
}

TEST(ResponseOutputTest, ErrorWithoutSampleIndexGetsLegend) {
  const absl::Status status =
      base::MakeError(v1::ERROR_REASON_NO_USABLE_FINGER, "no usable finger");
  EXPECT_EQ(AnnotateWithFileNames(status, MakeTwoFileNames()).message(),
            "no usable finger (sample 1 is a.png, sample 2 is b.png)");
}

TEST(ResponseOutputTest, UnrelatedErrorIsUnchanged) {
  const absl::Status status = absl::InternalError("sample 1");
  EXPECT_EQ(AnnotateWithFileNames(status, MakeTwoFileNames()), status);
}

TEST(ResponseOutputTest, SkippedFingersScopeOmitsAdviceForUsedFingers) {
  FingerReports reports;
  for (const auto outcome : {v1::FingerReport::OUTCOME_USED, v1::FingerReport::OUTCOME_REPEATED}) {
    v1::FingerReport& report = *reports.Add();
    report.set_sample_index(reports.size() - 1);
    report.set_outcome(outcome);
    report.set_advice("advice");
  }
  EXPECT_THAT(
      FormatFingerWarnings(reports, MakeTwoFileNames(), FingerWarningScope::kSkippedFingers),
      ElementsAre("b.png: skipped: advice", "sample 1 is a.png, sample 2 is b.png"));
}

TEST(ImportSummaryTest, FailureTakesPrecedenceOverDuplicateInExitStatus) {
  ImportSummary summary(/*print_json=*/false);
  v1::EnrollResponse duplicate;
  duplicate.set_outcome(v1::EnrollResponse::OUTCOME_DUPLICATE);
  summary.RecordResult(0, "a", duplicate);
  EXPECT_EQ(summary.PrintSummary(absl::OkStatus()).value(), ExitStatus::kNegativeResult);
  summary.RecordFailure("b", "unreadable");
  EXPECT_EQ(summary.PrintSummary(absl::OkStatus()).value(), ExitStatus::kError);
}

TEST(ImportSummaryTest, UploadErrorAfterProgressSuggestsResuming) {
  ImportSummary summary(/*print_json=*/false);
  summary.RecordResult(0, "a", v1::EnrollResponse());
  EXPECT_THAT(summary.PrintSummary(absl::UnavailableError("disconnected")),
              HasError(StatusCode::kUnavailable, "disconnected; run the command again to resume"));
}

ReportDocument MakeTestDocument(TableCell cell) {
  ReportTable table = MakeKeyValueTable("table", "Title");
  table.AddKeyedRow("row", "Label", {std::move(cell)});
  return {"Document", {table}};
}

TEST(ReportDocumentTest, Log10CellRoundsUpToNextPowerOfTen) {
  EXPECT_EQ(TableCell::FromLog10(-3.00001).text, "1.00e-3");
}

TEST(ReportDocumentTest, JsonUsesKeysAndUnroundedNumbers) {
  EXPECT_EQ(FormatReportAsJson(MakeTestDocument(TableCell::FromNumber(0.03125, 1))),
            R"({"table":{"row":0.03125}})");
}

TEST(ReportDocumentTest, EmptyCellIsNullInJson) {
  EXPECT_EQ(FormatReportAsJson(MakeTestDocument({})), R"({"table":{"row":null}})");
}

TEST(ReportDocumentTest, TextUsesTitlesAndLabels) {
  EXPECT_EQ(FormatReportAsText(MakeTestDocument(TableCell::FromCount(7))), "Title\n  Label  7\n");
}

TEST(ReportDocumentTest, HtmlEscapesCellText) {
  const std::string html = FormatReportAsHtml(MakeTestDocument(TableCell::FromText("<blink>")));
  EXPECT_THAT(html, HasSubstr("&lt;blink&gt;"));
  EXPECT_THAT(html, Not(HasSubstr("<blink>")));
}

}  // namespace

}  // namespace whorl::command_line
