#include "storage/encryption/encrypted_env.h"

#include <rocksdb/env_encryption.h>

#include <algorithm>

namespace whorl::encryption {
namespace {

using rocksdb::IOStatus;
using rocksdb::Status;

// The length of the random file prefix from which the file's key is derived.
constexpr size_t kFileSaltBytes = 32;

// Encrypts a whole buffer per cipher call. RocksDB's own stream makes one call per 16 bytes.
class CounterModeStream final : public rocksdb::BlockAccessCipherStream {
 public:
  explicit CounterModeStream(const Key& key) : key_(key) {}

  size_t BlockSize() override { return 1; }
  Status Encrypt(uint64_t offset, char* bytes, size_t byte_count) override {
    key_.ApplyKeystream(offset, bytes, byte_count);
    return Status::OK();
  }
  Status Decrypt(uint64_t offset, char* bytes, size_t byte_count) override {
    return Encrypt(offset, bytes, byte_count);
  }

 private:
  void AllocateScratch(std::string&) override {}
  Status EncryptBlock(uint64_t block_index, char* byte, char*) override {
    return Encrypt(block_index, byte, 1);
  }
  Status DecryptBlock(uint64_t block_index, char* byte, char*) override {
    return Encrypt(block_index, byte, 1);
  }

  const Key key_;
};

class CounterModeProvider final : public rocksdb::EncryptionProvider {
 public:
  explicit CounterModeProvider(const Key& key) : key_(key) {}

  const char* Name() const override { return "WhorlAes256Ctr"; }
  size_t GetPrefixLength() const override { return kFileSaltBytes; }
  Status CreateNewPrefix(const std::string&, char* prefix, size_t length) const override {
    std::ranges::copy(GenerateRandomBytes(length), prefix);
    return Status::OK();
  }
  Status AddCipher(const std::string&, const char*, size_t, bool) override {
    return Status::NotSupported();
  }
  // A short `salt` is harmless: a file truncated within its salt has no data to decrypt.
  Status CreateCipherStream(const std::string&, const rocksdb::EnvOptions&, rocksdb::Slice& salt,
                            std::unique_ptr<rocksdb::BlockAccessCipherStream>* stream) override {
    *stream = std::make_unique<CounterModeStream>(key_.DeriveKey(salt.ToStringView()));
    return Status::OK();
  }

 private:
  const Key key_;
};

// Prevents reopening a file for writing, because rewriting an offset would reuse its keystream.
// RocksDB reopens a log only to release preallocated space, and tolerates the failure.
class WriteOnceFileSystem final : public rocksdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;

  const char* Name() const override { return "WhorlWriteOnce"; }
  IOStatus ReopenWritableFile(const std::string&, const rocksdb::FileOptions&,
                              std::unique_ptr<rocksdb::FSWritableFile>*,
                              rocksdb::IODebugContext*) override {
    return IOStatus::NotSupported();
  }
};

}  // namespace

std::shared_ptr<rocksdb::Env> MakeEncryptedEnv(rocksdb::Env& base_env, const Key& key) {
  return rocksdb::NewCompositeEnv(std::make_shared<WriteOnceFileSystem>(rocksdb::NewEncryptedFS(
      base_env.GetFileSystem(), std::make_shared<CounterModeProvider>(key))));
}

}  // namespace whorl::encryption
