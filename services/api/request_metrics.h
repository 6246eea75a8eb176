#pragma once

#include <absl/status/status.h>
#include <absl/time/time.h>

#include <string>

#include "services/common/telemetry/metrics.h"
#include "whorl/v1/enrollment.pb.h"
#include "whorl/v1/resources.pb.h"

namespace whorl::api {

// The metrics of calls and of their responses; see docs/monitoring.md. Thread-safe.
class RequestMetrics {
 public:
  using FingerReports = google::protobuf::RepeatedPtrField<v1::FingerReport>;

  // `metrics` must outlive this object.
  explicit RequestMetrics(telemetry::MetricRegistry& metrics);

  // The pipeline calls these once for each call.
  void RecordCallStart(const std::string& method);
  void RecordCallEnd(const std::string& method, const absl::Status& status, absl::Duration elapsed);

  // Counts a match decision of `method`, and the fingers of its probe.
  void RecordDecision(const std::string& method, bool matched, const FingerReports& reports);
  // Counts an enrollment by outcome, and its fingers.
  void RecordEnrollment(const v1::EnrollResponse& response);

 private:
  // `use` is the value of the label of that name.
  void RecordFingers(const std::string& use, const FingerReports& reports);

  telemetry::CounterFamily& calls_;
  telemetry::CounterFamily& decisions_;
  telemetry::CounterFamily& enrollments_;
  telemetry::CounterFamily& fingers_;
  telemetry::CounterFamily& defects_;
  telemetry::HistogramFamily& durations_;
  telemetry::HistogramFamily& qualities_;
  telemetry::HistogramFamily& sharpness_;
  telemetry::GaugeFamily& calls_in_progress_;
};

}  // namespace whorl::api
