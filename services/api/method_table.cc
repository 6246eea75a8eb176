#include "services/api/method_table.h"

#include <absl/log/check.h>

namespace whorl::api {
namespace {

// Returns the only rpc of the file of `request_type` that takes that type.
const google::protobuf::MethodDescriptor& GetRpc(const google::protobuf::Descriptor& request_type) {
  const google::protobuf::FileDescriptor& file = *request_type.file();
  std::vector<const google::protobuf::MethodDescriptor*> rpcs;
  for (int service_index = 0; service_index < file.service_count(); ++service_index) {
    const google::protobuf::ServiceDescriptor& service = *file.service(service_index);
    for (int i = 0; i < service.method_count(); ++i) {
      if (service.method(i)->input_type() == &request_type) rpcs.push_back(service.method(i));
    }
  }
  CHECK_EQ(rpcs.size(), 1u) << request_type.full_name()
                            << " must be the request of exactly one rpc";
  return *rpcs.front();
}

}  // namespace

void MethodTable::AddMethod(Method method, const google::protobuf::Descriptor* batch_item_type) {
  const google::protobuf::MethodDescriptor& rpc =
      GetRpc(*method.request_prototype->GetDescriptor());
  method.rpc = &rpc;
  CHECK(FindMethod(rpc.input_type()) == nullptr) << rpc.name() << " has two descriptors";
  CHECK(rpc.output_type() == method.response_prototype->GetDescriptor())
      << "the response type of " << rpc.name() << " must be " << rpc.output_type()->full_name();
  CHECK(rpc.client_streaming() == (method.type == Method::Type::kBidiStream) &&
        rpc.server_streaming() == (method.type != Method::Type::kUnary))
      << "the handler of " << rpc.name() << " does not match the rpc's stream keywords";
  if (method.scope == AuthorizationScope::kNamedGalleries) {
    CHECK(method.get_galleries) << rpc.name() << " has scope kNamedGalleries but no get_galleries";
  } else {
    CHECK(!method.get_galleries && !method.get_restricted_use && !method.redact_response)
        << rpc.name() << " has per-gallery functions, which require scope kNamedGalleries";
  }
  if (batch_item_type != nullptr || method.get_batch_items || method.get_batch_results) {
    method.batch_item_method = FindMethod(batch_item_type);
    CHECK(method.batch_item_method && method.get_batch_items && method.get_batch_results &&
          method.type == Method::Type::kBidiStream)
        << rpc.name()
        << " must be a bidirectional stream, set all three batch fields, and be added "
        << "after the method of its items";
  }
  methods_.push_back(std::make_shared<const Method>(std::move(method)));
}

std::shared_ptr<const Method> MethodTable::FindMethod(
    const google::protobuf::Descriptor* request_type) const {
  for (const std::shared_ptr<const Method>& method : methods_) {
    if (method->rpc->input_type() == request_type) return method;
  }
  return nullptr;
}

}  // namespace whorl::api
