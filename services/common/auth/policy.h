#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "whorl/operations/v1/operations.pb.h"

namespace whorl::auth {

// A bit set of roles.
using RoleSet = uint8_t;
inline constexpr RoleSet kSearchRole = 1, kReviewRole = 2, kEnrollRole = 4, kAdminRole = 8,
                         kNodeRole = 16;

// Returns the policy file's names of `roles`, joined by `separator`.
std::string FormatRoles(RoleSet roles, std::string_view separator);

// The wildcard gallery name in a grant. Cluster-wide methods require a grant on it.
inline constexpr std::string_view kAllGalleries = "*";

// The roles and the rate limit that a policy grants to one identity.
struct Permissions {
  // The role "node" is stored under kAllGalleries.
  absl::flat_hash_map<std::string, RoleSet> roles_by_gallery;
  double calls_per_second = 0;

  // Returns the roles granted on `gallery`, by name or by wildcard.
  RoleSet GetRolesOnGallery(std::string_view gallery) const;
  // Returns the roles granted on at least one gallery.
  RoleSet GetRolesOnAnyGallery() const;
};

// A parsed policy file; see docs/security.md.
class Policy {
 public:
  // Returns INVALID_ARGUMENT, with the line number or the grant number, if `text` is invalid.
  static absl::StatusOr<Policy> Parse(std::string_view text);

  // The result has no roles if `identity` is revoked or matches no grant.
  Permissions GetPermissions(std::string_view identity) const;

 private:
  operations::v1::Policy proto_;
};

}  // namespace whorl::auth
