#include "matcher/print/print_codec.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <string>
#include <utility>

namespace whorl::print {
namespace {

FingerprintFeatures MakeRandomPrint(std::mt19937& random) {
  const auto sample_below = [&](int limit) { return static_cast<int>(random() % limit); };
  FingerprintFeatures print;
  print.position = ToFingerPosition(sample_below(11));
  print.width = sample_below(kMaxPrintSide);
  print.height = sample_below(kMaxPrintSide);
  print.source_ppi_x = 300 + sample_below(900);
  print.ppi_assumed = sample_below(2) == 0;
  print.quality = sample_below(101);
  print.pose.rotation = sample_below(256);
  print.pose.uncertainty = sample_below(129);
  print.minutiae.resize(sample_below(kMaxMinutiae + 1));
  for (Minutia& minutia : print.minutiae) {
    minutia.x = sample_below(kMaxPrintSide);
    minutia.y = sample_below(kMaxPrintSide);
    minutia.angle = sample_below(256);
    minutia.type = static_cast<MinutiaType>(sample_below(3));
    minutia.quality = sample_below(101);
  }
  print.field = {sample_below(100), sample_below(100), sample_below(30), sample_below(30), {}, {}};
  print.field.cells.resize(print.field.column_count * print.field.row_count);
  for (RidgeField::Cell& cell : print.field.cells) {
    if (sample_below(3) == 0) continue;
    cell.orientation = sample_below(128);
    cell.period = sample_below(64);
    cell.clarity = 1 + sample_below(7);
  }
  if (sample_below(2) == 1) print.field.phases.resize(4 * print.field.cells.size());
  for (int i = 0; std::cmp_less(i, print.field.phases.size()); ++i) {
    const int column = i % (2 * print.field.column_count), row = i / (2 * print.field.column_count);
    if (print.field.GetCell(column / 2, row / 2).clarity == 0) continue;
    print.field.phases[i] = sample_below(RidgeField::kPhaseCount + 1);
  }
  if (sample_below(2) == 1) print.pores.resize(sample_below(kMaxPores + 1));
  for (Pore& pore : print.pores) {
    pore.x = sample_below(kMaxPrintSide * Pore::kScale);
    pore.y = sample_below(kMaxPrintSide * Pore::kScale);
  }
  return print;
}

TEST(PrintCodecTest, RoundTripIsLosslessAndLeavesTrailingBytes) {
  std::mt19937 random(1);
  for (int i = 0; i < 50; ++i) {
    const FingerprintFeatures print = MakeRandomPrint(random);
    std::string encoded;
    EncodePrint(print, encoded);
    encoded += "suffix";
    std::string_view bytes = encoded;
    EXPECT_EQ(DecodePrint(bytes).value(), print);
    EXPECT_EQ(bytes, "suffix");
  }
}

TEST(PrintCodecTest, TruncatedEncodingIsDataLoss) {
  std::mt19937 random(1);
  for (int i = 0; i < 50; ++i) {
    std::string encoded;
    EncodePrint(MakeRandomPrint(random), encoded);
    std::string_view prefix = std::string_view(encoded).substr(0, random() % encoded.size());
    EXPECT_EQ(DecodePrint(prefix).status().code(), absl::StatusCode::kDataLoss);
  }
}

TEST(PrintCodecTest, RejectsNewerFormatVersion) {
  std::string encoded;
  EncodePrint({}, encoded);
  ++encoded[0];
  std::string_view bytes = encoded;
  const absl::Status status = DecodePrint(bytes).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kFailedPrecondition);
  EXPECT_THAT(status.message(), ::testing::HasSubstr("format version 2"));
}

}  // namespace
}  // namespace whorl::print
