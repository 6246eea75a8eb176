#include "services/api/access_controller.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>

#include "services/common/base/errors.h"

namespace whorl::api {
namespace {

constexpr char kCertificateCause[] = "certificate", kPolicyCause[] = "policy",
               kRateCause[] = "rate";

absl::Status RequireAnyRole(auth::RoleSet granted_roles, auth::RoleSet accepted_roles,
                            std::string_view action, std::string_view scope_description) {
  if ((granted_roles & accepted_roles) != 0) return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat(
      action, " needs the role ", auth::FormatRoles(accepted_roles, " or "), scope_description));
}

}  // namespace

absl::Status AuthorizeRequest(const auth::Permissions& permissions, const Method& method,
                              const Message& request, const GalleryFpirLookup& get_gallery_fpir) {
  if (method.batch_item_method != nullptr) {
    for (const Message* item : method.get_batch_items(request)) {
      ABSL_RETURN_IF_ERROR(
          AuthorizeRequest(permissions, *method.batch_item_method, *item, get_gallery_fpir));
    }
  }
  if (method.scope == AuthorizationScope::kAllGalleries) {
    return RequireAnyRole(permissions.GetRolesOnGallery(auth::kAllGalleries), method.roles,
                          method.name(),
                          method.roles == auth::kNodeRole ? "" : " on every gallery (\"*\")");
  }
  if (method.scope == AuthorizationScope::kAnyGallery) {
    return RequireAnyRole(permissions.GetRolesOnAnyGallery(), method.roles, method.name(),
                          " on some gallery");
  }
  for (const std::string& gallery : method.GetGalleries(request)) {
    const auth::RoleSet granted_roles = permissions.GetRolesOnGallery(gallery);
    const std::string scope_description = absl::StrCat(" on gallery ", base::Quote(gallery));
    ABSL_RETURN_IF_ERROR(
        RequireAnyRole(granted_roles, method.roles, method.name(), scope_description));
    if (!method.get_restricted_use) continue;
    if (const std::optional<RestrictedUse> use =
            method.get_restricted_use(request, [&] { return get_gallery_fpir(gallery); })) {
      ABSL_RETURN_IF_ERROR(
          RequireAnyRole(granted_roles, use->roles, use->description, scope_description));
    }
  }
  return absl::OkStatus();
}

AccessController::AccessController(auth::PolicyStore* policy_store,
                                   GalleryFpirLookup get_gallery_fpir,
                                   telemetry::MetricRegistry& metrics)
    : policy_store_(policy_store),
      get_gallery_fpir_(std::move(get_gallery_fpir)),
      rejections_(
          metrics.AddCounterFamily("access_refusals_total", "Calls rejected by access control.")) {
  for (const char* cause : {kCertificateCause, kPolicyCause, kRateCause}) {
    rejections_.Add({{"cause", cause}});
  }
}

absl::Status AccessController::CheckAccess(const IncomingCall& call, const Method& method,
                                           const Message& request, Principal& principal) {
  if (policy_store_ == nullptr) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(Authenticate(call, principal));
  // The rate limit precedes authorization, so that it also bounds a client's audited denials.
  ABSL_RETURN_IF_ERROR(
      CountRejection(rate_limiter_.TryAcquire(principal.identity,
                                              principal.permissions->calls_per_second, absl::Now()),
                     kRateCause));
  const bool has_grants = !principal.permissions->roles_by_gallery.empty();
  ABSL_RETURN_IF_ERROR(Authorize(principal, method, request)).SetPrepend()
      << base::Quote(principal.identity) << " is denied"
      << (has_grants ? "" : " (revoked, or not in the policy)") << ": ";
  return absl::OkStatus();
}

absl::Status AccessController::Reauthorize(const IncomingCall& call, const Method& method,
                                           const Message& request) {
  if (policy_store_ == nullptr) return absl::OkStatus();
  Principal principal;
  ABSL_RETURN_IF_ERROR(Authenticate(call, principal));
  return Authorize(principal, method, request);
}

absl::Status AccessController::Authenticate(const IncomingCall& call, Principal& principal) {
  if (policy_store_ == nullptr) return absl::OkStatus();
  const absl::StatusOr<std::string> identity =
      call.authenticate ? call.authenticate()
                        : absl::UnauthenticatedError("the call has no credentials");
  if (identity.ok()) principal = {*identity, policy_store_->GetPermissions(*identity)};
  return CountRejection(identity.status(), kCertificateCause);
}

absl::Status AccessController::Authorize(const Principal& principal, const Method& method,
                                         const Message& request) {
  return CountRejection(
      AuthorizeRequest(*principal.permissions, method, request, get_gallery_fpir_), kPolicyCause);
}

absl::Status AccessController::CountRejection(absl::Status status, const char* cause) {
  if (!status.ok()) rejections_.Add({{"cause", cause}}).Increment();
  return status;
}

}  // namespace whorl::api
