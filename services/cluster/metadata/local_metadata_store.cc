#include <absl/status/status_macros.h>
#include <absl/synchronization/mutex.h>

#include "services/cluster/metadata/metadata_store.h"
#include "storage/file/frame.h"
#include "storage/shard/subject_key.h"

namespace whorl::metadata {
namespace {

class LocalMetadataStore : public MetadataStore {
 public:
  LocalMetadataStore(std::filesystem::path path, pb::LocalMetadata persisted)
      : path_(std::move(path)), persisted_(std::move(persisted)) {}

  absl::StatusOr<MetadataRecords> ReadAll() override {
    const absl::MutexLock lock(mutex_);
    MetadataRecords records = leased_records_;
    records.insert(persisted_.values().begin(), persisted_.values().end());
    return records;
  }

  absl::StatusOr<std::string> CompareAndSwap(const std::string& key, const std::string& expected,
                                             const std::string& value) override {
    const absl::MutexLock lock(mutex_);
    if (std::string current = GetValue(key); current != expected) return current;
    ABSL_RETURN_IF_ERROR(PersistValue(key, value));
    return value;
  }

  absl::Status Put(const std::string& key, const std::string& value) override {
    const absl::MutexLock lock(mutex_);
    return GetValue(key) == value ? absl::OkStatus() : PersistValue(key, value);
  }

  absl::Status CheckWritable() override { return absl::OkStatus(); }

  absl::Status RenewLease(const std::string& key, const std::string& value) override {
    const absl::MutexLock lock(mutex_);
    if (std::exchange(leased_records_[key], value) != value && listener_) listener_();
    return absl::OkStatus();
  }

  void RevokeLease() override {}

  void Watch(std::function<void()> listener) override {
    const absl::MutexLock lock(mutex_);
    listener_ = std::move(listener);
  }

 private:
  std::string GetValue(const std::string& key) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const auto entry = persisted_.values().find(key);
    return entry == persisted_.values().end() ? "" : entry->second;
  }

  absl::Status PersistValue(const std::string& key, const std::string& value)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    pb::LocalMetadata updated = persisted_;
    (*updated.mutable_values())[key] = value;
    if (value.empty()) updated.mutable_values()->erase(key);
    ABSL_RETURN_IF_ERROR(file::SaveMessage(path_, updated));
    persisted_ = std::move(updated);
    if (listener_) listener_();
    return absl::OkStatus();
  }

  const std::filesystem::path path_;
  absl::Mutex mutex_;
  pb::LocalMetadata persisted_ ABSL_GUARDED_BY(mutex_);
  MetadataRecords leased_records_ ABSL_GUARDED_BY(mutex_);
  std::function<void()> listener_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<std::unique_ptr<MetadataStore>> OpenLocalMetadata(
    const std::filesystem::path& path) {
  pb::LocalMetadata persisted;
  if (absl::Status status = file::LoadMessage(path, persisted);
      !status.ok() && !absl::IsNotFound(status)) {
    return status;
  }
  return std::make_unique<LocalMetadataStore>(path, std::move(persisted));
}

}  // namespace whorl::metadata
