#include "storage/shard/log_integrity.h"

#include <absl/crc/crc32c.h>
#include <absl/strings/str_cat.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "storage/file/big_endian.h"
#include "storage/file/frame.h"

namespace whorl::shard {
namespace {

constexpr std::string_view kManifestSizeFile = "FLUSHED";

// From RocksDB's db/log_format.h. A record consists of fragments, which do not cross blocks. A
// fragment's header is a 4-byte checksum, a 2-byte length and the type.
constexpr size_t kBlockBytes = 32 * 1024, kHeaderBytes = 7;
constexpr uint8_t kFullType = 1, kFirstType = 2, kLastType = 4;

struct LogFragment {
  uint8_t type = 0;
  size_t size = 0;  // Includes the header.
};

// Returns the data fragment at `offset` of `log`, if there is one with a valid checksum.
std::optional<LogFragment> ParseLogFragment(std::string_view log, size_t offset) {
  const std::string_view block = log.substr(offset, kBlockBytes - offset % kBlockBytes);
  if (block.size() < kHeaderBytes) return std::nullopt;
  const auto get_byte = [&](size_t index) -> uint32_t {
    return static_cast<uint8_t>(block[index]);
  };
  const LogFragment fragment = {.type = static_cast<uint8_t>(block[6]),
                                .size = kHeaderBytes + (get_byte(4) | get_byte(5) << 8)};
  if (fragment.type < kFullType || fragment.type > kLastType || fragment.size > block.size()) {
    return std::nullopt;
  }
  constexpr uint32_t kChecksumMaskDelta = 0xa282ead8;  // From RocksDB's util/crc32c.h.
  const auto checksum =
      static_cast<uint32_t>(absl::ComputeCrc32c(block.substr(6, fragment.size - 6)));
  const uint32_t stored_checksum =
      get_byte(0) | get_byte(1) << 8 | get_byte(2) << 16 | get_byte(3) << 24;
  if (std::rotr(checksum, 15) + kChecksumMaskDelta != stored_checksum) return std::nullopt;
  return fragment;
}

// Returns the offset of the last record of `log`, if that record is invalid and no other is.
std::optional<size_t> FindInvalidLastRecord(std::string_view log) {
  size_t record_offset = 0, offset = 0;
  while (offset < log.size()) {
    if (const size_t padding = kBlockBytes - offset % kBlockBytes; padding < kHeaderBytes) {
      offset += padding;
      continue;
    }
    const std::optional<LogFragment> fragment = ParseLogFragment(log, offset);
    if (!fragment) break;
    offset += fragment->size;
    if (fragment->type == kFullType || fragment->type == kLastType) record_offset = offset;
  }
  if (offset >= log.size()) return std::nullopt;
  for (; offset < log.size(); ++offset) {
    const std::optional<LogFragment> fragment = ParseLogFragment(log, offset);
    if (fragment && fragment->type <= kFirstType) return std::nullopt;
  }
  return record_offset;
}

// Returns the files in RocksDB's log format: write-ahead logs and manifests.
std::vector<std::filesystem::path> ListLogFiles(const std::filesystem::path& directory) {
  std::vector<std::filesystem::path> log_paths;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(directory, error)) {
    const std::filesystem::path& path = entry.path();
    if (path.extension() == ".log" || path.filename().string().starts_with("MANIFEST-")) {
      log_paths.push_back(path);
    }
  }
  return log_paths;
}

bool HasRecycledRecordType(rocksdb::Env& env, const std::filesystem::path& log_path) {
  constexpr auto kRecycledTypes = std::to_array<uint8_t>({5, 6, 7, 8, 11, 131});
  std::unique_ptr<rocksdb::SequentialFile> file;
  if (!env.NewSequentialFile(log_path, &file, {}).ok()) return false;
  std::string buffer(kBlockBytes, '\0');
  for (rocksdb::Slice block;
       file->Read(kBlockBytes, &block, buffer.data()).ok() && !block.empty();) {
    const auto get_byte = [&](size_t index) { return static_cast<uint8_t>(block[index]); };
    for (size_t offset = 0; offset + kHeaderBytes <= block.size();
         offset += kHeaderBytes + (get_byte(offset + 4) | get_byte(offset + 5) << 8)) {
      if (std::ranges::contains(kRecycledTypes, get_byte(offset + 6))) return true;
    }
  }
  return false;
}

}  // namespace

rocksdb::Status CheckLogRecordTypes(rocksdb::Env& env, const std::filesystem::path& directory) {
  for (const std::filesystem::path& log_path : ListLogFiles(directory)) {
    if (HasRecycledRecordType(env, log_path)) {
      return rocksdb::Status::Corruption("invalid log record type", log_path.string());
    }
  }
  return rocksdb::Status::OK();
}

bool TrimTrailingLogZeros(const std::filesystem::path& directory) {
  // The last record may itself end in zeros, so retain the maximum number of zeros that RocksDB
  // accepts as the torn header of a following record.
  constexpr size_t kRetainedZeroCount = 6;
  bool trimmed = false;
  std::error_code error;
  for (const std::filesystem::path& path : ListLogFiles(directory)) {
    const absl::StatusOr<file::File> file = file::File::Open(path, O_RDONLY);
    const uintmax_t size = std::filesystem::file_size(path, error);
    if (!file.ok() || error) continue;
    const std::string bytes = file->ReadAt(0, size).value_or("");
    const size_t trimmed_size = bytes.find_last_not_of('\0') + 1 + kRetainedZeroCount;
    if (trimmed_size >= bytes.size()) continue;
    std::filesystem::resize_file(path, trimmed_size, error);
    trimmed |= !error;
  }
  return trimmed;
}

bool TrimPartlyWrittenRecord(rocksdb::Env& env, const std::filesystem::path& directory) {
  constexpr size_t kSectorBytes = 512;
  std::vector<std::filesystem::path> paths = ListLogFiles(directory);
  std::erase_if(paths, [](const auto& path) { return path.extension() != ".log"; });
  if (paths.empty()) return false;
  const std::filesystem::path path = std::ranges::max(paths, {}, [](const auto& log_path) {
    return std::pair(log_path.native().size(), log_path);
  });
  // `env` may decrypt the file and hide a prefix, but the zeros are in the raw bytes.
  std::string log, raw_bytes;
  if (!rocksdb::ReadFileToString(&env, path, &log).ok() ||
      !rocksdb::ReadFileToString(rocksdb::Env::Default(), path, &raw_bytes).ok()) {
    return false;
  }
  const std::optional<size_t> record_offset = FindInvalidLastRecord(log);
  if (!record_offset) return false;
  const size_t raw_offset = *record_offset + raw_bytes.size() - log.size();
  bool has_hole = false;
  for (size_t offset = raw_offset; offset < raw_bytes.size() && !has_hole;) {
    const std::string_view sector =
        std::string_view(raw_bytes).substr(offset, kSectorBytes - offset % kSectorBytes);
    has_hole = sector.find_first_not_of('\0') == std::string_view::npos;
    offset += sector.size();
  }
  std::error_code error;
  if (has_hole) std::filesystem::resize_file(path, raw_offset, error);
  return has_hole && !error;
}

void ManifestSizeGuard::SaveManifestSize(rocksdb::DB& db) {
  const absl::MutexLock lock(mutex_);
  std::vector<std::string> file_names;
  uint64_t size = 0;
  const absl::StatusOr<file::File> file =
      file::File::Open(directory_ / kManifestSizeFile, O_WRONLY | O_CREAT);
  if (!file.ok() || !db.GetLiveFiles(file_names, &size, /*flush_memtable=*/false).ok()) return;
  for (const std::string& name : file_names) {
    if (name.starts_with("/MANIFEST-")) {
      file->WriteAt(0, file::EncodeFrame(file::EncodeBigEndian64(size) + name)).IgnoreError();
    }
  }
}

absl::Status ManifestSizeGuard::CheckManifestSize(rocksdb::Env& env) const {
  const absl::StatusOr<file::File> file =
      file::File::Open(directory_ / kManifestSizeFile, O_RDONLY);
  int64_t offset = 0;
  const std::string payload = file.ok() ? file::ReadFrame(*file, offset).value_or("") : "";
  if (payload.size() <= sizeof(uint64_t)) return absl::OkStatus();
  const std::string path = directory_.string() + payload.substr(sizeof(uint64_t));
  // A missing manifest was either replaced by a newer one or is reported by RocksDB.
  uint64_t size = 0;
  if (!env.GetFileSize(path, &size).ok() || size >= file::DecodeBigEndian64(payload)) {
    return absl::OkStatus();
  }
  return absl::DataLossError(absl::StrCat(path, " is truncated: expected at least ",
                                          file::DecodeBigEndian64(payload), " bytes, actual ",
                                          size));
}

}  // namespace whorl::shard
