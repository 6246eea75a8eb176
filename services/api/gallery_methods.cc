// The descriptors of whorl.v1.GalleryService.

#include "services/admin/gallery_handler.h"
#include "services/api/audit_record.h"
#include "services/api/methods.h"

namespace whorl::api {
namespace {

using admin::GalleryHandler;

template <typename Request>
std::vector<std::string> GetNameField(const Request& request) {
  return {request.name()};
}

template <typename Request>
std::vector<std::string> GetNestedGalleryName(const Request& request) {
  return {request.gallery().name()};
}

void AuditDeleteGalleryRequest(const v1::DeleteGalleryRequest& request, AuditRecord& record) {
  if (request.force()) record.add_overrides("force");
}

}  // namespace

void AddGalleryMethods(const Handlers& handlers, MethodTable& table) {
  table.Add<v1::CreateGalleryRequest, v1::CreateGalleryResponse>({
      .handler = std::bind_front(&GalleryHandler::CreateGallery, handlers.galleries),
      .roles = kAdminRoles,
      .scope = AuthorizationScope::kNamedGalleries,
      .get_galleries = GetNestedGalleryName<v1::CreateGalleryRequest>,
  });
  table.Add<v1::GetGalleryRequest, v1::GetGalleryResponse>({
      .handler = std::bind_front(&GalleryHandler::GetGallery, handlers.galleries),
      .roles = kClientRoles,
      .scope = AuthorizationScope::kNamedGalleries,
      .get_galleries = GetNameField<v1::GetGalleryRequest>,
  });
  table.Add<v1::ListGalleriesRequest, v1::ListGalleriesResponse>({
      .handler = std::bind_front(&GalleryHandler::ListGalleries, handlers.galleries),
      .roles = kClientRoles,
  });
  table.Add<v1::UpdateGalleryRequest, v1::UpdateGalleryResponse>({
      .handler = std::bind_front(&GalleryHandler::UpdateGallery, handlers.galleries),
      .roles = kAdminRoles,
      .scope = AuthorizationScope::kNamedGalleries,
      .get_galleries = GetNestedGalleryName<v1::UpdateGalleryRequest>,
  });
  table.Add<v1::DeleteGalleryRequest, v1::DeleteGalleryResponse>({
      .handler = std::bind_front(&GalleryHandler::DeleteGallery, handlers.galleries),
      .roles = kAdminRoles,
      .scope = AuthorizationScope::kNamedGalleries,
      .get_galleries = GetNameField<v1::DeleteGalleryRequest>,
      .audit_request = AuditDeleteGalleryRequest,
  });
}

}  // namespace whorl::api
