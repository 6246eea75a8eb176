#pragma once

#include <memory>

#include "storage/encryption/key.h"

namespace rocksdb {
class Env;
}

namespace whorl::encryption {

// Returns an environment that encrypts RocksDB's tables, logs and manifests, each with its own key
// derived from `key`. `base_env` must outlive the result.
std::shared_ptr<rocksdb::Env> MakeEncryptedEnv(rocksdb::Env& base_env, const Key& key);

}  // namespace whorl::encryption
