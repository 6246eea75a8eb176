// The contents of a node's data directory and backups, with and without a key.

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include <map>
#include <random>

#include "matcher/print/print_codec.h"
#include "services/common/auth/test_util.h"
#include "services/server/test_node.h"
#include "storage/backup/backup_directory.h"
#include "storage/encryption/key_file.h"

namespace whorl::server {
namespace {

using auth::HasErrorMessage;
using backup::BackupDirectory;
using std::filesystem::path;
using test_support::MakeEnrollRequest;
using test_support::MakeSyntheticSamples;
using test_support::TestClient;
using testing::IsEmpty;

class EncryptionAtRestTest : public testing::Test {
 protected:
  static constexpr int kSubjectCount = 20;
  static constexpr size_t kFragmentBytes = 12;

  static std::string MakeSubjectId(int person) { return absl::StrCat("passport-number-", person); }

  static std::map<path, std::string> ReadFilesRecursively(const path& directory) {
    std::map<path, std::string> files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
      if (entry.is_regular_file()) files[entry.path()] = file::ReadSmallFile(entry.path()).value();
    }
    return files;
  }

  // Adds a random ridge map to the template `encoded`.
  static void AddRidgeMap(int seed, std::string& encoded) {
    std::string_view bytes = encoded;
    print::FingerprintFeatures features = print::DecodePrint(bytes).value();
    CHECK(!features.field.empty());
    std::minstd_rand random(seed + 1);
    features.field.phases.resize(4 * features.field.cells.size());
    for (uint8_t& phase : features.field.phases) {
      phase = 1 + random() % print::RidgeField::kPhaseCount;
    }
    encoded.clear();
    print::EncodePrint(features, encoded);
  }

  absl::Status RestartNode(const std::string& key_file) {
    node_ = nullptr;
    ABSL_ASSIGN_OR_RETURN(node_,
                          Node::Start({.data_directory = data_directory_, .key_file = key_file}));
    return absl::OkStatus();
  }

  TestClient MakeClient() const { return TestClient(node_->address()); }

  // Adds every substring of `secret` of kFragmentBytes bytes to `secret_fragments_`.
  void AddSecretFragments(const std::string& secret) {
    for (size_t offset = 0; offset + kFragmentBytes <= secret.size(); ++offset) {
      const std::string fragment = secret.substr(offset, kFragmentBytes);
      // Sequences of few distinct byte values, as in a mask, occur in any file.
      if (absl::flat_hash_set<char>(fragment.begin(), fragment.end()).size() > 4) {
        secret_fragments_.insert(fragment);
      }
    }
  }

  void EnrollSubjects(int first_person, int person_count) {
    for (int person = first_person; person < first_person + person_count; ++person) {
      v1::EnrollRequest request =
          MakeEnrollRequest(MakeSubjectId(person), MakeSyntheticSamples(person, 1, 1));
      AddRidgeMap(person, *request.mutable_samples(0)->mutable_whorl_template());
      (*request.mutable_attributes())["name"] = absl::StrCat("a private name ", person);
      ASSERT_OK(MakeClient().Enroll(request));
      templates_.push_back(request.samples(0).whorl_template());
      const std::string hex_id =
          absl::BytesToHexString(request.subject_id());  // As RocksDB logs keys.
      for (const std::string& secret :
           {request.subject_id(), hex_id, absl::AsciiStrToUpper(hex_id),
            request.attributes().at("name"), request.samples(0).whorl_template()}) {
        AddSecretFragments(secret);
      }
    }
  }

  // Leaves half of the subjects in table files and half in the write-ahead log, backs them up, and
  // stops the node.
  void PopulateAndBackUp(const std::string& key_file) {
    ASSERT_OK(RestartNode(key_file));
    EnrollSubjects(0, kSubjectCount / 2);
    ASSERT_OK(RestartNode(key_file));
    EnrollSubjects(kSubjectCount / 2, kSubjectCount / 2);
    ASSERT_OK(file::CreateDirectory(backup_directory_));
    const auto stream_backup = [&](BackupDirectory::ChunkCallback write_chunk) {
      grpc::ClientContext context;
      const auto stream = rpc::ClusterStub(MakeClient().channel()).Backup(&context, {});
      for (v1::BackupResponse response; stream->Read(&response);)
        CHECK_OK(write_chunk(response.chunk()));
      CHECK(stream->Finish().ok());
      return pb::BackupManifest();
    };
    ASSERT_OK(BackupDirectory::Open(backup_directory_, key_file)->AddBackup(stream_backup));
    node_ = nullptr;
  }

  // Returns the number of occurrences of secret fragments under `directory`, by file extension.
  std::map<std::string, int> CountSecretFragments(const path& directory) const {
    std::map<std::string, int> counts;
    for (const auto& [file_path, bytes] : ReadFilesRecursively(directory)) {
      for (size_t offset = 0; offset + kFragmentBytes <= bytes.size(); ++offset) {
        if (secret_fragments_.contains(std::string_view(bytes).substr(offset, kFragmentBytes))) {
          ++counts[file_path.extension()];
        }
      }
    }
    return counts;
  }

  void ExpectAllSubjectsIdentified() const {
    for (int person = 0; person < kSubjectCount; ++person) {
      v1::IdentifyRequest request;
      *request.mutable_samples() = MakeSyntheticSamples(person, 1, 1);
      const auto response = MakeClient().CallUnary(&rpc::SearchStub::Identify, request).value();
      ASSERT_FALSE(response.candidates().empty());
      EXPECT_EQ(response.candidates(0).subject_id(), MakeSubjectId(person));
    }
  }

  path CreateKeyFile(std::string_view name) const {
    const path key_file = directory_ / name;
    CHECK_OK(encryption::AddKey(key_file));
    return key_file;
  }

  const storage_testing::TemporaryDirectory directory_;
  const path data_directory_ = directory_ / "data";
  const path backup_directory_ = directory_ / "backups";
  const path key_file_ = CreateKeyFile("key");
  absl::flat_hash_set<std::string> secret_fragments_;
  std::vector<std::string> templates_;  // Of the enrolled subjects.
  std::unique_ptr<Node> node_;
};

// The positive control for EncryptedFilesContainNoPlaintext.
TEST_F(EncryptionAtRestTest, UnencryptedFilesContainPlaintext) {
  PopulateAndBackUp("");
  EXPECT_GT(CountSecretFragments(data_directory_)[".sst"], 100 * kSubjectCount / 2);
  EXPECT_GT(CountSecretFragments(data_directory_)[".log"], 100 * kSubjectCount / 2);
  EXPECT_GT(CountSecretFragments(backup_directory_)[""], 100 * kSubjectCount);
}

TEST_F(EncryptionAtRestTest, ErasureLeavesNoFragmentOfTemplateOrRidgeMap) {
  PopulateAndBackUp("");
  node_ =
      Node::Start({.data_directory = data_directory_, .purge_interval = absl::Milliseconds(100)})
          .value();
  for (int person = 0; person < kSubjectCount; ++person) {
    v1::EraseSubjectRequest request;
    request.set_subject_id(MakeSubjectId(person));
    ASSERT_OK(MakeClient().EraseSubject(request));
  }
  for (int person = 0; person < kSubjectCount; ++person) {
    ASSERT_TRUE(
        storage_testing::WaitUntil([&] { return MakeClient().IsPurged(MakeSubjectId(person)); }));
  }
  node_ = nullptr;
  secret_fragments_.clear();
  for (const std::string& encoded : templates_) AddSecretFragments(encoded);
  EXPECT_THAT(CountSecretFragments(backup_directory_), testing::Not(IsEmpty()));
  EXPECT_THAT(CountSecretFragments(data_directory_), IsEmpty());
}

TEST_F(EncryptionAtRestTest, DirectoriesAreAccessibleOnlyToOwner) {
  PopulateAndBackUp("");
  for (const path& directory :
       {data_directory_, data_directory_ / "shards", backup_directory_ / "backup-000001"}) {
    EXPECT_EQ(std::filesystem::status(directory).permissions(), std::filesystem::perms::owner_all);
  }
}

TEST_F(EncryptionAtRestTest, KeyIsRejectedForUnencryptedDirectory) {
  PopulateAndBackUp("");
  EXPECT_THAT(RestartNode(key_file_), HasErrorMessage("is not encrypted"));
  EXPECT_THAT(BackupDirectory::Open(backup_directory_, key_file_),
              HasErrorMessage("is not encrypted"));
}

TEST_F(EncryptionAtRestTest, EncryptedFilesContainNoPlaintext) {
  PopulateAndBackUp(key_file_);
  EXPECT_THAT(CountSecretFragments(data_directory_), IsEmpty());
  EXPECT_THAT(CountSecretFragments(backup_directory_), IsEmpty());
}

TEST_F(EncryptionAtRestTest, EncryptedDataIsSearchableAfterRestart) {
  PopulateAndBackUp(key_file_);
  ASSERT_OK(RestartNode(key_file_));
  ExpectAllSubjectsIdentified();
}

TEST_F(EncryptionAtRestTest, EncryptedBackupRestoresIntoNodeWithDifferentKey) {
  PopulateAndBackUp(key_file_);
  std::filesystem::remove_all(data_directory_);
  ASSERT_OK(RestartNode(CreateKeyFile("other")));
  const auto restore_chunk = [&](std::string_view chunk) {
    if (chunk.empty()) return absl::OkStatus();
    v1::RestoreRequest request;
    request.set_chunk(chunk);
    return MakeClient().CallUnary(&rpc::ClusterStub::Restore, request).status();
  };
  EXPECT_OK(BackupDirectory::Open(backup_directory_, key_file_)->ReadBackup(1, restore_chunk));
  ExpectAllSubjectsIdentified();
}

TEST_F(EncryptionAtRestTest, WrongOrMissingKeyIsReportedAndModifiesNoFile) {
  PopulateAndBackUp(key_file_);
  const auto original_files = ReadFilesRecursively(data_directory_);
  for (const auto& [key_file, expected_error] :
       {std::pair(CreateKeyFile("other"), "wrong key file"), std::pair(path(), "--key-file")}) {
    EXPECT_THAT(RestartNode(key_file), HasErrorMessage(expected_error));
    EXPECT_THAT(BackupDirectory::Open(backup_directory_, key_file),
                HasErrorMessage(expected_error));
  }
  EXPECT_TRUE(ReadFilesRecursively(data_directory_) == original_files);
}

TEST_F(EncryptionAtRestTest, RotationRewritesOnlyKeyFileAndInvalidatesOldKey) {
  using encryption::AccessMode;
  PopulateAndBackUp(key_file_);
  const path old_key_file = directory_ / "old";
  std::filesystem::copy(key_file_, old_key_file);
  ASSERT_EQ(encryption::AddKey(key_file_).value(), 2);
  for (const path& directory : {data_directory_, backup_directory_}) {
    auto files_before = ReadFilesRecursively(directory);
    ASSERT_OK(encryption::UnlockDirectory(directory, key_file_, AccessMode::kWrite));
    auto files_after = ReadFilesRecursively(directory);
    EXPECT_NE(files_before.extract(directory / "KEY").mapped(),
              files_after.extract(directory / "KEY").mapped());
    EXPECT_TRUE(files_before == files_after);
    EXPECT_FALSE(encryption::UnlockDirectory(directory, old_key_file, AccessMode::kRead).ok());
  }
  // Keeps only the first line, which is the new key.
  ASSERT_OK(file::ReplaceFile(
      key_file_, file::ReadSmallFile(key_file_)->substr(0, 2 * encryption::Key::kSizeBytes)));
  ASSERT_OK(RestartNode(key_file_));
  ExpectAllSubjectsIdentified();
  EXPECT_OK(BackupDirectory::Open(backup_directory_, key_file_)->ReadBackup(1, [](auto) {
    return absl::OkStatus();
  }));
}

}  // namespace
}  // namespace whorl::server
