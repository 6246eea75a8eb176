#include "services/api/request_logger.h"

#include <gmock/gmock.h>

namespace whorl::api {
namespace {

std::string CaptureCallLog(const CallSummary& call, bool log_all_calls = false) {
  const telemetry::Logger logger(/*json=*/true);
  testing::internal::CaptureStderr();
  RequestLogger(&logger, log_all_calls).LogCall(call);
  return testing::internal::GetCapturedStderr();
}

TEST(RequestLoggerTest, ServerErrorIsLoggedWithMessage) {
  EXPECT_THAT(CaptureCallLog({.status = absl::InternalError("failed")}),
              testing::HasSubstr(R"("level":"ERROR","message":"failed")"));
}

TEST(RequestLoggerTest, ClientErrorMessageIsNeverLogged) {
  const CallSummary call{.status = absl::NotFoundError("subject-1")};
  EXPECT_EQ(CaptureCallLog(call), "");
  EXPECT_THAT(CaptureCallLog(call, /*log_all_calls=*/true),
              testing::AllOf(testing::HasSubstr("NOT_FOUND"),
                             testing::Not(testing::HasSubstr("subject-1"))));
}

TEST(RequestLoggerTest, SlowCallIsLoggedUnlessLongRunning) {
  EXPECT_THAT(CaptureCallLog({.elapsed = absl::Seconds(3)}), testing::HasSubstr("WARNING"));
  EXPECT_EQ(
      CaptureCallLog({.request_class = RequestClass::kLongRunning, .elapsed = absl::Seconds(3)}),
      "");
}

TEST(RequestLoggerTest, SlowCallNamesItsStagesAndWorkers) {
  base::CallTrace trace({});
  trace.AddSpan(
      {.name = "Read", .peer = "worker:7420", .end_time = absl::Time() + absl::Seconds(3)});
  EXPECT_THAT(
      CaptureCallLog({.elapsed = absl::Seconds(3), .trace = &trace}),
      testing::HasSubstr(R"("stages":[{"name":"Read","worker":"worker:7420","seconds":3}])"));
}

}  // namespace
}  // namespace whorl::api
