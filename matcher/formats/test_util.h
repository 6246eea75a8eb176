#pragma once

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "matcher/formats/parse_file.h"

// Builders and readers of container files, for tests.

namespace whorl::formats {

// Encodes (byte count, value) pairs as consecutive big-endian fields.
inline std::string PackBigEndian(std::initializer_list<std::pair<int, uint64_t>> fields) {
  std::string bytes;
  for (auto [size, value] : fields) {
    while (size-- > 0) bytes.push_back(static_cast<char>(size < 8 ? value >> 8 * size : 0));
  }
  return bytes;
}

struct TestRecord {
  int type = 0;
  std::string bytes;
};

// Builds a tagged record from (field number, value) pairs. In a value, "," separates items and ";"
// separates subfields, except in field 999.
inline TestRecord MakeTaggedRecord(int type,
                                   const std::vector<std::pair<int, std::string>>& fields) {
  std::string body;
  for (const auto& [number, value] : fields) {
    absl::StrAppendFormat(
        &body, "\x1D%d.%03d:%s", type, number,
        number == 999 ? value : absl::StrReplaceAll(value, {{",", "\x1F"}, {";", "\x1E"}}));
  }
  const std::string tag = absl::StrCat(type, ".001:");
  return {type, absl::StrFormat("%s%09d%s\x1C", tag, tag.size() + 9 + body.size() + 1, body)};
}

// Builds an uncompressed record of type 3 to 6, with IDC 1.
inline TestRecord MakeBinaryRecord(int type, int position_code, int width, std::string_view pixels,
                                   bool has_native_resolution = false) {
  return {type, absl::StrCat(PackBigEndian({{4, 18 + pixels.size()},
                                            {2, 0x100},
                                            {1, position_code},
                                            {5, UINT64_MAX},
                                            {1, has_native_resolution},
                                            {2, width},
                                            {2, pixels.size() / width},
                                            {1, 0}}),
                             pixels)};
}

// Builds an ANSI/NIST-ITL transaction with a native resolution of 1000 ppi.
inline std::string MakeTransaction(const std::vector<TestRecord>& records) {
  std::string content_field = absl::StrCat("1,", records.size());
  std::string record_bytes;
  for (const TestRecord& record : records) {
    absl::StrAppend(&content_field, ";", record.type, ",1");
    record_bytes += record.bytes;
  }
  return MakeTaggedRecord(1, {{2, "0500"}, {3, content_field}, {11, "39.37"}, {12, "39.37"}})
             .bytes +
         record_bytes;
}

// Builds an ISO 19794-4:2011 record with one compressed image.
inline std::string MakeImageRecord2011(int position_code, int ppi, std::string_view image,
                                       std::string_view extensions = "") {
  const std::string fields = absl::StrCat(
      PackBigEndian(
          {{14, 0}, {1, 1}, {5, 0}, {1, 2}, {6, 0}, {1, position_code}, {1, 0}, {1, 1}, {4, 0}}),
      PackBigEndian({{2, ppi}, {2, ppi}, {1, 8}, {1, 6}, {5, 0}, {4, image.size()}}), image,
      extensions);
  return absl::StrCat(
      std::string_view("FIR\0"
                       "020\0",
                       8),
      PackBigEndian({{4, 20 + fields.size()}, {2, 1}, {1, 1}, {1, 1}, {4, 4 + fields.size()}}),
      fields);
}

// Returns the prints of the minutiae records in `bytes`, which must be valid.
inline std::vector<print::FingerprintFeatures> ParsePrints(std::string_view bytes) {
  const FileContents contents = ParseFile(bytes).value();
  std::vector<print::FingerprintFeatures> prints;
  prints.reserve(contents.minutiae_records.size());
  for (const MinutiaeRecord& record : contents.minutiae_records) {
    prints.push_back(ToPrint(record).value());
  }
  return prints;
}

// Returns the error message of ParseFile, or an empty string if it succeeds.
inline std::string GetParseError(std::string_view bytes) {
  return std::string(ParseFile(bytes).status().message());
}

// Expects equal finger positions, and minutiae that are pairwise equal within the tolerances.
inline void ExpectPrintsNear(const print::FingerprintFeatures& actual,
                             const print::FingerprintFeatures& expected, int pixel_tolerance,
                             int angle_tolerance) {
  EXPECT_EQ(actual.position, expected.position);
  ASSERT_EQ(actual.minutiae.size(), expected.minutiae.size());
  for (size_t i = 0; i < actual.minutiae.size(); ++i) {
    EXPECT_NEAR(actual.minutiae[i].x, expected.minutiae[i].x, pixel_tolerance);
    EXPECT_NEAR(actual.minutiae[i].y, expected.minutiae[i].y, pixel_tolerance);
    EXPECT_NEAR(print::SubtractAngles(actual.minutiae[i].angle, expected.minutiae[i].angle), 0,
                angle_tolerance);
  }
}

}  // namespace whorl::formats
