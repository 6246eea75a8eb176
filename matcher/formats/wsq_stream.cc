#include "matcher/formats/wsq_stream.h"

#include <absl/status/status_macros.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>

#include "matcher/formats/byte_reader.h"
#include "matcher/formats/validation.h"

namespace whorl::formats {
namespace {

// The second byte of each marker; the first is 0xFF.
enum WsqMarker : uint8_t {
  kStartOfImage = 0xA0,
  kEndOfImage,
  kFrame,
  kBlock,
  kTransformTable,
  kQuantizationTable,
  kHuffmanTables,
  kRestartInterval,
  kComment,
  kFirstRestart = 0xB0,
  kLastRestart = 0xB7,
};

constexpr int kMaxFilterLength = 32;

float ReadScaledNumber(ByteReader& reader) {
  const int exponent = reader.ReadUint8();
  return reader.ReadUint16() / std::pow(10.0, exponent);
}

void ReadFrameHeader(ByteReader& reader, WsqStream& stream) {
  reader.SkipBytes(2);  // The scanner's black and white calibration values.
  stream.height = reader.ReadUint16();
  stream.width = reader.ReadUint16();
  stream.shift = ReadScaledNumber(reader);
  stream.scale = ReadScaledNumber(reader);
}

absl::Status ReadFilters(ByteReader& reader, WsqFilters& filters) {
  const int low_pass_length = reader.ReadUint8();
  const int high_pass_length = reader.ReadUint8();
  if (std::min(low_pass_length, high_pass_length) < 1 ||
      std::max(low_pass_length, high_pass_length) > kMaxFilterLength ||
      low_pass_length % 2 != high_pass_length % 2) {
    return MakeCorruptWsqError(
        absl::StrCat("invalid filter lengths ", low_pass_length, " and ", high_pass_length));
  }
  const auto read_half_filter = [&](int tap_count) {
    std::vector<float> half_filter((tap_count + 1) / 2);
    for (float& coefficient : half_filter) {
      const double sign = reader.ReadUint8() != 0 ? -1 : 1;
      const int exponent = reader.ReadUint8();
      coefficient = sign * reader.ReadUint32() / std::pow(10.0, exponent);
    }
    return half_filter;
  };
  filters = {low_pass_length % 2 == 0, read_half_filter(low_pass_length),
             read_half_filter(high_pass_length)};
  return absl::OkStatus();
}

void ReadQuantizationTable(ByteReader& reader, WsqStream& stream) {
  stream.has_quantization_table = true;
  stream.bin_center = ReadScaledNumber(reader);
  for (int subband_index = 0; subband_index < kWsqSubbandCount; ++subband_index) {
    stream.bin_widths[subband_index] = ReadScaledNumber(reader);
    stream.zero_bin_widths[subband_index] = ReadScaledNumber(reader);
  }
}

absl::Status ReadHuffmanTables(ByteReader& reader, WsqStream& stream) {
  while (!reader.remaining().empty()) {
    const int table_id = reader.ReadUint8();
    const std::string_view code_counts = reader.ReadBytes(kMaxCodeBits);
    int symbol_count = 0;
    int unused_code_count = 1;
    for (const uint8_t count : code_counts) {
      symbol_count += count;
      unused_code_count = 2 * unused_code_count - count;
    }
    if (table_id >= kHuffmanTableCount || unused_code_count < 0) {
      return MakeCorruptWsqError(absl::StrCat("invalid Huffman table ", table_id));
    }
    stream.tables[table_id] = {code_counts, reader.ReadBytes(symbol_count)};
  }
  return absl::OkStatus();
}

void ReadComment(std::string_view text, WsqStream& stream) {
  constexpr std::string_view kKey = "\nPPI ";
  const size_t key_offset = text.find(kKey);
  if (!text.starts_with("NIST_COM") || key_offset == std::string_view::npos) return;
  text.remove_prefix(key_offset + kKey.size());
  int ppi = 0;
  if (absl::SimpleAtoi(text.substr(0, text.find_first_of({"\n\0", 2})), &ppi)) {
    stream.ppi = std::max(ppi, 0);
  }
}

bool IsRestartMarker(uint8_t marker) { return marker >= kFirstRestart && marker <= kLastRestart; }

// Consumes entropy-coded data up to the next marker other than a restart marker. Within the data,
// each 0xFF is followed by a stuffed zero byte.
std::string_view ReadEntropyCodedData(ByteReader& reader) {
  const std::string_view remaining = reader.remaining();
  size_t end = remaining.find('\xFF');
  while (end != std::string_view::npos && end + 1 < remaining.size() &&
         (remaining[end + 1] == 0 || IsRestartMarker(remaining[end + 1]))) {
    end = remaining.find('\xFF', end + 2);
  }
  return reader.ReadBytes(std::min(end, remaining.size()));
}

absl::Status ReadBlock(int table_id, ByteReader& reader, WsqStream& stream) {
  if (table_id >= kHuffmanTableCount || stream.tables[table_id].symbols.empty()) {
    return MakeCorruptWsqError(absl::StrCat("a block uses the undefined Huffman table ", table_id));
  }
  if (stream.blocks.size() == kWsqSubbandCount) {
    return MakeCorruptWsqError("more blocks than subbands");
  }
  stream.blocks.push_back({stream.tables[table_id], ReadEntropyCodedData(reader)});
  return absl::OkStatus();
}

}  // namespace

absl::Status MakeCorruptWsqError(std::string_view detail) {
  return absl::InvalidArgumentError(absl::StrCat("the WSQ image is corrupt: ", detail));
}

absl::StatusOr<WsqStream> ParseWsqStream(std::string_view bytes) {
  ByteReader reader(bytes);
  if (reader.ReadUint16() != (0xFF00 | kStartOfImage)) {
    return MakeCorruptWsqError("the start-of-image marker is missing");
  }
  WsqStream stream;
  // The end marker is optional; truncated data is detected during entropy decoding.
  while (reader.remaining().size() >= 2) {
    if (reader.ReadUint8() != 0xFF) return MakeCorruptWsqError("expected a marker after a segment");
    const int marker = reader.ReadUint8();
    if (marker == kEndOfImage) break;
    ByteReader body(reader.ReadBytes(reader.ReadUint16() - size_t{2}));
    if (reader.has_overrun()) return MakeTruncationError("WSQ");
    switch (marker) {
      case kFrame:
        ReadFrameHeader(body, stream);
        break;
      case kBlock:
        ABSL_RETURN_IF_ERROR(ReadBlock(body.ReadUint8(), reader, stream));
        break;
      case kTransformTable:
        ABSL_RETURN_IF_ERROR(ReadFilters(body, stream.filters));
        break;
      case kQuantizationTable:
        ReadQuantizationTable(body, stream);
        break;
      case kHuffmanTables:
        ABSL_RETURN_IF_ERROR(ReadHuffmanTables(body, stream));
        break;
      case kComment:
        ReadComment(body.remaining(), stream);
        break;
      case kRestartInterval:  // Redundant: the decoder follows the restart markers.
        break;
      default:
        return MakeCorruptWsqError(
            absl::StrCat("unknown marker FF", absl::Hex(marker, absl::kZeroPad2)));
    }
    if (body.has_overrun()) return MakeCorruptWsqError("a table or header is too short");
  }
  if (stream.width == 0 && stream.height == 0) return MakeTruncationError("WSQ");
  if (stream.filters.low_pass.empty() || !stream.has_quantization_table) {
    return MakeCorruptWsqError("the transform or quantization table is missing");
  }
  return stream;
}

}  // namespace whorl::formats
