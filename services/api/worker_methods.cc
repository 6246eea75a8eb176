// The descriptors of whorl.internal.v1.WorkerService.

#include "services/api/methods.h"
#include "services/worker/worker.h"

namespace whorl::api {

void AddWorkerMethods(const Handlers& handlers, MethodTable& table) {
  table.Add<pb::ReadRequest, pb::ReadResponse>({
      .handler = std::bind_front(&worker::Worker::Read, handlers.worker),
      .request_class = RequestClass::kInternal,
      .roles = auth::kNodeRole,
  });
  table.Add<pb::WriteRequest, pb::WriteResponse>({
      .handler = std::bind_front(&worker::Worker::Write, handlers.worker),
      .request_class = RequestClass::kInternal,
      .roles = auth::kNodeRole,
  });
  table.Add<pb::ReplicateRequest, pb::ReplicateResponse>({
      .handler = std::bind_front(&worker::Worker::Replicate, handlers.worker),
      .request_class = RequestClass::kInternal,
      .roles = auth::kNodeRole,
  });
  table.Add<pb::InspectRequest, pb::InspectResponse>({
      .handler = std::bind_front(&worker::Worker::Inspect, handlers.worker),
      .request_class = RequestClass::kInternal,
      .roles = auth::kNodeRole,
  });
}

}  // namespace whorl::api
