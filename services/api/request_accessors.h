#pragma once

#include <string>
#include <vector>

#include "whorl/operations/v1/operations.pb.h"

// Descriptor functions for the fields that many request types share.
namespace whorl::api {

// For `get_galleries` of a request with a string field `gallery`.
template <typename Request>
std::vector<std::string> GetGalleryField(const Request& request) {
  return {std::string(request.gallery())};
}

// For `audit_request` of a request with a field `subject_id`.
template <typename Request>
void AuditSubjectId(const Request& request, operations::v1::AuditRecord& record) {
  record.set_subject_id(request.subject_id());
}

}  // namespace whorl::api
