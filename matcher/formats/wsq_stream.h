#pragma once

#include <absl/status/statusor.h>

#include <array>
#include <string_view>
#include <vector>

#include "matcher/formats/wsq_wavelet.h"

namespace whorl::formats {

inline constexpr int kMaxCodeBits = 16;
inline constexpr int kHuffmanTableCount = 8;

struct HuffmanTable {
  std::string_view code_counts;  // The number of codes of each length, starting at 1 bit.
  std::string_view symbols;
};

struct WsqBlock {
  HuffmanTable table;
  std::string_view encoded_data;
};

// The parsed segments of a WSQ file. The views point into the file's bytes.
struct WsqStream {
  int width = 0;
  int height = 0;
  float shift = 0;
  float scale = 0;
  float ppi = 0;
  WsqFilters filters;
  bool has_quantization_table = false;
  float bin_center = 0;
  std::array<float, kWsqSubbandCount> bin_widths{};  // 0 for a subband that is not encoded.
  std::array<float, kWsqSubbandCount> zero_bin_widths{};
  std::array<HuffmanTable, kHuffmanTableCount> tables;
  std::vector<WsqBlock> blocks;
};

// Parses the segments of a WSQ file without decoding its blocks. Returns INVALID_ARGUMENT if one is
// truncated, corrupt or missing.
absl::StatusOr<WsqStream> ParseWsqStream(std::string_view bytes);

// Returns INVALID_ARGUMENT for a corrupt WSQ image.
absl::Status MakeCorruptWsqError(std::string_view detail);

}  // namespace whorl::formats
