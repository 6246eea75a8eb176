#pragma once

namespace whorl::base {

// Must equal the Helm chart's appVersion.
inline constexpr char kVersion[] = "0.1.0-dev";

}  // namespace whorl::base
