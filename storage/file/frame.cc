#include "storage/file/frame.h"

#include <absl/crc/crc32c.h>
#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <fcntl.h>

#include "storage/file/big_endian.h"

namespace whorl::file {
namespace {

// A header is three 8-byte words: the magic number and format version; the payload's length and
// checksum; and the checksum of the first two, so that corruption is not mistaken for a new
// version.
constexpr uint64_t kMagic = 0x57'48'52'4c;  // "WHRL"
constexpr size_t kHeaderBytes = 24;

uint32_t ComputeChecksum(std::string_view bytes) {
  return static_cast<uint32_t>(absl::ComputeCrc32c(bytes));
}

absl::Status CorruptFrameError(const File& file, int64_t offset) {
  return absl::DataLossError(
      absl::StrCat(file.path().string(), " is corrupt or truncated at offset ", offset));
}

}  // namespace

std::string EncodeFrame(std::string_view payload) {
  const std::string header =
      EncodeBigEndian64(kMagic << 32 | kStorageFormatVersion) +
      EncodeBigEndian64(uint64_t{payload.size()} << 32 | ComputeChecksum(payload));
  return absl::StrCat(header, EncodeBigEndian64(ComputeChecksum(header)), payload);
}

absl::StatusOr<std::string> ReadFrame(const File& file, int64_t& offset) {
  ABSL_ASSIGN_OR_RETURN(const std::string header, file.ReadAt(offset, kHeaderBytes));
  if (header.size() < kHeaderBytes || DecodeBigEndian64(header) >> 32 != kMagic ||
      DecodeBigEndian64(header.substr(16)) != ComputeChecksum(header.substr(0, 16))) {
    return CorruptFrameError(file, offset);
  }
  const auto format_version = static_cast<uint32_t>(DecodeBigEndian64(header));
  if (format_version > kStorageFormatVersion) {
    return absl::FailedPreconditionError(absl::StrCat(
        file.path().string(), " has format version ", format_version, "; the maximum supported is ",
        kStorageFormatVersion, ": use a newer release"));
  }
  const uint64_t length_and_checksum = DecodeBigEndian64(header.substr(8));
  const size_t length = length_and_checksum >> 32;
  ABSL_ASSIGN_OR_RETURN(std::string payload, file.ReadAt(offset + kHeaderBytes, length));
  if (payload.size() < length ||
      ComputeChecksum(payload) != static_cast<uint32_t>(length_and_checksum)) {
    return CorruptFrameError(file, offset);
  }
  offset += kHeaderBytes + length;
  return payload;
}

absl::Status SaveMessage(const std::filesystem::path& path,
                         const google::protobuf::MessageLite& message) {
  return ReplaceFile(path, EncodeFrame(message.SerializeAsString()));
}

absl::Status LoadMessage(const std::filesystem::path& path,
                         google::protobuf::MessageLite& message) {
  ABSL_ASSIGN_OR_RETURN(const File file, File::Open(path, O_RDONLY));
  int64_t offset = 0;
  ABSL_ASSIGN_OR_RETURN(const std::string payload, ReadFrame(file, offset));
  if (message.ParseFromString(payload)) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrCat(path.string(), " is corrupt: cannot parse it as ", message.GetTypeName()));
}

}  // namespace whorl::file
