#pragma once

#include <prometheus/collectable.h>

#include <atomic>
#include <memory>

#include "services/cluster/metadata/cluster_view.h"
#include "services/worker/worker.h"

namespace whorl::server {

// Returns a collector of the metrics that are computed at scrape time. `worker` may be null. All
// arguments must outlive the collector.
std::shared_ptr<prometheus::Collectable> MakeNodeMetricsCollector(const std::atomic<bool>& ready,
                                                                  const metadata::ClusterView& view,
                                                                  const worker::Worker* worker);

}  // namespace whorl::server
