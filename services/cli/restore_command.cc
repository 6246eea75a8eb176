#include <absl/status/status_macros.h>

#include <deque>
#include <future>
#include <iostream>
#include <span>
#include <utility>

#include "services/cli/client.h"
#include "services/cli/commands.h"
#include "services/cli/output.h"
#include "storage/backup/backup_directory.h"

namespace whorl::command_line {
namespace {

// Concurrent requests let the server index some chunks while it stores others. Consecutive chunks
// come from different shards.
constexpr size_t kMaxConcurrentChunks = 16;

absl::Status VerifyChecksums(const backup::BackupDirectory& directory,
                             std::span<const uint32_t> chain, int64_t chunk_count) {
  ProgressBar progress("checking", chunk_count);
  for (const uint32_t backup_number : chain) {
    ABSL_RETURN_IF_ERROR(directory.ReadBackup(backup_number, [&](std::string_view) {
      progress.Advance();
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

struct RestoreCommand {
  Client client;
  std::string directory_path;
  std::string key_file;
  bool check_only = false;
  v1::RestoreResponse merged_response;

  void DeclareOptions(Command command) {
    command.AddOption("DIRECTORY", &directory_path, "Backup directory").SetRequired();
    client.DeclareOptions(command);
    command.AddOption("--key-file", &key_file, "Key file of encrypted backups")
        .SetValueName("FILE");
    command.AddOption("--check", &check_only, "Only verify the checksums; needs no server");
  }

  // The first chunk contains the galleries, so it must complete before the others start. The
  // remaining chunks contain disjoint subjects and may complete in any order.
  absl::Status UploadBackup(const backup::BackupDirectory& directory, uint32_t backup_number,
                            ProgressBar& progress) {
    std::deque<std::future<absl::StatusOr<v1::RestoreResponse>>> pending_calls;
    const auto wait_for_calls = [&](size_t max_pending_count) -> absl::Status {
      for (; pending_calls.size() > max_pending_count; pending_calls.pop_front()) {
        ABSL_ASSIGN_OR_RETURN(v1::RestoreResponse response, pending_calls.front().get());
        response.set_restored_count(response.restored_count() + merged_response.restored_count());
        merged_response.MergeFrom(response);
        progress.Advance();
      }
      return absl::OkStatus();
    };
    bool is_first_chunk = true;
    ABSL_RETURN_IF_ERROR(directory.ReadBackup(backup_number, [&](std::string_view chunk) {
      v1::RestoreRequest request;
      request.set_chunk(chunk);
      pending_calls.push_back(std::async(std::launch::async, [this, request = std::move(request)] {
        return client.CallUnary(&rpc::ClusterStub::Restore, request);
      }));
      return wait_for_calls(std::exchange(is_first_chunk, false) ? 0 : kMaxConcurrentChunks - 1);
    }));
    return wait_for_calls(0);
  }

  absl::StatusOr<ExitStatus> Run() {
    ABSL_ASSIGN_OR_RETURN(
        const auto directory,
        backup::BackupDirectory::Open(directory_path, key_file, encryption::AccessMode::kRead));
    ABSL_ASSIGN_OR_RETURN(const std::vector<uint32_t> chain, directory.GetRestoreChain());
    int64_t chunk_count = 0;
    for (const uint32_t backup_number : chain) {
      chunk_count += directory.manifests().at(backup_number).chunk_count();
    }
    ABSL_RETURN_IF_ERROR(VerifyChecksums(directory, chain, chunk_count));
    if (check_only) {
      if (!client.print_json) std::cout << FormatCount(chain.size(), "backup") << " intact\n";
      return ExitStatus::kSuccess;
    }
    {
      ProgressBar progress("restoring", chunk_count);
      for (const uint32_t backup_number : chain) {
        ABSL_RETURN_IF_ERROR(UploadBackup(directory, backup_number, progress));
      }
    }
    for (const v1::Error& error : merged_response.errors()) PrintError(error.message());
    if (client.print_json) {
      PrintJson(merged_response);
    } else {
      std::cout << "restored " << FormatCount(merged_response.restored_count(), "subject") << '\n';
    }
    return merged_response.errors().empty() ? ExitStatus::kSuccess : ExitStatus::kError;
  }
};

}  // namespace

void AddRestoreCommand(Command parent) {
  DefineCommand<RestoreCommand>(
      parent.AddSubcommand("restore", "Merge backups into a server or cluster"));
}

}  // namespace whorl::command_line
