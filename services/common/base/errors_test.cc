#include "services/common/base/errors.h"

#include <absl/status/status_macros.h>
#include <gtest/gtest.h>

namespace whorl::base {
namespace {

absl::Status MakeSampleError(int sample_index) {
  return WithSampleIndex(MakeError(v1::ERROR_REASON_UNREADABLE_SAMPLE, "truncated"), sample_index);
}

TEST(ErrorsTest, ReasonDeterminesStatusCode) {
  const absl::Status status = MakeError(v1::ERROR_REASON_GALLERY_NOT_FOUND, "gallery ", 7);
  EXPECT_TRUE(absl::IsNotFound(status));
  EXPECT_EQ(status.message(), "gallery 7");
  EXPECT_EQ(GetErrorReasonName(status), "GALLERY_NOT_FOUND");
}

TEST(ErrorsTest, ReasonNameFallsBackToStatusCode) {
  EXPECT_EQ(GetErrorReasonName(absl::DataLossError("")), "DATA_LOSS");
  EXPECT_EQ(GetErrorReasonName(absl::OkStatus()), "OK");
}

TEST(ErrorsTest, WithMessagePreservesReasonAndSampleIndex) {
  const absl::Status status = WithMessage(MakeSampleError(3), "replaced");
  EXPECT_EQ(status.message(), "replaced");
  EXPECT_EQ(GetErrorReason(status), v1::ERROR_REASON_UNREADABLE_SAMPLE);
  EXPECT_EQ(GetSampleIndex(status), 3);
}

TEST(ErrorsTest, StatusBuilderPreservesSampleIndex) {
  const auto add_prefix = []() -> absl::Status {
    ABSL_RETURN_IF_ERROR(MakeSampleError(2)).SetPrepend() << "probe: ";
    return absl::OkStatus();
  };
  EXPECT_EQ(add_prefix().message(), "probe: truncated");
  EXPECT_EQ(GetSampleIndex(add_prefix()), 2);
}

TEST(ErrorsTest, ErrorProtoDistinguishesSampleIndexZeroFromAbsent) {
  EXPECT_EQ(FromErrorProto(ToErrorProto(MakeSampleError(0))), MakeSampleError(0));
  EXPECT_EQ(GetSampleIndex(FromErrorProto(ToErrorProto(InvalidFieldError("x")))), std::nullopt);
}

TEST(ErrorsTest, OkStatusHasNoSampleIndex) {
  EXPECT_EQ(GetSampleIndex(WithSampleIndex(absl::OkStatus(), 1)), std::nullopt);
  EXPECT_TRUE(FromErrorProto({}).ok());
}

TEST(ErrorsTest, TruncationDoesNotSplitMultibyteCharacter) {
  EXPECT_EQ(TruncateUtf8("a\xC3\xA9", 2), "a...");
  EXPECT_EQ(TruncateUtf8("a\xC3\xA9", 3), "a\xC3\xA9");
}

TEST(ErrorsTest, QuoteEscapesControlCharactersAndQuotes) {
  EXPECT_EQ(Quote("a\n\""), "\"a\\n\\\"\"");
}

}  // namespace
}  // namespace whorl::base
