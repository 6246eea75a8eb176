#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "storage/file/big_endian.h"
#include "whorl/internal/v1/records.pb.h"

namespace whorl {
namespace pb = internal::v1;
}

namespace whorl::shard {

// Returns the FNV-1a hash of `bytes`, mixed by the SplitMix64 finalizer. Stored data depends on the
// result, so it must not change.
constexpr uint64_t ComputeStableHash(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9;
  hash = (hash ^ hash >> 27) * 0x94d049bb133111eb;
  return hash ^ hash >> 31;
}

// Returns the key that identifies a subject across galleries. Keys sort by `gallery_id`, then by
// `subject_id`.
inline std::string MakeSubjectKey(uint64_t gallery_id, std::string_view subject_id) {
  return file::EncodeBigEndian64(gallery_id).append(subject_id);
}

// Returns the subject key for a `message` that has the fields `gallery_id` and `subject_id`.
template <typename Message>
std::string MakeSubjectKey(const Message& message) {
  return MakeSubjectKey(message.gallery_id(), message.subject_id());
}

// Returns a record that holds only the IDs encoded in the subject key `key`.
inline pb::SubjectRecord MakeEmptyRecord(std::string_view key) {
  pb::SubjectRecord record;
  record.set_gallery_id(file::DecodeBigEndian64(key));
  record.set_subject_id(key.substr(sizeof(uint64_t)));
  return record;
}

// Returns whether `record` has no encounter, pending enrollment, tombstone or request history.
inline bool IsEmptyRecord(const pb::SubjectRecord& record) {
  return record.encounters().empty() && !record.has_pending() && record.erased_uids().empty() &&
         record.requests().empty();
}

// Returns pointers to the encounters of `record` whose templates are stored: the committed ones,
// followed by the pending one.
inline std::vector<const pb::EncounterRecord*> GetStoredEncounters(
    const pb::SubjectRecord& record) {
  std::vector<const pb::EncounterRecord*> encounters;
  encounters.reserve(record.encounters_size() + 1);
  for (const pb::EncounterRecord& encounter : record.encounters()) encounters.push_back(&encounter);
  if (record.has_pending()) encounters.push_back(&record.pending().encounter());
  return encounters;
}

// Returns the shard of the subject key `key`. Shards are equal ranges of the key's hash.
inline uint32_t ComputeShardIndex(std::string_view key, uint32_t shard_count) {
  return (ComputeStableHash(key) >> 32) * shard_count >> 32;
}

}  // namespace whorl::shard
