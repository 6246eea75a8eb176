#include "storage/encryption/key.h"

#include <absl/log/check.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <algorithm>
#include <memory>
#include <span>

#include "storage/file/big_endian.h"

namespace whorl::encryption {
namespace {

// A ciphertext is the salt, the encrypted bytes and the authentication tag.
constexpr size_t kSaltBytes = 32;
constexpr size_t kTagBytes = 16;
constexpr size_t kBlockBytes = 16;
// Each message is encrypted with its own derived key, so the nonce can be constant.
constexpr std::array<unsigned char, 12> kNonce = {};

using CipherContext = std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)>;

const unsigned char* AsUnsignedBytes(std::span<const char> bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

// Aborts on failure, which OpenSSL reports only if memory is exhausted.
CipherContext InitializeCipher(const EVP_CIPHER* algorithm, const Key& key,
                               const unsigned char* initialization_vector, bool encrypt) {
  CipherContext cipher(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  CHECK(cipher != nullptr &&
        EVP_CipherInit_ex2(cipher.get(), algorithm, AsUnsignedBytes(key.bytes()),
                           initialization_vector, encrypt, nullptr) == 1);
  return cipher;
}

// If `output` is null, `input` is authenticated but not encrypted.
void UpdateCipher(const CipherContext& cipher, std::string_view input, char* output) {
  int output_size = 0;
  CHECK(input.empty() || EVP_CipherUpdate(cipher.get(), reinterpret_cast<unsigned char*>(output),
                                          &output_size, AsUnsignedBytes(input), input.size()) == 1);
}

bool FinalizeCipher(const CipherContext& cipher) {
  std::array<unsigned char, kBlockBytes> unused_output = {};
  int output_size = 0;
  return EVP_CipherFinal_ex(cipher.get(), unused_output.data(), &output_size) == 1;
}

}  // namespace

std::string GenerateRandomBytes(size_t byte_count) {
  std::string bytes(byte_count, '\0');
  CHECK_EQ(RAND_priv_bytes(reinterpret_cast<unsigned char*>(bytes.data()), byte_count), 1);
  return bytes;
}

Key Key::GenerateRandom() {
  Key key;
  std::ranges::copy(GenerateRandomBytes(kSizeBytes), key.bytes_.begin());
  return key;
}

std::optional<Key> Key::FromBytes(std::string_view bytes) {
  if (bytes.size() != kSizeBytes) return std::nullopt;
  Key key;
  std::ranges::copy(bytes, key.bytes_.begin());
  return key;
}

Key Key::DeriveKey(std::string_view salt) const {
  Key key;
  CHECK(HMAC(EVP_sha256(), bytes_.data(), kSizeBytes, AsUnsignedBytes(salt), salt.size(),
             key.bytes_.data(), nullptr) != nullptr);
  return key;
}

std::string Key::Encrypt(std::string_view plaintext, std::string_view associated_data) const {
  std::string ciphertext = GenerateRandomBytes(kSaltBytes);
  const CipherContext cipher =
      InitializeCipher(EVP_aes_256_gcm(), DeriveKey(ciphertext), kNonce.data(), true);
  ciphertext.resize(kSaltBytes + plaintext.size() + kTagBytes);
  UpdateCipher(cipher, associated_data, nullptr);
  UpdateCipher(cipher, plaintext, &ciphertext[kSaltBytes]);
  CHECK(FinalizeCipher(cipher) &&
        EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_AEAD_GET_TAG, kTagBytes,
                            &ciphertext[ciphertext.size() - kTagBytes]) == 1);
  return ciphertext;
}

std::optional<std::string> Key::Decrypt(std::string_view ciphertext,
                                        std::string_view associated_data) const {
  if (ciphertext.size() < kSaltBytes + kTagBytes) return std::nullopt;
  const CipherContext cipher = InitializeCipher(
      EVP_aes_256_gcm(), DeriveKey(ciphertext.substr(0, kSaltBytes)), kNonce.data(), false);
  std::string plaintext(ciphertext.size() - kSaltBytes - kTagBytes, '\0');
  std::string tag(ciphertext.substr(ciphertext.size() - kTagBytes));
  UpdateCipher(cipher, associated_data, nullptr);
  UpdateCipher(cipher, ciphertext.substr(kSaltBytes, plaintext.size()), plaintext.data());
  CHECK_EQ(EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_AEAD_SET_TAG, kTagBytes, tag.data()), 1);
  if (!FinalizeCipher(cipher)) return std::nullopt;
  return plaintext;
}

void Key::ApplyKeystream(uint64_t offset, char* bytes, size_t byte_count) const {
  // Fetched once, because each algorithm lookup takes a lock.
  static const EVP_CIPHER* const kCounterMode = EVP_CIPHER_fetch(nullptr, "AES-256-CTR", nullptr);
  const std::string counter =
      file::EncodeBigEndian64(0) + file::EncodeBigEndian64(offset / kBlockBytes);
  const CipherContext cipher =
      InitializeCipher(kCounterMode, *this, AsUnsignedBytes(counter), true);
  std::array<char, kBlockBytes> skipped_bytes = {};
  UpdateCipher(cipher, {skipped_bytes.data(), offset % kBlockBytes}, skipped_bytes.data());
  UpdateCipher(cipher, {bytes, byte_count}, bytes);
}

}  // namespace whorl::encryption
