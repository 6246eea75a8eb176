#pragma once

#include <cstddef>
#include <cstdint>

namespace whorl::formats {

// An uncompressed ten-print transaction at 1000 ppi has about 53 million pixels, one byte each.
inline constexpr size_t kMaxSampleBytes = size_t{64} << 20;
inline constexpr int64_t kMaxSamplePixels = 100'000'000;

// An A4 page at 600 ppi has 35 million pixels, and a slap at 1000 ppi has 10 million.
inline constexpr int64_t kMaxImagePixels = 40'000'000;
inline constexpr int kMaxImageSide = 16'384;
// An image of kMaxImagePixels has about 625 tiles of 256 x 256 pixels.
inline constexpr int kMaxJpeg2000Tiles = 1024;
inline constexpr int kMaxJpegScans = 500;  // A typical progressive JPEG has about 10.

// A ten-print card with rolled, plain and minutiae records of every finger has 30.
inline constexpr int kMaxSampleFingers = 64;

// Only ANSI/NIST-ITL records can exceed print::kMaxMinutiae. A rolled finger has up to 250.
inline constexpr int kMaxRecordMinutiae = 1000;
inline constexpr int kMaxTransactionRecords = 1000;  // The limit in the ANSI/NIST-ITL standard.
inline constexpr size_t kMaxTlvObjects = 256;  // In one sequence of a DG3 or ISO 39794-4 record.

// An XML transaction with 250 minutiae for each of 20 fingers has about 100,000 tags, nested up to
// 10 deep. Start tags, end tags and attributes all count toward kMaxXmlMarkupCount.
inline constexpr int kMaxXmlMarkupCount = 500'000;
inline constexpr int kMaxXmlDepth = 64;

// The range of valid resolutions, in pixels per inch. Ridges are not resolved below kMinPpi, which
// also excludes the default tags of image editors, 72 and 96.
inline constexpr float kMinPpi = 100;
inline constexpr float kMaxPpi = 5000;

}  // namespace whorl::formats
