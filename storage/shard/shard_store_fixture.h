#pragma once

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <gtest/gtest.h>
#include <rocksdb/env.h>

#include <array>
#include <map>
#include <random>

#include "storage/shard/shard_store.h"
#include "storage/testing/faulty_file_system.h"
#include "storage/testing/status_matchers.h"
#include "storage/testing/test_files.h"

namespace whorl::shard {

// A store on a file system with fault injection, and an in-memory model of its expected content.
class ShardStoreTest : public testing::Test {
 protected:
  // Maps each subject key to one template per encounter.
  using Model = std::map<std::string, std::vector<std::string>>;

  void SetUp() override {
    identity_.set_cluster_id("test");
    identity_.set_shard_count(1);
    store_ = ShardStore::Create(directory_, identity_, {}, context_).value();
  }

  absl::Status ReopenStore(const std::filesystem::path& directory) {
    store_.reset();
    ABSL_ASSIGN_OR_RETURN(store_, ShardStore::Open(directory, identity_, context_));
    return absl::OkStatus();
  }

  absl::Status WriteChange(const pb::SubjectChange& change) {
    return store_->Write(std::array{&change}, {}).status();
  }

  // Adds or removes one encounter for each of up to four subjects, in a single write.
  absl::Status WriteRandomBatch() {
    attempted_model_ = model_;
    std::map<std::string, pb::SubjectChange> changes;
    for (int remaining_count = 1 + random_() % 4; remaining_count > 0; --remaining_count) {
      const uint64_t gallery_id = 1 + random_() % 2;
      const std::string key = MakeSubjectKey(gallery_id, absl::StrCat("s", random_() % 30));
      if (changes.contains(key)) continue;
      pb::SubjectChange& change = changes[key];
      std::vector<std::string>& templates = attempted_model_[key];
      if (!templates.empty() && random_() % 5 < 2) {
        const auto removed_template = templates.begin() + random_() % templates.size();
        removed_templates_.push_back(*removed_template);
        templates.erase(removed_template);
      } else {
        templates.push_back(absl::StrCat("template ", random_(), std::string(200, '.')));
        pb::EncounterData& data = *change.add_data();
        data.set_uid(ComputeStableHash(templates.back()));
        data.add_templates(templates.back());
        data.set_index_entry(templates.back());
      }
      *change.mutable_record() = MakeEmptyRecord(key);
      for (const std::string& template_bytes : templates) {
        change.mutable_record()->add_encounters()->set_uid(ComputeStableHash(template_bytes));
      }
      if (templates.empty()) attempted_model_.erase(key);
    }
    std::vector<const pb::SubjectChange*> batch;
    batch.reserve(changes.size());
    for (const auto& [key, change] : changes) batch.push_back(&change);
    ABSL_RETURN_IF_ERROR(store_->Write(batch, {}).status());
    model_ = attempted_model_;
    return absl::OkStatus();
  }

  void WriteRandomBatches(int batch_count) {
    for (int i = 0; i < batch_count; ++i) ASSERT_OK(WriteRandomBatch());
  }

  // Returns the content of `store`, or an error if records, templates and index rows disagree.
  static absl::StatusOr<Model> ReadModel(const ShardStore& store) {
    Model record_model, index_model;
    absl::Status status;
    status.Update(store.VisitRecords("", [&](pb::SubjectRecord& record) {
      auto subject = store.ReadSubject(MakeSubjectKey(record));
      status.Update(subject.ok() ? store.ReadIndexEntries(*subject) : subject.status());
      if (!status.ok()) return false;
      for (const auto& data : subject->data()) {
        EXPECT_EQ(data.index_entry(), data.templates(0));
        record_model[MakeSubjectKey(record)].push_back(data.templates(0));
      }
      return true;
    }));
    status.Update(store.VisitIndexRows([&](pb::IndexRow& row) {
      index_model[MakeSubjectKey(row)].assign(row.entries().begin(), row.entries().end());
      return absl::OkStatus();
    }));
    ABSL_RETURN_IF_ERROR(status);
    if (record_model != index_model) return absl::UnknownError("index rows differ from records");
    return record_model;
  }

  const storage_testing::TemporaryDirectory root_;
  const std::filesystem::path directory_ = root_ / "store";
  const std::filesystem::path clone_directory_ = root_ / "clone";
  const std::shared_ptr<storage_testing::FaultyFileSystem> file_system_ =
      std::make_shared<storage_testing::FaultyFileSystem>();
  const std::unique_ptr<rocksdb::Env> env_ = rocksdb::NewCompositeEnv(file_system_);
  const StorageContext context_{env_.get()};
  pb::StoreIdentity identity_;
  std::unique_ptr<ShardStore> store_;
  std::mt19937_64 random_{1};
  Model model_;            // After the last successful write.
  Model attempted_model_;  // After the last write, had it succeeded.
  std::vector<std::string> removed_templates_;
};

}  // namespace whorl::shard
