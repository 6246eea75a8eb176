#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <vector>

#include "matcher/formats/wsq_stream.h"

namespace whorl::formats {

// Decodes the blocks of `stream` to quantized coefficients, in subband order. Returns
// INVALID_ARGUMENT unless they contain exactly `value_count` values.
absl::StatusOr<std::vector<float>> DecodeWsqCoefficients(const WsqStream& stream,
                                                         size_t value_count);

}  // namespace whorl::formats
