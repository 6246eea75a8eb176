#pragma once

#include <absl/strings/cord.h>
#include <google/protobuf/descriptor.h>

#include <cstdint>

namespace whorl::api {

// Estimates the heap memory that parsing `serialized` as a message of the generated `type` would
// allocate, without parsing it. That can be fifty times its size. Stops with a larger value once
// `max_bytes` is exceeded. Malformed input is counted up to the first error. Thread-safe.
int64_t EstimateParsedBytes(const google::protobuf::Descriptor& type, const absl::Cord& serialized,
                            int64_t max_bytes);

}  // namespace whorl::api
