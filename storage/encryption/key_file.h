#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <filesystem>
#include <optional>

#include "storage/encryption/key.h"

// Envelope encryption of directories; see docs/security.md. Each directory has its own random data
// key, stored wrapped by a master key from the operator's key file. Rotation only rewraps it.
namespace whorl::encryption {

// Prepends a new random master key to `key_file`, creating the file if necessary. Returns the
// resulting number of keys.
absl::StatusOr<int> AddKey(const std::filesystem::path& key_file);

enum class AccessMode : uint8_t {
  kRead,
  kWrite,   // Rewraps the data key with the first master key if another one wraps it.
  kCreate,  // Like kWrite, for a directory without data: generates a data key if there is none.
};

// Returns the data key of `directory`, or nullopt if it is not encrypted and `key_file` is empty.
// Returns FAILED_PRECONDITION, without modifying anything, if `key_file` does not match the
// directory's encryption state or holds no key that unwraps the data key.
absl::StatusOr<std::optional<Key>> UnlockDirectory(const std::filesystem::path& directory,
                                                   const std::filesystem::path& key_file,
                                                   AccessMode mode);

}  // namespace whorl::encryption
