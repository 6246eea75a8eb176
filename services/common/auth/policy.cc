#include "services/common/auth/policy.h"

#include <absl/status/status_macros.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <array>
#include <limits>

#include "services/common/base/errors.h"
#include "services/common/base/fields.h"

namespace whorl::auth {
namespace {

using Grant = operations::v1::Policy::Grant;
using IdentityPatterns = google::protobuf::RepeatedPtrField<std::string>;

// The policy file's role names, indexed by bit position in RoleSet.
constexpr auto kRoleNames =
    std::to_array<std::string_view>({"search", "review", "enrol", "admin", "node"});
// Far above the request rate of an interactive user.
constexpr double kDefaultCallsPerSecond = 100;

class FirstErrorCollector : public google::protobuf::io::ErrorCollector {
 public:
  void RecordError(int line, int, std::string_view message) override {
    status.Update(absl::InvalidArgumentError(absl::StrCat("line ", line + 1, ": ", message)));
  }
  absl::Status status;
};

// Returns 0 if `name` is not a role.
RoleSet ParseRole(std::string_view name) {
  const auto entry = std::ranges::find(kRoleNames, name);
  return entry == kRoleNames.end() ? 0 : 1 << (entry - kRoleNames.begin());
}

RoleSet GetGrantRoles(const Grant& grant) {
  RoleSet roles = 0;
  for (const std::string& name : grant.roles()) roles |= ParseRole(name);
  return roles;
}

bool MatchesAnyPattern(const IdentityPatterns& patterns, std::string_view identity) {
  return std::ranges::any_of(patterns, [&](std::string_view pattern) {
    return absl::ConsumeSuffix(&pattern, "*") ? identity.starts_with(pattern) : identity == pattern;
  });
}

absl::Status ValidatePatterns(const IdentityPatterns& patterns) {
  for (const std::string& pattern : patterns) {
    if (pattern.empty() || absl::StripSuffix(pattern, "*").contains('*')) {
      return base::InvalidFieldError("invalid identity pattern ", base::Quote(pattern),
                                     ": it must be non-empty, with \"*\" only at the end");
    }
  }
  return absl::OkStatus();
}

absl::Status ValidateGrant(const Grant& grant) {
  if (grant.identities().empty()) return base::InvalidFieldError("identities is required");
  ABSL_RETURN_IF_ERROR(ValidatePatterns(grant.identities()));
  if (grant.roles().empty()) return base::InvalidFieldError("roles is required");
  for (const std::string& name : grant.roles()) {
    if (ParseRole(name) != 0) continue;
    return base::InvalidFieldError("unknown role ", base::Quote(name), "; valid roles are ",
                                   absl::StrJoin(kRoleNames, ", "));
  }
  if ((GetGrantRoles(grant) & kNodeRole) == 0) {
    if (grant.galleries().empty())
      return base::InvalidFieldError("galleries is required; \"*\" matches every gallery");
  } else if (GetGrantRoles(grant) != kNodeRole || !grant.galleries().empty()) {
    return base::InvalidFieldError(
        "the role node covers all data and cannot be combined with other roles or galleries");
  }
  for (const std::string& name : grant.galleries()) {
    if (name != kAllGalleries) ABSL_RETURN_IF_ERROR(base::CheckGalleryName(name));
  }
  if (grant.has_calls_per_second() && !(grant.calls_per_second() > 0)) {
    return base::InvalidFieldError("calls_per_second is ", grant.calls_per_second(),
                                   "; it must be greater than 0, or inf for no limit");
  }
  return absl::OkStatus();
}

}  // namespace

std::string FormatRoles(RoleSet roles, std::string_view separator) {
  std::vector<std::string_view> names;
  for (const std::string_view name : kRoleNames) {
    if ((roles & ParseRole(name)) != 0) names.push_back(name);
  }
  return absl::StrJoin(names, separator);
}

RoleSet Permissions::GetRolesOnGallery(std::string_view gallery) const {
  RoleSet roles = 0;
  for (const std::string_view name : {gallery, kAllGalleries}) {
    if (const auto entry = roles_by_gallery.find(name); entry != roles_by_gallery.end())
      roles |= entry->second;
  }
  return roles;
}

RoleSet Permissions::GetRolesOnAnyGallery() const {
  RoleSet roles = 0;
  for (const auto& [gallery, gallery_roles] : roles_by_gallery) roles |= gallery_roles;
  return roles;
}

absl::StatusOr<Policy> Policy::Parse(std::string_view text) {
  Policy policy;
  FirstErrorCollector error_collector;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error_collector);
  if (!parser.ParseFromString(absl::StripPrefix(text, "\xEF\xBB\xBF"), &policy.proto_)) {
    error_collector.RecordError(0, 0, "invalid Protobuf text format");
    return error_collector.status;
  }
  // An editor may truncate the file briefly. Applying it then would deny calls between nodes.
  if (policy.proto_.grant().empty()) return base::InvalidFieldError("the policy has no grant");
  for (int grant_number = 1; const Grant& grant : policy.proto_.grant()) {
    ABSL_RETURN_IF_ERROR(ValidateGrant(grant)).SetPrepend() << "grant " << grant_number << ": ";
    ++grant_number;
  }
  ABSL_RETURN_IF_ERROR(ValidatePatterns(policy.proto_.revoked())).SetPrepend() << "revoked: ";
  return policy;
}

Permissions Policy::GetPermissions(std::string_view identity) const {
  Permissions permissions;
  const bool revoked = MatchesAnyPattern(proto_.revoked(), identity);
  for (const Grant& grant : proto_.grant()) {
    if (revoked || !MatchesAnyPattern(grant.identities(), identity)) continue;
    const RoleSet roles = GetGrantRoles(grant);
    for (const std::string& gallery : grant.galleries())
      permissions.roles_by_gallery[gallery] |= roles;
    double rate = kDefaultCallsPerSecond;
    if (roles == kNodeRole) {
      permissions.roles_by_gallery[kAllGalleries] |= roles;
      rate = std::numeric_limits<double>::infinity();
    }
    if (grant.has_calls_per_second()) rate = grant.calls_per_second();
    permissions.calls_per_second = std::max(permissions.calls_per_second, rate);
  }
  if (permissions.roles_by_gallery.empty()) permissions.calls_per_second = kDefaultCallsPerSecond;
  return permissions;
}

}  // namespace whorl::auth
