#pragma once

#include <memory>
#include <vector>

#include "services/api/method.h"
#include "services/api/method_descriptor.h"

namespace whorl::api {

// The methods that a node serves. Const methods are thread-safe.
class MethodTable {
 public:
  // Adds the rpc whose request type is `Request`; it must be declared in the same .proto file.
  // Terminates the process if `descriptor` is inconsistent or contradicts the rpc, if the rpc was
  // already added, or if the method of its batch items was not.
  template <typename Request, typename Response>
  void Add(const MethodDescriptor<Request, Response>& descriptor) {
    AddMethod(EraseDescriptorTypes(descriptor), descriptor.batch_item_type);
  }

  // Returns the method whose request type is `request_type`, or null.
  std::shared_ptr<const Method> FindMethod(const google::protobuf::Descriptor* request_type) const;

  // In the order of addition.
  const std::vector<std::shared_ptr<const Method>>& methods() const { return methods_; }

 private:
  void AddMethod(Method method, const google::protobuf::Descriptor* batch_item_type);

  std::vector<std::shared_ptr<const Method>> methods_;
};

}  // namespace whorl::api
