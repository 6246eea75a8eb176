#include "storage/file/frame.h"

#include <absl/crc/crc32c.h>
#include <absl/strings/escaping.h>
#include <fcntl.h>
#include <google/protobuf/wrappers.pb.h>
#include <gtest/gtest.h>

#include "storage/file/big_endian.h"
#include "storage/testing/status_matchers.h"
#include "storage/testing/test_files.h"

namespace whorl::file {
namespace {

using absl::StatusCode;
using storage_testing::HasError;

class FrameTest : public testing::Test {
 protected:
  absl::StatusOr<std::string> DecodeFrame(std::string_view bytes) const {
    storage_testing::WriteFile(path_, bytes);
    int64_t offset = 0;
    return ReadFrame(File::Open(path_, O_RDONLY).value(), offset);
  }

  const storage_testing::TemporaryDirectory directory_;
  const std::string path_ = directory_ / "frames";
};

TEST(BigEndianTest, MostSignificantByteIsFirst) {
  EXPECT_EQ(EncodeBigEndian64(0x0102030405060780), "\x01\x02\x03\x04\x05\x06\x07\x80");
  EXPECT_EQ(DecodeBigEndian64("\x01\x02\x03\x04\x05\x06\x07\x80 suffix"), 0x0102030405060780u);
}

TEST_F(FrameTest, HeaderHoldsMagicVersionLengthAndChecksum) {
  // 0xe3069283 is the standard CRC-32C check value, that of "123456789".
  const std::string frame = EncodeFrame("123456789");
  EXPECT_EQ(absl::BytesToHexString(frame.substr(0, 16)), "5748524c0000000100000009e3069283");
  EXPECT_EQ(frame.substr(24), "123456789");
}

TEST_F(FrameTest, ReadFrameAdvancesToNextFrame) {
  storage_testing::WriteFile(path_, EncodeFrame("first") + EncodeFrame("") + EncodeFrame("third"));
  ASSERT_OK_AND_ASSIGN(const File file, File::Open(path_, O_RDONLY));
  int64_t offset = 0;
  for (const char* payload : {"first", "", "third"}) {
    EXPECT_EQ(ReadFrame(file, offset).value(), payload);
  }
  EXPECT_THAT(ReadFrame(file, offset), HasError(StatusCode::kDataLoss, "at offset 82"));
}

TEST_F(FrameTest, AnyBitFlipOrTruncationIsDataLoss) {
  const std::string frame = EncodeFrame("payload");
  for (size_t offset = 0; offset < frame.size(); ++offset) {
    std::string corrupt_frame = frame;
    corrupt_frame[offset] ^= 2;
    EXPECT_THAT(DecodeFrame(corrupt_frame), HasError(StatusCode::kDataLoss, path_)) << offset;
    EXPECT_THAT(DecodeFrame(frame.substr(0, offset)), HasError(StatusCode::kDataLoss, path_));
  }
}

TEST_F(FrameTest, NewerFormatVersionIsRejected) {
  std::string frame = EncodeFrame("payload");
  frame[7] = kStorageFormatVersion + 1;
  frame.replace(16, 8,
                EncodeBigEndian64(static_cast<uint32_t>(absl::ComputeCrc32c(frame.substr(0, 16)))));
  EXPECT_THAT(DecodeFrame(frame), HasError(StatusCode::kFailedPrecondition, "format version 2"));
}

TEST_F(FrameTest, SavedMessageIsLoaded) {
  google::protobuf::StringValue message, loaded_message;
  EXPECT_THAT(LoadMessage(path_, loaded_message), HasError(StatusCode::kNotFound, path_));
  message.set_value("value");
  ASSERT_OK(SaveMessage(path_, message));
  ASSERT_OK(LoadMessage(path_, loaded_message));
  EXPECT_EQ(loaded_message.value(), "value");
}

}  // namespace
}  // namespace whorl::file
