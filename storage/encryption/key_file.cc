#include "storage/encryption/key_file.h"

#include <absl/status/status_macros.h>
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>

#include <vector>

#include "storage/file/files.h"
#include "storage/file/frame.h"

namespace whorl::encryption {
namespace {

// The name of the file that holds the wrapped data key, and also the key's associated data.
constexpr std::string_view kDataKeyFile = "KEY";

// Returns the master keys in `text`, of which the first is the current one.
absl::StatusOr<std::vector<Key>> ParseMasterKeys(std::string_view text,
                                                 const std::string& file_name) {
  std::vector<Key> keys;
  int line_number = 0;
  for (std::string_view line : absl::StrSplit(text, '\n')) {
    ++line_number;
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line.starts_with('#')) continue;
    std::string bytes;
    const std::optional<Key> key =
        absl::HexStringToBytes(line, &bytes) ? Key::FromBytes(bytes) : std::nullopt;
    if (!key) {
      return absl::InvalidArgumentError(
          absl::StrCat(file_name, ", line ", line_number,
                       ": a key must be 64 hexadecimal digits; `whorl key add` generates one"));
    }
    keys.push_back(*key);
  }
  if (keys.empty()) return absl::InvalidArgumentError(absl::StrCat(file_name, " contains no key"));
  return keys;
}

absl::Status SaveWrappedKey(const std::filesystem::path& path, const Key& data_key,
                            const Key& master_key) {
  return file::ReplaceFile(path,
                           file::EncodeFrame(master_key.Encrypt(data_key.bytes(), kDataKeyFile)));
}

}  // namespace

absl::StatusOr<int> AddKey(const std::filesystem::path& key_file) {
  const absl::StatusOr<std::string> old_text = file::ReadSecretFile(key_file);
  if (!absl::IsNotFound(old_text.status())) {
    ABSL_RETURN_IF_ERROR(old_text.status());
    ABSL_RETURN_IF_ERROR(ParseMasterKeys(*old_text, key_file).status());
  }
  const std::string new_text = absl::StrCat(absl::BytesToHexString(Key::GenerateRandom().bytes()),
                                            "\n", old_text.value_or(""));
  ABSL_RETURN_IF_ERROR(file::ReplaceFile(key_file, new_text));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Key> keys, ParseMasterKeys(new_text, key_file));
  return keys.size();
}

absl::StatusOr<std::optional<Key>> UnlockDirectory(const std::filesystem::path& directory,
                                                   const std::filesystem::path& key_file,
                                                   AccessMode mode) {
  const auto make_error = [&](const auto&... message_parts) {
    return absl::FailedPreconditionError(absl::StrCat(directory.string(), message_parts...));
  };
  const std::filesystem::path data_key_path = directory / kDataKeyFile;
  const absl::StatusOr<file::File> data_key_file = file::File::Open(data_key_path, O_RDONLY);
  if (!absl::IsNotFound(data_key_file.status())) ABSL_RETURN_IF_ERROR(data_key_file.status());
  if (key_file.empty()) {
    if (data_key_file.ok()) return make_error(" is encrypted: --key-file is required");
    return std::nullopt;
  }
  ABSL_ASSIGN_OR_RETURN(const std::string text, file::ReadSecretFile(key_file));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Key> master_keys, ParseMasterKeys(text, key_file));
  if (!data_key_file.ok()) {
    if (mode != AccessMode::kCreate) {
      return make_error(" is not encrypted, or its ", kDataKeyFile,
                        " file is missing: omit --key-file; only a new directory can be encrypted");
    }
    const Key data_key = Key::GenerateRandom();
    ABSL_RETURN_IF_ERROR(SaveWrappedKey(data_key_path, data_key, master_keys.front()));
    return data_key;
  }

  int64_t offset = 0;
  ABSL_ASSIGN_OR_RETURN(const std::string wrapped_key, file::ReadFrame(*data_key_file, offset));
  for (const Key& master_key : master_keys) {
    const std::optional<Key> data_key =
        Key::FromBytes(master_key.Decrypt(wrapped_key, kDataKeyFile).value_or(""));
    if (!data_key) continue;
    if (mode != AccessMode::kRead && &master_key != &master_keys.front()) {
      ABSL_RETURN_IF_ERROR(data_key_file->Lock());
      ABSL_RETURN_IF_ERROR(SaveWrappedKey(data_key_path, *data_key, master_keys.front()));
    }
    return data_key;
  }
  return make_error(" was encrypted with another key: ", key_file.string(),
                    " is the wrong key file");
}

}  // namespace whorl::encryption
