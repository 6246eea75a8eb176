#include "matcher/tools/supervisor/supervised_process.h"

#include <absl/cleanup/cleanup.h>
#include <absl/status/status_macros.h>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>
#include <absl/synchronization/notification.h>
#include <absl/time/clock.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <thread>
#include <vector>

#include "matcher/tools/subprocess/subprocess.h"

namespace whorl::supervisor {
namespace {

using evaluation::AttemptResult;
using evaluation::FailureCause;

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr absl::Duration kPollInterval = absl::Milliseconds(25);

// Linux includes the parent's memory in a child's peak RSS. To avoid that, a small shell forks the
// command, writes its PID to descriptor 3 and exits, which reparents the command to this process.
// The command starts when it reads a line from that descriptor. Files are limited to 1 GiB, and
// core dumps are disabled because they would contain fingerprints.
constexpr char kLauncherScript[] =
    "ulimit -c 0; ulimit -f 2097152; "
    "(read -r _ <&3 && exec /bin/sh -c \"$0\" 3<&-) & echo $! >&3";

struct SessionProcess {
  pid_t pid = 0;
  int64_t resident_bytes = 0;
};

// A session, unlike a process group, also includes the children of tools such as `timeout`.
std::vector<SessionProcess> ListSessionProcesses(pid_t session_id) {
  std::vector<SessionProcess> processes;
  std::error_code error;
  for (fs::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    pid_t pid = 0;
    if (!absl::SimpleAtoi(entry->path().filename().string(), &pid) || getsid(pid) != session_id) {
      continue;
    }
    int64_t total_page_count = 0;
    int64_t resident_page_count = 0;
    std::ifstream(entry->path() / "statm") >> total_page_count >> resident_page_count;
    processes.push_back({pid, resident_page_count * getpagesize()});
  }
  return processes;
}

void KillSession(pid_t session_id) {
  // Each round reaps one level of the process tree. The bound prevents an infinite loop on a
  // zombie whose parent has left the session.
  for (int round = 0; round < 1000; ++round) {
    const std::vector<SessionProcess> processes = ListSessionProcesses(session_id);
    if (processes.empty()) return;
    for (const SessionProcess& process : processes) kill(process.pid, SIGKILL);
    absl::SleepFor(absl::Milliseconds(1));
    for (const SessionProcess& process : processes) waitpid(process.pid, nullptr, WNOHANG);
  }
}

// Runs kLauncherScript to completion. Returns its process ID, which is also the session ID.
absl::StatusOr<pid_t> RunLauncher(const std::string& command, const fs::path& output_directory,
                                  int socket_descriptor) {
  const subprocess::SubprocessOptions options = {.stdin_path = "/dev/null",
                                                 .stdout_path = output_directory / ".out",
                                                 .stderr_path = output_directory / ".err",
                                                 .truncate_output = true,
                                                 .extra_descriptor = socket_descriptor,
                                                 .new_session = true};
  ABSL_ASSIGN_OR_RETURN(
      subprocess::Subprocess launcher,
      subprocess::Subprocess::Start({"/bin/sh", "-c", kLauncherScript, command}, options));
  launcher.Wait();
  return launcher.pid();
}

absl::StatusOr<pid_t> ReceivePid(int socket_descriptor) {
  std::array<char, 32> text{};
  pid_t pid = 0;
  if (recv(socket_descriptor, text.data(), text.size() - 1, MSG_DONTWAIT) > 0 &&
      absl::SimpleAtoi(text.data(), &pid) && pid > 0) {
    return pid;
  }
  return absl::ResourceExhaustedError("the launcher shell could not fork the command");
}

std::string ReadLastLine(const fs::path& path) {
  constexpr std::streamoff kTailBytes = 300;
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return "";
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  file.seekg(std::max<std::streamoff>(0, file.tellg() - kTailBytes));
  std::string tail(kTailBytes, '\0');
  tail.resize(file.read(tail.data(), kTailBytes).gcount());
  const std::string_view text = absl::StripAsciiWhitespace(tail);
  std::string line(text.substr(text.rfind('\n') + 1));
  // The tail may start within a UTF-8 sequence, and JSON output requires valid UTF-8.
  std::ranges::replace_if(line, [](char c) { return !absl::ascii_isprint(c) && c != '\t'; }, '?');
  return line;
}

// Waits for process `pid`, killing it if it exceeds `limits`, and returns its wait status. Records
// time and peak memory in `attempt`. The kernel reports each process's exact peak, but the sum over
// the session must be sampled.
int WaitWithLimits(pid_t pid, pid_t session_id, Clock::time_point start_time,
                   const ProcessLimits& limits, const std::atomic<bool>& stop_requested,
                   AttemptResult& attempt) {
  absl::Notification process_exited;
  std::thread watchdog([&] {
    while (!process_exited.WaitForNotificationWithTimeout(kPollInterval)) {
      int64_t resident_bytes = 0;
      for (const SessionProcess& process : ListSessionProcesses(session_id))
        resident_bytes += process.resident_bytes;
      attempt.memory_bytes = std::max(attempt.memory_bytes, resident_bytes);
      if (stop_requested || resident_bytes > limits.max_memory_bytes ||
          absl::FromChrono(Clock::now() - start_time) > limits.timeout) {
        kill(pid, SIGKILL);
      }
    }
  });
  // Reaps the process only after the watchdog has stopped, so that it cannot signal a reused PID.
  siginfo_t info{};
  while (waitid(P_PID, pid, &info, WEXITED | WNOWAIT) < 0 && errno == EINTR) {
  }
  attempt.time = absl::FromChrono(Clock::now() - start_time);
  process_exited.Notify();
  watchdog.join();
  int wait_status = 0;
  rusage usage{};
  wait4(pid, &wait_status, 0, &usage);
  attempt.memory_bytes = std::max<int64_t>(attempt.memory_bytes, usage.ru_maxrss * 1024);
  return wait_status;
}

std::pair<FailureCause, std::string> ClassifyFailure(const AttemptResult& attempt, int wait_status,
                                                     const ProcessLimits& limits,
                                                     const fs::path& output_directory) {
  if (attempt.memory_bytes > limits.max_memory_bytes) {
    return {FailureCause::kMemoryLimit,
            absl::StrFormat("resident memory exceeded the limit of %g MiB",
                            limits.max_memory_bytes / 1048576.0)};
  }
  if (attempt.time > limits.timeout) {
    return {FailureCause::kTimeout, absl::StrCat("run time exceeded the timeout of ",
                                                 absl::FormatDuration(limits.timeout))};
  }
  if (wait_status == 0) return {FailureCause::kNone, ""};
  const int signal_number = WIFSIGNALED(wait_status)
                                ? WTERMSIG(wait_status)
                                : WEXITSTATUS(wait_status) - subprocess::kSignalExitStatusBase;
  if (signal_number > 0 && signal_number < NSIG) {
    return {FailureCause::kCrash, absl::StrFormat("terminated by signal %d (%s)", signal_number,
                                                  strsignal(signal_number))};
  }
  const std::string error_line = ReadLastLine(output_directory / ".err");
  return {FailureCause::kDeclined, absl::StrCat("exit status ", WEXITSTATUS(wait_status),
                                                error_line.empty() ? "" : ": ", error_line)};
}

}  // namespace

absl::StatusOr<ProcessResult> RunSupervised(const std::string& command,
                                            const fs::path& output_directory,
                                            const ProcessLimits& limits,
                                            const std::atomic<bool>& stop_requested) {
  std::array<int, 2> sockets{};
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 ||
      socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0) {
    return absl::ErrnoToStatus(errno, "cannot set PR_SET_CHILD_SUBREAPER or create a socket pair");
  }
  const absl::Cleanup close_sockets = [&] { std::ranges::for_each(sockets, close); };
  ABSL_ASSIGN_OR_RETURN(const pid_t session_id, RunLauncher(command, output_directory, sockets[1]));
  const absl::Cleanup kill_session = [&] { KillSession(session_id); };
  ABSL_ASSIGN_OR_RETURN(const pid_t pid, ReceivePid(sockets[0]));

  ProcessResult result;
  AttemptResult& attempt = result.attempt;
  const Clock::time_point start_time = Clock::now();
  send(sockets[0], "\n", 1, MSG_NOSIGNAL);
  const int wait_status =
      WaitWithLimits(pid, session_id, start_time, limits, stop_requested, attempt);
  if (stop_requested) return absl::CancelledError("interrupted");
  std::tie(attempt.failure, attempt.reason) =
      ClassifyFailure(attempt, wait_status, limits, output_directory);
  result.last_output_line = ReadLastLine(output_directory / ".out");
  return result;
}

std::string QuoteShellWord(std::string_view text) {
  const auto is_safe_character = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("/._-").contains(c);
  };
  if (!text.empty() && std::ranges::all_of(text, is_safe_character)) return std::string(text);
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

}  // namespace whorl::supervisor
