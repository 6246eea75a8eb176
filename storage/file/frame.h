#pragma once

#include <absl/status/statusor.h>
#include <google/protobuf/message_lite.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "storage/file/files.h"

// The checksummed, versioned container of every file that Whorl writes outside RocksDB.
namespace whorl::file {

// The format version of all stored data. Data with a newer version is rejected before any write.
inline constexpr uint32_t kStorageFormatVersion = 1;

// Returns `payload` prefixed with a header that holds the format version, length and checksum.
std::string EncodeFrame(std::string_view payload);

// Returns the payload of the frame at `offset` and advances `offset` past the frame. Returns
// DATA_LOSS if the frame is corrupt or truncated, and FAILED_PRECONDITION if its format version is
// newer than kStorageFormatVersion.
absl::StatusOr<std::string> ReadFrame(const File& file, int64_t& offset);

// Atomically and durably replaces `path` with one frame that holds `message`.
absl::Status SaveMessage(const std::filesystem::path& path,
                         const google::protobuf::MessageLite& message);

// Reads a file written by SaveMessage. Returns NOT_FOUND if `path` does not exist, or an error of
// ReadFrame.
absl::Status LoadMessage(const std::filesystem::path& path, google::protobuf::MessageLite& message);

}  // namespace whorl::file
