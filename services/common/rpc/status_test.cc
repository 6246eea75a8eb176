#include "services/common/rpc/status.h"

#include <gtest/gtest.h>

#include "services/common/base/errors.h"

namespace whorl::rpc {
namespace {

TEST(GrpcStatusTest, RoundTripPreservesReasonAndSampleIndex) {
  const absl::Status with_reason = base::MakeError(v1::ERROR_REASON_UNREADABLE_SAMPLE, "truncated");
  for (const absl::Status& status :
       {absl::OkStatus(), absl::InternalError("no reason"), with_reason,
        base::WithSampleIndex(with_reason, 0),
        base::WithSampleIndex(absl::InvalidArgumentError("no reason"), 4)}) {
    EXPECT_EQ(FromGrpcStatus(ToGrpcStatus(status)), status);
  }
}

absl::Status MakeRejection(int finger_count) {
  base::FingerReports reports;
  for (int i = 0; i < finger_count; ++i) {
    v1::FingerReport& report = *reports.Add();
    report.add_defects(v1::FingerReport::DEFECT_TOO_DRY);
    report.set_advice(std::string(200, 'a'));
  }
  return base::WithFingerReports(base::MakeError(v1::ERROR_REASON_INCONCLUSIVE_PROBE, "poor"),
                                 reports);
}

TEST(GrpcStatusTest, RoundTripPreservesFingerReports) {
  const absl::Status status = FromGrpcStatus(ToGrpcStatus(MakeRejection(2)));
  EXPECT_EQ(status, MakeRejection(2));
  EXPECT_EQ(base::GetFingerReports(status).size(), 2);
}

TEST(GrpcStatusTest, ManyReportsFitInTrailersAndKeepTheirDefects) {
  const grpc::Status status = ToGrpcStatus(MakeRejection(64));
  EXPECT_LT(status.error_details().size(), 2000);
  const base::FingerReports reports = base::GetFingerReports(FromGrpcStatus(status));
  ASSERT_EQ(reports.size(), 64);
  EXPECT_EQ(reports[63].defects_size(), 1);
}

TEST(GrpcStatusTest, MalformedDetailsAreIgnored) {
  EXPECT_EQ(FromGrpcStatus({grpc::NOT_FOUND, "missing", "\xFF"}), absl::NotFoundError("missing"));
}

}  // namespace
}  // namespace whorl::rpc
