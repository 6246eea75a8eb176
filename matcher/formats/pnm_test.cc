#include <absl/strings/str_cat.h>

#include "matcher/formats/image_test_util.h"

namespace whorl::formats {
namespace {

using testing::HasSubstr;

// Encodes MakeRandomPixels() in the low `used_bit_count` bits of each sample.
std::string EncodeRandomPgm(bool is_text, int max_value, int used_bit_count) {
  std::string pgm = absl::StrCat(is_text ? "P2" : "P5", "\n# comment\n", kSide, " ", kSide, "\n",
                                 max_value, is_text ? "" : "\n");
  for (const int pixel : MakeRandomPixels()) {
    const int sample = pixel << (used_bit_count - 8);
    pgm += is_text ? absl::StrCat(" ", sample) : PackBigEndian({{max_value > 255 ? 2 : 1, sample}});
  }
  return pgm;
}

TEST(PnmTest, KeepsMostSignificantBitsInUse) {
  for (const auto& [max_value, used_bit_count] :
       {std::pair(255, 8), {4095, 12}, {65535, 10}, {65535, 16}}) {
    for (const bool is_text : {false, true}) {
      EXPECT_EQ(DecodeToPixels(EncodeRandomPgm(is_text, max_value, used_bit_count)),
                MakeRandomPixels())
          << used_bit_count << " bits up to " << max_value;
    }
  }
}

TEST(PnmTest, RejectsMissingSamples) {
  for (const int max_value : {255, 4095}) {
    for (const bool is_text : {false, true}) {
      const std::string pgm = EncodeRandomPgm(is_text, max_value, 8);
      EXPECT_THAT(GetDecodeError({.bytes = pgm.substr(0, pgm.size() - 9)}), HasSubstr("truncated"));
    }
  }
}

TEST(PnmTest, ReadsBilevelImage) {
  EXPECT_THAT(DecodeToPixels("P1 2 1\n1 0"), testing::ElementsAre(0, 255));
  EXPECT_THAT(DecodeToPixels("P4 2 1\n\x80"), testing::ElementsAre(0, 255));
}

}  // namespace
}  // namespace whorl::formats
