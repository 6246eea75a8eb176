#include <openjpeg.h>

#include <fstream>
#include <sstream>

#include "matcher/formats/image_test_util.h"
#include "matcher/formats/jpeg2000_layout.h"

namespace whorl::formats {
namespace {

using testing::HasSubstr;

TEST(Jpeg2000Test, RejectsJpeg2000WithTooManyTiles) {
  std::string jp2 = EncodeTwoToneImage(IFF_JP2, 8, 20, 250);
  const size_t codestream = jp2.find("\xFF\x4F\xFF\x51");
  ExpectTwoToneImage(jp2.substr(codestream));
  jp2.replace(codestream + 24, 8, PackBigEndian({{4, 1}, {4, 1}}));
  EXPECT_THAT(GetDecodeError({.bytes = jp2}), HasSubstr("1024 tiles"));
}

TEST(Jpeg2000Test, RejectsJpeg2000WithTooManyBlocksOrPackets) {
  // A 1000 x 1000 image with coding styles in the main header and in the tile header.
  const auto check_layout = [](const std::string& main_style, const std::string& tile_style) {
    const std::string bytes = absl::StrCat(
        PackBigEndian({{4, 0xFF4FFF51}, {2, 41}, {2, 0}, {4, 1000}, {4, 1000}, {8, 0}, {4, 1000}}),
        PackBigEndian({{4, 1000}, {8, 0}, {2, 1}, {3, 0x070101}}), main_style,
        PackBigEndian({{4, 0xFF90000A}, {2, 0}, {4, 14 + tile_style.size()}, {2, 1}}), tile_style,
        "\xFF\x93\xFF\xD9");
    return ReadJpeg2000Header(bytes).status().ToString();
  };
  const auto make_style = [](int layer_count, int block_log2, int precinct_log2) {
    return PackBigEndian({{4, 0xFF52000D}, {2, 0x100}, {2, layer_count}, {2, 0}}) +
           PackBigEndian(
               {{1, block_log2 - 2}, {1, block_log2 - 2}, {2, 1}, {1, precinct_log2 * 0x11}});
  };
  const std::string default_style = make_style(7, 6, 7);
  EXPECT_EQ(check_layout(default_style, default_style), "OK");
  for (const std::string& expensive_style :
       {make_style(1, 2, 15), make_style(1, 6, 1), make_style(65535, 6, 7)}) {
    EXPECT_THAT(check_layout(expensive_style, ""), HasSubstr("code blocks and packets"));
    EXPECT_THAT(check_layout(default_style, expensive_style), HasSubstr("code blocks and packets"));
  }
}

// Encodes MakeRandomPixels() losslessly in the low `used_bit_count` of `bit_depth` bits.
std::string EncodeRandomJpeg2000(int bit_depth, int used_bit_count, bool is_signed) {
  opj_image_cmptparm_t channel{.dx = 1, .dy = 1, .w = kSide, .h = kSide};
  channel.prec = bit_depth;
  channel.sgnd = is_signed;
  opj_image_t* image = opj_image_create(1, &channel, OPJ_CLRSPC_GRAY);
  image->x1 = image->y1 = kSide;
  std::ranges::transform(MakeRandomPixels(), image->comps[0].data, [=](int pixel) {
    return (pixel << (used_bit_count - 8)) - (is_signed ? 1 << (bit_depth - 1) : 0);
  });
  opj_cparameters_t parameters;
  opj_set_default_encoder_parameters(&parameters);
  const std::string path = testing::TempDir() + "random.jp2";
  opj_codec_t* codec = opj_create_compress(OPJ_CODEC_JP2);
  opj_stream_t* stream = opj_stream_create_default_file_stream(path.c_str(), OPJ_FALSE);
  EXPECT_TRUE(opj_setup_encoder(codec, &parameters, image) &&
              opj_start_compress(codec, image, stream) && opj_encode(codec, stream) &&
              opj_end_compress(codec, stream));
  opj_stream_destroy(stream);
  opj_destroy_codec(codec);
  opj_image_destroy(image);
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

TEST(Jpeg2000Test, KeepsMostSignificantBitsInUse) {
  for (const auto& [bit_depth, used_bit_count] : {std::pair(8, 8), {12, 12}, {16, 10}, {16, 16}}) {
    for (const bool is_signed : {false, true}) {
      EXPECT_EQ(DecodeToPixels(EncodeRandomJpeg2000(bit_depth, used_bit_count, is_signed)),
                MakeRandomPixels())
          << used_bit_count << " of " << bit_depth;
    }
  }
}

TEST(Jpeg2000Test, ReadsResolutionBoxPerAxis) {
  for (const std::string_view type : {"resc", "resd"}) {
    const std::string boxes =
        absl::StrCat(PackBigEndian({{4, 34}}), "jp2h", PackBigEndian({{4, 26}}), "res ",
                     PackBigEndian({{4, 18}}), type,
                     PackBigEndian({{2, 39370}, {2, 1}, {2, 500}, {2, 254}, {1, 0}, {1, 4}}));
    EXPECT_EQ(ReadJpeg2000Resolution(boxes).x, 500);
    EXPECT_EQ(ReadJpeg2000Resolution(boxes).y, 1000);
  }
}

}  // namespace
}  // namespace whorl::formats
