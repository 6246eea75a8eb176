#include "matcher/formats/jpeg.h"

#include <absl/status/status_macros.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "matcher/formats/byte_reader.h"
#include "matcher/formats/limits.h"
#include "matcher/formats/magick_decoder.h"
#include "matcher/formats/validation.h"

// The library reports only the first warning of a file, and truncation is a warning. So the stream
// is rewritten without the causes of harmless warnings, and a remaining warning is an error.

namespace whorl::formats {
namespace {

// The second byte of each marker of ITU-T T.81, table B.1; the first is 0xFF.
enum JpegMarker : uint8_t {
  kJpegBaselineFrame = 0xC0,
  kJpegExtendedFrame = 0xC1,
  kJpegLosslessFrame = 0xC3,
  kJpegHuffmanTables = 0xC4,
  kJpegArithmeticTables = 0xCC,
  kJpegLastFrame = 0xCF,
  kJpegFirstRestart = 0xD0,
  kJpegLastRestart = 0xD7,
  kJpegEndOfImage = 0xD9,
  kJpegScan = 0xDA,
  kJpegJfif = 0xE0,
  kJpegExif = 0xE1,
  kJpegAdobe = 0xEE,
};

// More unused bytes after the last scan indicate that the entropy decoder lost synchronization,
// unless they repeat one value.
constexpr size_t kMaxArbitraryPaddingBytes = 16;

struct JpegSegment {
  int marker = 0;
  std::string_view body;
  std::string_view entropy_coded_data;  // Only for a scan.

  bool is_frame() const {
    return marker >= kJpegBaselineFrame && marker <= kJpegLastFrame &&
           marker != kJpegHuffmanTables && marker != kJpegArithmeticTables;
  }
};

// Consumes and returns the bytes before the next marker other than a restart marker.
std::string_view ReadUntilJpegMarker(ByteReader& reader) {
  const std::string_view bytes = reader.remaining();
  size_t offset = bytes.find('\xFF');
  for (; offset < bytes.size() - 1; offset = bytes.find('\xFF', offset + 1)) {
    const uint8_t code = bytes[offset + 1];
    const bool is_restart = code >= kJpegFirstRestart && code <= kJpegLastRestart;
    if (code >= kJpegBaselineFrame && code != 0xFF && !is_restart) break;
  }
  return reader.ReadBytes(std::min(offset, bytes.size()));
}

// Returns the next segment after any stray bytes, or nullopt at the end of the data.
std::optional<JpegSegment> ReadJpegSegment(ByteReader& reader) {
  ReadUntilJpegMarker(reader);
  JpegSegment segment{.marker = reader.ReadUint16() & 0xFF};
  if (segment.marker != kJpegEndOfImage) {
    segment.body = reader.ReadBytes(reader.ReadUint16() - size_t{2});
  }
  if (segment.marker == kJpegScan) segment.entropy_coded_data = ReadUntilJpegMarker(reader);
  return reader.has_overrun() ? std::nullopt : std::optional(segment);
}

// Returns a reader after the start-of-image marker.
ByteReader MakeJpegSegmentReader(std::string_view bytes) {
  ByteReader reader(bytes);
  reader.SkipBytes(2);
  return reader;
}

struct JpegFrame {
  int marker = 0;
  ImageHeader header;
  int component_count = 0;

  bool is_sequential_dct() const {
    return marker == kJpegBaselineFrame || marker == kJpegExtendedFrame;
  }
};

absl::StatusOr<JpegFrame> ReadJpegFrame(std::string_view bytes) {
  ByteReader reader = MakeJpegSegmentReader(bytes);
  while (const std::optional<JpegSegment> segment = ReadJpegSegment(reader)) {
    if (!segment->is_frame()) continue;
    ByteReader body(segment->body);
    body.SkipBytes(1);  // Sample precision.
    JpegFrame frame{.marker = segment->marker};
    frame.header.height = body.ReadUint16();
    frame.header.width = body.ReadUint16();
    frame.component_count = body.ReadUint8();
    if (body.has_overrun()) break;
    return frame;
  }
  return MakeTruncationError("JPEG");
}

// NBIS gives the Huffman tables of a lossless JPEG the class AC, where T.81 requires DC. Corrects
// the class of each table in `body`, and returns whether any had the wrong one.
bool CorrectLosslessTableClasses(std::string& body) {
  constexpr int kAcClassBit = 0x10;
  bool has_ac_table = false;
  for (ByteReader reader(body); !reader.remaining().empty();) {
    char& class_and_id = body[body.size() - reader.remaining().size()];
    has_ac_table |= (reader.ReadUint8() & kAcClassBit) != 0;
    class_and_id &= ~kAcClassBit;
    size_t symbol_count = 0;
    for (const uint8_t code_count : reader.ReadBytes(16)) symbol_count += code_count;
    reader.SkipBytes(symbol_count);
  }
  return has_ac_table;
}

// Rewrites a stream as the library expects it, without changing any pixel.
class JpegNormalizer {
 public:
  explicit JpegNormalizer(const JpegFrame& frame) : frame_(frame) {}

  absl::StatusOr<std::string> Normalize(std::string_view bytes) {
    std::string output = "\xFF\xD8";
    output.reserve(bytes.size() + 2);
    ByteReader reader = MakeJpegSegmentReader(bytes);
    std::optional<JpegSegment> segment;
    while ((segment = ReadJpegSegment(reader)) && segment->marker != kJpegEndOfImage) {
      if (!IsNeeded(*segment)) continue;
      ABSL_ASSIGN_OR_RETURN(const std::string body, NormalizeBody(*segment));
      const size_t length = body.size() + 2;
      output += {'\xFF', static_cast<char>(segment->marker), static_cast<char>(length >> 8),
                 static_cast<char>(length)};
      absl::StrAppend(&output, body, segment->entropy_coded_data);
    }
    if (segment) {
      const size_t run_length = output.size() - 1 - output.find_last_not_of(output.back());
      max_padding_bytes_ = std::max(kMaxArbitraryPaddingBytes, run_length);
    } else if (!is_single_scan_) {
      return MakeTruncationError("JPEG");
    }
    output += "\xFF\xD9";
    return output;
  }

  // Returns whether the library's `warning` about the normalized stream leaves the pixels intact.
  bool IsHarmless(std::string_view warning) const {
    size_t byte_count = 0;
    return warning.empty() ||
           (absl::ConsumePrefix(&warning, "Corrupt JPEG data: ") &&
            absl::ConsumeSuffix(&warning, " extraneous bytes before marker 0xd9") &&
            absl::SimpleAtoi(warning, &byte_count) && byte_count <= max_padding_bytes_);
  }

 private:
  // Comments, color profiles and all other application segments are not needed.
  bool IsNeeded(const JpegSegment& segment) {
    if (segment.marker == kJpegJfif) return segment.body.starts_with("JFIF");
    if (segment.marker == kJpegExif) {
      return segment.body.starts_with("Exif") && !std::exchange(has_exif_, true);
    }
    return segment.marker < kJpegJfif || segment.marker == kJpegAdobe;
  }

  absl::StatusOr<std::string> NormalizeBody(const JpegSegment& segment) {
    constexpr size_t kJfifMajorVersionOffset = 5;
    std::string body(segment.body);
    if (segment.marker == kJpegJfif && body.size() > kJfifMajorVersionOffset) {
      body[kJfifMajorVersionOffset] = 1;
    } else if (segment.marker == kJpegHuffmanTables && frame_.marker == kJpegLosslessFrame) {
      is_from_nbis_ |= CorrectLosslessTableClasses(body);
    } else if (segment.marker == kJpegScan) {
      ABSL_RETURN_IF_ERROR(NormalizeScanHeader(body));
    }
    return body;
  }

  absl::Status NormalizeScanHeader(std::string& body) {
    if (++scan_count_ > kMaxJpegScans) {
      return absl::InvalidArgumentError(
          absl::StrCat("the JPEG image exceeds the limit of ", kMaxJpegScans, " scans"));
    }
    // The header starts with a component count, and ends with the spectral range (or a lossless
    // scan's predictor) and the successive approximation.
    if (body.size() < 4) return MakeTruncationError("JPEG");
    const size_t range_offset = body.size() - 3;
    if (frame_.is_sequential_dct()) body.replace(range_offset, 3, {0, 63, 0});
    if (const int predictor = static_cast<uint8_t>(body[range_offset]);
        is_from_nbis_ && (predictor == 5 || predictor == 6)) {
      return MakeDecodingError(
          "JPEG", absl::StrCat("NBIS rounds lossless predictor ", predictor, " differently"));
    }
    is_single_scan_ = (frame_.is_sequential_dct() || frame_.marker == kJpegLosslessFrame) &&
                      body[0] == frame_.component_count;
    return absl::OkStatus();
  }

  JpegFrame frame_;
  int scan_count_ = 0;
  bool has_exif_ = false;
  bool is_from_nbis_ = false;
  // If true, the library detects missing data, so the end-of-image marker is optional.
  bool is_single_scan_ = false;
  size_t max_padding_bytes_ = 0;  // Stays 0 without an end-of-image marker.
};

}  // namespace

absl::StatusOr<ImageHeader> ReadJpegHeader(std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(const JpegFrame frame, ReadJpegFrame(bytes));
  return frame.header;
}

absl::StatusOr<print::Image> DecodeJpeg(std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(const JpegFrame frame, ReadJpegFrame(bytes));
  JpegNormalizer normalizer(frame);
  ABSL_ASSIGN_OR_RETURN(const std::string jpeg, normalizer.Normalize(bytes));
  ABSL_ASSIGN_OR_RETURN(MagickResult result, DecodeWithMagick("JPEG", jpeg));
  if (!normalizer.IsHarmless(result.warning)) return MakeDecodingError("JPEG", result.warning);
  return std::move(result.image);
}

}  // namespace whorl::formats
