#include <absl/status/status_macros.h>

#include <algorithm>
#include <iostream>

#include "services/cli/client.h"
#include "services/cli/commands.h"
#include "services/cli/output.h"
#include "services/common/base/errors.h"
#include "storage/backup/backup_directory.h"
#include "storage/file/files.h"

namespace whorl::command_line {
namespace {

struct BackupCommand {
  Client client;
  std::string directory_path;
  std::string key_file;
  bool force_full = false;
  bool prune = false;
  bool allow_unencrypted = false;

  void DeclareOptions(Command command) {
    command
        .AddOption("DIRECTORY", &directory_path,
                   "Backup directory; if it contains a backup, the new one is incremental")
        .SetRequired();
    client.DeclareOptions(command);
    command.AddOption("--key-file", &key_file, "Encrypt the backup; see `whorl key`")
        .SetValueName("FILE");
    command.AddOption("--unencrypted", &allow_unencrypted,
                      "Allow an unencrypted backup of encrypted data");
    command.AddOption("--full", &force_full, "Create a full backup even if DIRECTORY contains one");
    command.AddOption("--prune", &prune,
                      "Afterward, delete the backups older than the latest full backup");
  }

  absl::StatusOr<pb::BackupManifest> DownloadBackup(
      const backup::BackupDirectory& directory,
      backup::BackupDirectory::ChunkCallback write_chunk) {
    pb::BackupManifest manifest;
    manifest.set_create_time_us(absl::ToUnixMicros(absl::Now()));
    v1::BackupRequest request;
    if (!force_full && !directory.manifests().empty()) {
      ABSL_ASSIGN_OR_RETURN(const std::vector<uint32_t> chain, directory.GetRestoreChain());
      manifest.set_base_number(chain.front());
      request.set_since(directory.manifests().at(chain.front()).checkpoint());
    }
    const auto stub = client.CreateStub<v1::ClusterService>();
    grpc::ClientContext context;
    const auto stream = stub->Backup(&context, request);
    ProgressBar progress("backing up", 0);
    absl::Status status;
    for (v1::BackupResponse response; stream->Read(&response);) {
      if (status.ok() && !response.chunk().empty()) status = write_chunk(response.chunk());
      if (!status.ok()) context.TryCancel();
      manifest.set_checkpoint(response.checkpoint());
      manifest.set_record_count(manifest.record_count() + response.record_count());
      progress.Advance(response.record_count());
    }
    status.Update(client.AnnotateStatus(stream->Finish()));
    ABSL_RETURN_IF_ERROR(status);
    return manifest;
  }

  // The server sends decrypted chunks, so omitting --key-file would defeat encryption at rest.
  absl::Status ValidateEncryptionOptions() {
    if (!key_file.empty() || allow_unencrypted) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(
        const auto cluster_status,
        client.CallUnary(&rpc::ClusterStub::GetClusterStatus, v1::GetClusterStatusRequest()));
    if (std::ranges::none_of(cluster_status.workers(),
                             &v1::GetClusterStatusResponse::Worker::encrypted)) {
      return absl::OkStatus();
    }
    return base::InvalidFieldError(
        "the data is encrypted at rest: specify --key-file or --unencrypted");
  }

  absl::StatusOr<ExitStatus> Run() {
    ABSL_RETURN_IF_ERROR(ValidateEncryptionOptions());
    ABSL_RETURN_IF_ERROR(file::CreateDirectory(directory_path));
    ABSL_ASSIGN_OR_RETURN(auto directory, backup::BackupDirectory::Open(directory_path, key_file));
    const auto download_backup = [&](backup::BackupDirectory::ChunkCallback write_chunk) {
      return DownloadBackup(directory, write_chunk);
    };
    ABSL_ASSIGN_OR_RETURN(const uint32_t backup_number, directory.AddBackup(download_backup));
    if (prune) {
      ABSL_RETURN_IF_ERROR(directory.PruneBackups());
    }
    const pb::BackupManifest& manifest = directory.manifests().at(backup_number);
    if (client.print_json) {
      PrintJson(manifest);
    } else {
      std::cout << (manifest.base_number() == 0 ? "full" : "incremental") << " backup "
                << backup_number << ": " << FormatCount(manifest.record_count(), "record") << '\n';
    }
    return ExitStatus::kSuccess;
  }
};

}  // namespace

void AddBackupCommand(Command parent) {
  DefineCommand<BackupCommand>(
      parent.AddSubcommand("backup", "Back up a running server or cluster"));
}

}  // namespace whorl::command_line
