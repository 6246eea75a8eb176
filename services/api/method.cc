#include "services/api/method.h"

#include "services/cluster/placement/topology.h"

namespace whorl::api {

std::vector<std::string> Method::GetGalleries(const Message& request) const {
  if (scope != AuthorizationScope::kNamedGalleries) return {};
  std::vector<std::string> names = get_galleries(request);
  if (names.empty()) names.emplace_back();
  for (std::string& name : names) {
    if (name.empty()) name = placement::kDefaultGallery;
  }
  return names;
}

}  // namespace whorl::api
