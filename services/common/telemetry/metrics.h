#pragma once

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <memory>
#include <string>

namespace whorl::telemetry {

using CounterFamily = prometheus::Family<prometheus::Counter>;
using GaugeFamily = prometheus::Family<prometheus::Gauge>;
using HistogramFamily = prometheus::Family<prometheus::Histogram>;

// A Prometheus registry that prefixes every metric name with "whorl_". Labels must have low
// cardinality, and no values from a sample or a subject. Thread-safe.
class MetricRegistry {
 public:
  // Each returns the family `name`, creating it if necessary. The registry owns the family.
  CounterFamily& AddCounterFamily(const std::string& name, const std::string& help) {
    return prometheus::BuildCounter().Name("whorl_" + name).Help(help).Register(*registry_);
  }
  GaugeFamily& AddGaugeFamily(const std::string& name, const std::string& help) {
    return prometheus::BuildGauge().Name("whorl_" + name).Help(help).Register(*registry_);
  }
  HistogramFamily& AddHistogramFamily(const std::string& name, const std::string& help) {
    return prometheus::BuildHistogram().Name("whorl_" + name).Help(help).Register(*registry_);
  }

  const std::shared_ptr<prometheus::Registry>& registry() const { return registry_; }

 private:
  const std::shared_ptr<prometheus::Registry> registry_ = std::make_shared<prometheus::Registry>();
};

}  // namespace whorl::telemetry
