#include "matcher/formats/wsq_huffman.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <string>
#include <utility>

#include "matcher/formats/validation.h"

namespace whorl::formats {
namespace {

class HuffmanDecoder {
 public:
  struct Code {
    uint8_t symbol = 0;
    uint8_t length = 0;  // 0 for an invalid code.
  };

  explicit HuffmanDecoder(const HuffmanTable& table) : table_(table) {
    for (size_t bits = 0; bits < lookup_table_.size(); ++bits) {
      lookup_table_[bits] = FindCode(uint64_t{bits} << (64 - kLookupBits), kLookupBits);
    }
  }

  // Returns the code in the most significant bits of `bits`.
  Code DecodeSymbol(uint64_t bits) const {
    const Code code = lookup_table_[bits >> (64 - kLookupBits)];
    return code.length != 0 ? code : FindCode(bits, kMaxCodeBits);
  }

 private:
  static constexpr int kLookupBits = 9;  // Nearly all codes fit in the lookup table.

  // Codes are canonical: consecutive within a length, and doubled on going to the next.
  Code FindCode(uint64_t bits, int max_length) const {
    uint32_t first_code = 0;
    uint32_t first_symbol = 0;
    for (int length = 1; length <= max_length; ++length) {
      const uint32_t count = static_cast<uint8_t>(table_.code_counts[length - 1]);
      const uint32_t rank = (bits >> (64 - length)) - first_code;
      if (rank < count) {
        return {static_cast<uint8_t>(table_.symbols[first_symbol + rank]),
                static_cast<uint8_t>(length)};
      }
      first_code = (first_code + count) * 2;
      first_symbol += count;
    }
    return {};
  }

  HuffmanTable table_;
  std::array<Code, 1 << kLookupBits> lookup_table_;
};

// Consumes `encoded_data` through the next restart marker, and returns it without byte stuffing.
std::string ConsumeRestartInterval(std::string_view& encoded_data) {
  std::string data;
  while (!encoded_data.empty()) {
    const size_t marker_offset = std::min(encoded_data.find('\xFF'), encoded_data.size());
    const bool is_stuffed =
        marker_offset + 1 < encoded_data.size() && encoded_data[marker_offset + 1] == 0;
    data.append(encoded_data.substr(0, marker_offset + is_stuffed));
    encoded_data.remove_prefix(std::min(marker_offset + 2, encoded_data.size()));
    if (!is_stuffed) break;
  }
  return data;
}

// Decodes quantized values into the zero-initialized `values` from `value_index` on, and advances
// `value_index`, possibly past the end.
absl::Status DecodeInterval(std::string data, const HuffmanDecoder& decoder,
                            std::vector<float>& values, size_t& value_index) {
  const size_t end = 8 * data.size();
  data.append(sizeof(uint64_t), '\0');
  for (size_t bit_offset = 0; bit_offset < end;) {
    uint64_t bits = 0;
    std::memcpy(&bits, &data[bit_offset / 8], sizeof bits);
    bits = std::byteswap(bits) << bit_offset % 8;
    const auto [symbol, length] = decoder.DecodeSymbol(bits);
    // The last byte is padded with ones. Some encoders add a whole byte of them.
    const size_t remaining_bit_count = end - bit_offset;
    const bool may_be_padding =
        remaining_bit_count < 8 ||
        (remaining_bit_count < 16 &&
         std::cmp_greater_equal(std::countl_one(bits), remaining_bit_count));
    if (may_be_padding && (length == 0 || length > remaining_bit_count)) break;
    bit_offset += length;
    const auto read_bits = [&](int bit_count) {
      bit_offset += bit_count;
      return static_cast<int>(bits << length >> (64 - bit_count));
    };

    // Symbols 1 to 100 are zero runs; 101 to 104 precede an 8-bit or 16-bit magnitude; 105 and 106
    // precede an 8-bit or 16-bit run length; 107 to 254 are coefficients biased by 180.
    if (symbol == 0 || symbol == 255) return MakeCorruptWsqError("invalid Huffman code");
    if (symbol <= 100) {
      value_index += symbol;
    } else if (symbol == 105 || symbol == 106) {
      value_index += read_bits(symbol == 105 ? 8 : 16);
    } else {
      const int value = symbol > 106
                            ? symbol - 180
                            : read_bits(symbol <= 102 ? 8 : 16) * (symbol % 2 == 1 ? 1 : -1);
      if (value_index < values.size()) values[value_index] = value;
      ++value_index;
    }
    if (bit_offset > end) return MakeTruncationError("WSQ");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<float>> DecodeWsqCoefficients(const WsqStream& stream,
                                                         size_t value_count) {
  std::vector<float> values(value_count);
  size_t value_index = 0;
  for (const WsqBlock& block : stream.blocks) {
    const HuffmanDecoder decoder(block.table);
    for (std::string_view encoded_data = block.encoded_data; !encoded_data.empty();) {
      ABSL_RETURN_IF_ERROR(
          DecodeInterval(ConsumeRestartInterval(encoded_data), decoder, values, value_index));
    }
  }
  if (value_index < value_count) return MakeTruncationError("WSQ");
  if (value_index > value_count) {
    return MakeCorruptWsqError(
        absl::StrCat("decoded ", value_index, " coefficients; expected ", value_count));
  }
  return values;
}

}  // namespace whorl::formats
