#include "storage/encryption/key.h"

#include <absl/strings/escaping.h>
#include <gtest/gtest.h>

namespace whorl::encryption {
namespace {

TEST(KeyTest, FromBytesRequiresExactSize) {
  EXPECT_FALSE(Key::FromBytes(std::string(31, 'k')).has_value());
  EXPECT_FALSE(Key::FromBytes(std::string(33, 'k')).has_value());
  EXPECT_EQ(Key::FromBytes(std::string(32, 'k')).value_or(Key::GenerateRandom()).bytes(),
            std::string(32, 'k'));
}

TEST(KeyTest, DerivedKeyDependsOnlyOnKeyAndSalt) {
  const Key key = Key::GenerateRandom();
  EXPECT_EQ(key.DeriveKey("a").bytes(), key.DeriveKey("a").bytes());
  EXPECT_NE(key.DeriveKey("a").bytes(), key.DeriveKey("b").bytes());
  EXPECT_NE(key.DeriveKey("a").bytes(), Key::GenerateRandom().DeriveKey("a").bytes());
}

TEST(KeyTest, EncryptionIsRandomizedAndReversible) {
  const Key key = Key::GenerateRandom();
  for (const char* plaintext : {"", "a secret template"}) {
    const std::string ciphertext = key.Encrypt(plaintext, "context");
    EXPECT_NE(ciphertext, key.Encrypt(plaintext, "context"));
    EXPECT_FALSE(ciphertext.contains("secret"));
    EXPECT_EQ(key.Decrypt(ciphertext, "context"), plaintext);
  }
}

TEST(KeyTest, DecryptRejectsDifferentKeyOrAssociatedData) {
  const Key key = Key::GenerateRandom();
  const std::string ciphertext = key.Encrypt("plaintext", "context");
  EXPECT_EQ(key.Decrypt(ciphertext, "other context"), std::nullopt);
  EXPECT_EQ(Key::GenerateRandom().Decrypt(ciphertext, "context"), std::nullopt);
}

TEST(KeyTest, DecryptRejectsAnyBitFlipOrTruncation) {
  const Key key = Key::GenerateRandom();
  const std::string ciphertext = key.Encrypt("plaintext", "");
  for (size_t offset = 0; offset < ciphertext.size(); ++offset) {
    std::string modified_ciphertext = ciphertext;
    modified_ciphertext[offset] ^= 1;
    EXPECT_EQ(key.Decrypt(modified_ciphertext, ""), std::nullopt) << offset;
    EXPECT_EQ(key.Decrypt(ciphertext.substr(0, offset), ""), std::nullopt) << offset;
  }
}

TEST(KeyTest, KeystreamIsAes256CtrWithZeroInitialCounter) {
  std::string keystream(32, '\0');
  Key::FromBytes(std::string(32, '\0'))
      .value_or(Key::GenerateRandom())
      .ApplyKeystream(0, keystream.data(), keystream.size());
  EXPECT_EQ(absl::BytesToHexString(keystream),
            "dc95c078a2408989ad48a21492842087530f8afbc74536b9a963b4f1c4cb738b");
}

TEST(KeyTest, KeystreamSupportsUnalignedOffsets) {
  const Key key = Key::GenerateRandom();
  const std::string plaintext(5000, 'p');
  std::string ciphertext = plaintext;
  key.ApplyKeystream(0, ciphertext.data(), ciphertext.size());
  for (size_t offset = 0; offset < plaintext.size(); offset += 7) {
    std::string suffix = ciphertext.substr(offset);
    key.ApplyKeystream(offset, suffix.data(), suffix.size());
    EXPECT_EQ(suffix, plaintext.substr(offset));
  }
}

}  // namespace
}  // namespace whorl::encryption
