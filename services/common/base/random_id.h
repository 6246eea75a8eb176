#pragma once

#include <absl/random/random.h>
#include <absl/strings/str_cat.h>

#include <cstdint>
#include <string>

namespace whorl::base {

// Returns a uniformly random ID. It is never 0, which means "unset". Not cryptographically secure.
inline uint64_t GenerateRandomId() {
  thread_local absl::BitGen generator;
  return absl::Uniform<uint64_t>(absl::IntervalClosed, generator, 1, UINT64_MAX);
}

// Returns `id` as 16 hexadecimal digits.
inline std::string FormatHexId(uint64_t id) {
  return absl::StrCat(absl::Hex(id, absl::kZeroPad16));
}

}  // namespace whorl::base
