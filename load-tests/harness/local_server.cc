#include "load-tests/harness/local_server.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>
#include <unistd.h>

#include <fstream>
#include <vector>

#include "services/cli/file_argument.h"
#include "storage/file/files.h"

namespace whorl::load_harness {

absl::StatusOr<std::unique_ptr<LocalServer>> LocalServer::Start(const Options& options) {
  const std::filesystem::path program =
      !options.program.empty() ? options.program
                               : std::filesystem::read_symlink("/proc/self/exe").parent_path() /
                                     "../../services/cli/whorl";
  std::vector<std::string> command = {
      program, "serve", "--data", options.directory / "data", "--listen", "127.0.0.1:0"};
  if (options.no_avx512) command.emplace_back("--no-avx512");

  ABSL_RETURN_IF_ERROR(file::CreateDirectory(options.directory));
  const std::filesystem::path log_path = options.directory / "server.log";
  ABSL_ASSIGN_OR_RETURN(auto process,
                        subprocess::Subprocess::Start(command, {.stderr_path = log_path,
                                                                .truncate_output = true,
                                                                .max_cpu_count = options.core_count,
                                                                .termination_signal = SIGTERM}));
  std::unique_ptr<LocalServer> server(new LocalServer(std::move(process)));
  while (true) {
    const bool has_exited = server->process_.HasExited();
    ABSL_ASSIGN_OR_RETURN(const std::string log, command_line::ReadSampleFile(log_path));
    if (has_exited)
      return absl::UnavailableError(absl::StrCat(program.string(), " did not start: ", log));
    constexpr std::string_view kReadyPrefix = "listening on ";
    if (const size_t offset = log.find(kReadyPrefix); offset != std::string::npos) {
      const size_t start = offset + kReadyPrefix.size();
      server->address_ = log.substr(start, log.find(' ', start) - start);
      return server;
    }
    absl::SleepFor(absl::Milliseconds(10));
  }
}

int64_t LocalServer::GetResidentBytes() const {
  int64_t total_pages = 0, resident_pages = 0;
  std::ifstream(absl::StrCat("/proc/", process_.pid(), "/statm")) >> total_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

int64_t GetDiskUsageBytes(const std::filesystem::path& directory) {
  int64_t total_bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    std::error_code error;  // Set for a directory, or for a file that has just been removed.
    const uintmax_t size = entry.file_size(error);
    if (!error) total_bytes += size;
  }
  return total_bytes;
}

}  // namespace whorl::load_harness
