#include "services/common/telemetry/logger.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace whorl::telemetry {
namespace {

std::string CaptureLogLine(bool json, std::string_view message) {
  operations::v1::LogRecord record;
  record.set_level("INFO");
  record.set_message(message);
  record.set_request_id("id");
  testing::internal::CaptureStderr();
  Logger(json).Write(record);
  return testing::internal::GetCapturedStderr();
}

TEST(LoggerTest, JsonLineHasTimeAndProtoFieldNames) {
  EXPECT_THAT(
      CaptureLogLine(/*json=*/true, "a\nb"),
      testing::AllOf(
          testing::StartsWith("{\"time\":\""),
          testing::EndsWith("\"level\":\"INFO\",\"message\":\"a\\nb\",\"request_id\":\"id\"}\n")));
}

TEST(LoggerTest, TextLineEscapesControlCharactersButNotQuotes) {
  EXPECT_THAT(CaptureLogLine(/*json=*/false, "\"a\"\nb"), testing::EndsWith(" INFO \"a\"\\nb\n"));
}

TEST(LogRateLimiterTest, LimitResetsEachSecond) {
  LogRateLimiter limiter;
  const absl::Time now = absl::FromUnixSeconds(100);
  for (int i = 0; i < LogRateLimiter::kMaxLinesPerSecond; ++i) EXPECT_TRUE(limiter.TryAcquire(now));
  EXPECT_FALSE(limiter.TryAcquire(now + absl::Milliseconds(999)));
  EXPECT_TRUE(limiter.TryAcquire(now + absl::Seconds(1)));
}

}  // namespace
}  // namespace whorl::telemetry
