#pragma once

#include <grpcpp/grpcpp.h>

#include <memory>
#include <string>
#include <vector>

#include "services/adapters/grpc/idle_call_monitor.h"
#include "services/api/pipeline.h"
#include "services/common/rpc/tls_context.h"

namespace whorl::grpc_adapter {

struct NamedService {
  std::string name;  // The full name, such as "whorl.v1.SearchService", as in health checks.
  std::unique_ptr<grpc::Service> service;
};

// Returns synchronous gRPC services that forward every method in the table of `pipeline` to it.
// `tls` authenticates the callers, and is null for a plaintext server. All arguments must
// outlive the result.
std::vector<NamedService> MakeServices(api::Pipeline& pipeline, rpc::TlsContext* tls,
                                       IdleCallMonitor& idle_monitor);

}  // namespace whorl::grpc_adapter
