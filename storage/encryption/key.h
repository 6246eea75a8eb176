#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace whorl::encryption {

// A 256-bit secret key. Thread-safe.
class Key {
 public:
  static constexpr size_t kSizeBytes = 32;

  static Key GenerateRandom();
  // Returns nullopt unless `bytes` has length kSizeBytes.
  static std::optional<Key> FromBytes(std::string_view bytes);

  // Returns HMAC-SHA256(key, `salt`): an independent key for each `salt`.
  Key DeriveKey(std::string_view salt) const;

  // Encrypts and authenticates `plaintext` with AES-256-GCM. `associated_data` is authenticated but
  // not stored, so Decrypt must be given the same value.
  std::string Encrypt(std::string_view plaintext, std::string_view associated_data) const;
  // Returns nullopt if the key or `associated_data` differs, or if `ciphertext` was modified.
  std::optional<std::string> Decrypt(std::string_view ciphertext,
                                     std::string_view associated_data) const;

  // Encrypts or decrypts in place, with AES-256-CTR, the `byte_count` bytes at `offset` of a
  // stream. A key must be used for only one stream.
  void ApplyKeystream(uint64_t offset, char* bytes, size_t byte_count) const;

  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(bytes_.data()), kSizeBytes};
  }

 private:
  Key() = default;

  std::array<unsigned char, kSizeBytes> bytes_ = {};
};

// Returns `byte_count` cryptographically secure random bytes.
std::string GenerateRandomBytes(size_t byte_count);

}  // namespace whorl::encryption
