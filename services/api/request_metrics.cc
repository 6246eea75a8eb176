#include "services/api/request_metrics.h"

#include <absl/strings/ascii.h>

#include "services/common/base/errors.h"

namespace whorl::api {
namespace {

using Buckets = prometheus::Histogram::BucketBoundaries;
using v1::FingerReport;

constexpr char kProbeUse[] = "probe", kEnrollmentUse[] = "enrollment";

// Converts an enum value name such as "OUTCOME_LOW_QUALITY" to "low_quality".
std::string ToLabelValue(std::string_view enum_name) {
  return absl::AsciiStrToLower(enum_name.substr(enum_name.find('_') + 1));
}

}  // namespace

RequestMetrics::RequestMetrics(telemetry::MetricRegistry& metrics)
    : calls_(metrics.AddCounterFamily("calls_total", "Finished calls.")),
      decisions_(metrics.AddCounterFamily("decisions_total",
                                          "Completed identifications and verifications.")),
      enrollments_(metrics.AddCounterFamily("enrollments_total",
                                            "Completed enrollments, including bulk items.")),
      fingers_(metrics.AddCounterFamily("fingers_total", "Fingers in successful requests.")),
      defects_(metrics.AddCounterFamily("finger_defects_total",
                                        "Capture defects of fingers in successful requests.")),
      durations_(
          metrics.AddHistogramFamily("call_duration_seconds", "Duration of successful calls.")),
      qualities_(
          metrics.AddHistogramFamily("finger_quality", "The quality of fingers, from 0 to 100.")),
      sharpness_(
          metrics.AddHistogramFamily("finger_sharpness", "The Top Sharpening Index of images.")),
      calls_in_progress_(
          metrics.AddGaugeFamily("calls_in_progress", "Calls that are running or queued.")) {
  // Creates each series at 0, because rate() misses the first increment of a new series.
  for (const char* method : {"Identify", "Verify"}) {
    for (const char* result : {"match", "no_match"}) {
      decisions_.Add({{"method", method}, {"result", result}});
    }
  }
  for (const char* outcome : {"enrolled", "duplicate"}) enrollments_.Add({{"outcome", outcome}});
  for (const char* use : {kProbeUse, kEnrollmentUse}) {
    for (int outcome = 1; outcome <= FingerReport::Outcome_MAX; ++outcome) {
      fingers_.Add({{"use", use}, {"outcome", ToLabelValue(FingerReport::Outcome_Name(outcome))}});
    }
    for (int defect = 1; defect <= FingerReport::Defect_MAX; ++defect) {
      defects_.Add({{"use", use}, {"defect", ToLabelValue(FingerReport::Defect_Name(defect))}});
    }
  }
}

void RequestMetrics::RecordCallStart(const std::string& method) {
  calls_in_progress_.Add({{"method", method}}).Increment();
}

void RequestMetrics::RecordCallEnd(const std::string& method, const absl::Status& status,
                                   absl::Duration elapsed) {
  calls_in_progress_.Add({{"method", method}}).Decrement();
  calls_
      .Add({{"method", method},
            {"code", absl::StatusCodeToString(status.code())},
            {"reason", base::GetErrorReasonName(status)}})
      .Increment();
  if (!status.ok()) return;
  durations_
      .Add({{"method", method}},
           Buckets{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30})
      .Observe(absl::ToDoubleSeconds(elapsed));
}

void RequestMetrics::RecordFingers(const std::string& use, const FingerReports& reports) {
  prometheus::Histogram& quality =
      qualities_.Add({{"use", use}}, Buckets{10, 20, 30, 40, 50, 60, 70, 80, 90, 100});
  prometheus::Histogram& sharpness = sharpness_.Add(
      {{"use", use}}, Buckets{0.02, 0.04, 0.06, 0.08, 0.1, 0.12, 0.15, 0.2, 0.25, 0.3});
  for (const FingerReport& report : reports) {
    if (report.has_sharpness()) sharpness.Observe(report.sharpness());
    quality.Observe(report.quality());
    fingers_
        .Add(
            {{"use", use}, {"outcome", ToLabelValue(FingerReport::Outcome_Name(report.outcome()))}})
        .Increment();
    for (const int defect : report.defects()) {
      defects_.Add({{"use", use}, {"defect", ToLabelValue(FingerReport::Defect_Name(defect))}})
          .Increment();
    }
  }
}

void RequestMetrics::RecordDecision(const std::string& method, bool matched,
                                    const FingerReports& reports) {
  decisions_.Add({{"method", method}, {"result", matched ? "match" : "no_match"}}).Increment();
  RecordFingers(kProbeUse, reports);
}

void RequestMetrics::RecordEnrollment(const v1::EnrollResponse& response) {
  enrollments_
      .Add({{"outcome", ToLabelValue(v1::EnrollResponse::Outcome_Name(response.outcome()))}})
      .Increment();
  RecordFingers(kEnrollmentUse, response.fingers());
}

}  // namespace whorl::api
