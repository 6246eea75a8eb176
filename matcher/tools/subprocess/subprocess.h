#pragma once

#include <absl/status/statusor.h>
#include <absl/time/time.h>
#include <sys/types.h>

#include <csignal>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace whorl::subprocess {

// A process terminated by a signal has this exit status plus the signal number, as in a shell.
inline constexpr int kSignalExitStatusBase = 128;

// The descriptor at which a child receives `SubprocessOptions::extra_descriptor`.
inline constexpr int kExtraDescriptor = 3;

struct SubprocessOptions {
  // Files for the standard streams. An empty path inherits the parent's stream. Output files are
  // created with mode 0600 and opened for appending, so both paths may name the same file.
  std::filesystem::path stdin_path = {};
  std::filesystem::path stdout_path = {};
  std::filesystem::path stderr_path = {};
  bool truncate_output = false;  // Discards the existing contents of the output files.

  // If not negative, a descriptor that the child inherits as kExtraDescriptor.
  int extra_descriptor = -1;

  // If positive, restricts the child to the first `max_cpu_count` CPUs available to the caller.
  int max_cpu_count = 0;

  // Makes the child the leader of a new session, whose ID is the child's process ID.
  bool new_session = false;

  // Sent to a running child when its Subprocess is destroyed or the starting thread exits.
  int termination_signal = SIGKILL;
};

// Owns a child process. The destructor sends the termination signal and waits for the child to
// exit. Movable; not thread-safe.
class Subprocess {
 public:
  // Starts `command`, whose first element is the program: a path, or a name to find in PATH.
  // Returns an error if a stream file cannot be opened or the program cannot be executed.
  static absl::StatusOr<Subprocess> Start(const std::vector<std::string>& command,
                                          const SubprocessOptions& options = {});

  Subprocess(Subprocess&& other) noexcept;
  Subprocess& operator=(Subprocess&& other) noexcept;
  ~Subprocess();

  pid_t pid() const { return pid_; }

  // Does nothing once Wait or HasExited has observed the child's exit.
  void SendSignal(int signal_number) const;

  // Blocks until the child exits and returns its exit status. May be called repeatedly.
  int Wait();

  // Returns whether the child has exited, without blocking.
  bool HasExited();

  // Returns the user plus system CPU time that the child has used so far, or in total once its
  // exit has been observed.
  absl::Duration GetCpuTime() const;

 private:
  Subprocess(pid_t pid, int termination_signal)
      : pid_(pid), termination_signal_(termination_signal) {}

  bool is_running() const { return pid_ > 0 && !exit_status_; }
  void Reap(int wait_flags);
  void Terminate();

  pid_t pid_ = 0;  // 0 after a move.
  int termination_signal_ = SIGKILL;
  std::optional<int> exit_status_;
  absl::Duration total_cpu_time_;
};

struct CommandResult {
  int exit_status = 0;
  std::string standard_output;
  std::string standard_error;
  absl::Duration cpu_time;  // User plus system.
};

// Runs `command` to completion and captures its output. Fails as Subprocess::Start does; a nonzero
// exit status is not an error. Thread-safe.
absl::StatusOr<CommandResult> RunAndCapture(const std::vector<std::string>& command);

}  // namespace whorl::subprocess
