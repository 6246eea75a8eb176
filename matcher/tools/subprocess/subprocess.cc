#include "matcher/tools/subprocess/subprocess.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <ctime>
#include <fstream>
#include <sstream>
#include <utility>

namespace whorl::subprocess {
namespace {

constexpr int kExecFailureStatus = 127;

// Owns a file descriptor, or nothing if the descriptor is negative.
class ScopedDescriptor {
 public:
  ScopedDescriptor() = default;
  ScopedDescriptor(const ScopedDescriptor&) = delete;
  ScopedDescriptor& operator=(const ScopedDescriptor&) = delete;
  ~ScopedDescriptor() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  // Takes ownership of `descriptor`, a system call's result, and renumbers it above the child's
  // descriptors so that dup2 cannot overwrite it. On failure, returns errno with `error_message`.
  absl::Status Adopt(int descriptor, std::string_view error_message) {
    if (descriptor < 0) return absl::ErrnoToStatus(errno, error_message);
    descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, kExtraDescriptor + 1);
    const int error = errno;
    close(descriptor);
    return descriptor_ >= 0 ? absl::OkStatus() : absl::ErrnoToStatus(error, error_message);
  }

  int get() const { return descriptor_; }

 private:
  int descriptor_ = -1;
};

// The input of RunChild, prepared in the parent because the child must not allocate memory.
struct ChildSetup {
  const SubprocessOptions& options;
  std::vector<char*> arguments = {};
  std::array<ScopedDescriptor, kExtraDescriptor + 1> descriptors = {};  // By number in the child.
  std::optional<cpu_set_t> cpus = {};
};

absl::Status OpenDescriptors(ChildSetup& setup) {
  const SubprocessOptions& options = setup.options;
  const auto open_stream = [&](int stream, const std::filesystem::path& path, int flags) {
    if (path.empty()) return absl::OkStatus();
    const std::string error_message = absl::StrCat("cannot open ", path.string());
    return setup.descriptors[stream].Adopt(open(path.c_str(), flags | O_CLOEXEC, 0600),
                                           error_message);
  };
  const int output_flags = O_WRONLY | O_CREAT | O_APPEND | (options.truncate_output ? O_TRUNC : 0);
  ABSL_RETURN_IF_ERROR(open_stream(STDIN_FILENO, options.stdin_path, O_RDONLY));
  ABSL_RETURN_IF_ERROR(open_stream(STDOUT_FILENO, options.stdout_path, output_flags));
  ABSL_RETURN_IF_ERROR(open_stream(STDERR_FILENO, options.stderr_path, output_flags));
  if (options.extra_descriptor < 0) return absl::OkStatus();
  return setup.descriptors[kExtraDescriptor].Adopt(
      fcntl(options.extra_descriptor, F_DUPFD_CLOEXEC, 0), "cannot duplicate extra_descriptor");
}

cpu_set_t SelectCpus(int max_cpu_count) {
  cpu_set_t cpus = {};
  sched_getaffinity(0, sizeof cpus, &cpus);
  for (int cpu = CPU_SETSIZE - 1; CPU_COUNT(&cpus) > max_cpu_count; --cpu) CPU_CLR(cpu, &cpus);
  return cpus;
}

// Executes the program in the forked child. On failure, writes errno to `error_descriptor`.
[[noreturn]] void RunChild(const ChildSetup& setup, int error_descriptor) {
  prctl(PR_SET_PDEATHSIG, setup.options.termination_signal);
  if (setup.options.new_session) setsid();
  if (setup.cpus) sched_setaffinity(0, sizeof *setup.cpus, &*setup.cpus);
  for (int target = 0; target <= kExtraDescriptor; ++target) {
    if (setup.descriptors[target].get() >= 0) dup2(setup.descriptors[target].get(), target);
  }
  execvp(setup.arguments[0], setup.arguments.data());
  const int error = errno;
  [[maybe_unused]] const ssize_t byte_count = write(error_descriptor, &error, sizeof error);
  _exit(kExecFailureStatus);
}

// Forks a child that calls RunChild. The child's error pipe is returned in `error_reader`.
absl::StatusOr<pid_t> ForkChild(const ChildSetup& setup, ScopedDescriptor& error_reader) {
  std::array<int, 2> pipe_ends = {};
  if (pipe2(pipe_ends.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "pipe2 failed");
  ScopedDescriptor error_writer;
  absl::Status status = error_reader.Adopt(pipe_ends[0], "cannot duplicate a pipe descriptor");
  status.Update(error_writer.Adopt(pipe_ends[1], "cannot duplicate a pipe descriptor"));
  ABSL_RETURN_IF_ERROR(status);
  const pid_t pid = fork();
  if (pid < 0) return absl::ErrnoToStatus(errno, "fork failed");
  if (pid == 0) RunChild(setup, error_writer.get());
  return pid;
}

std::filesystem::path GetDescriptorPath(const ScopedDescriptor& descriptor) {
  return absl::StrCat("/proc/self/fd/", descriptor.get());
}

std::string ReadContents(const ScopedDescriptor& descriptor) {
  std::ostringstream contents;
  contents << std::ifstream(GetDescriptorPath(descriptor), std::ios::binary).rdbuf();
  return std::move(contents).str();
}

}  // namespace

absl::StatusOr<Subprocess> Subprocess::Start(const std::vector<std::string>& command,
                                             const SubprocessOptions& options) {
  if (command.empty()) return absl::InvalidArgumentError("command is empty");
  ChildSetup setup = {.options = options, .arguments = std::vector<char*>(command.size() + 1)};
  for (size_t i = 0; i < command.size(); ++i) {
    setup.arguments[i] = const_cast<char*>(command[i].c_str());
  }
  if (options.max_cpu_count > 0) setup.cpus = SelectCpus(options.max_cpu_count);
  ABSL_RETURN_IF_ERROR(OpenDescriptors(setup));

  ScopedDescriptor error_reader;
  ABSL_ASSIGN_OR_RETURN(const pid_t pid, ForkChild(setup, error_reader));
  Subprocess process(pid, options.termination_signal);
  // A successful exec closes the pipe without writing to it.
  int exec_error = 0;
  while (read(error_reader.get(), &exec_error, sizeof exec_error) < 0 && errno == EINTR) {
  }
  if (exec_error == 0) return process;
  return absl::ErrnoToStatus(exec_error, absl::StrCat("cannot execute ", command[0]));
}

Subprocess::Subprocess(Subprocess&& other) noexcept { *this = std::move(other); }

Subprocess& Subprocess::operator=(Subprocess&& other) noexcept {
  if (this == &other) return *this;
  Terminate();
  pid_ = std::exchange(other.pid_, 0);
  termination_signal_ = other.termination_signal_;
  exit_status_ = other.exit_status_;
  total_cpu_time_ = other.total_cpu_time_;
  return *this;
}

Subprocess::~Subprocess() { Terminate(); }

void Subprocess::SendSignal(int signal_number) const {
  if (is_running()) kill(pid_, signal_number);
}

int Subprocess::Wait() {
  Reap(/*wait_flags=*/0);
  return exit_status_.value_or(-1);
}

bool Subprocess::HasExited() {
  Reap(WNOHANG);
  return !is_running();
}

absl::Duration Subprocess::GetCpuTime() const {
  if (!is_running()) return total_cpu_time_;
  clockid_t clock_id = 0;
  timespec cpu_time = {};
  if (clock_getcpuclockid(pid_, &clock_id) == 0) clock_gettime(clock_id, &cpu_time);
  return absl::DurationFromTimespec(cpu_time);
}

void Subprocess::Reap(int wait_flags) {
  if (!is_running()) return;
  int wait_status = 0;
  rusage usage = {};
  if (TEMP_FAILURE_RETRY(wait4(pid_, &wait_status, wait_flags, &usage)) != pid_) return;
  exit_status_ = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status)
                                        : kSignalExitStatusBase + WTERMSIG(wait_status);
  total_cpu_time_ =
      absl::DurationFromTimeval(usage.ru_utime) + absl::DurationFromTimeval(usage.ru_stime);
}

void Subprocess::Terminate() {
  SendSignal(termination_signal_);
  Wait();
}

absl::StatusOr<CommandResult> RunAndCapture(const std::vector<std::string>& command) {
  // Unlike pipes, in-memory files never block the child.
  ScopedDescriptor output_file;
  ScopedDescriptor error_file;
  ABSL_RETURN_IF_ERROR(
      output_file.Adopt(memfd_create("stdout", MFD_CLOEXEC), "memfd_create failed"));
  ABSL_RETURN_IF_ERROR(
      error_file.Adopt(memfd_create("stderr", MFD_CLOEXEC), "memfd_create failed"));
  const SubprocessOptions options = {.stdout_path = GetDescriptorPath(output_file),
                                     .stderr_path = GetDescriptorPath(error_file)};
  ABSL_ASSIGN_OR_RETURN(Subprocess process, Subprocess::Start(command, options));
  return CommandResult{.exit_status = process.Wait(),
                       .standard_output = ReadContents(output_file),
                       .standard_error = ReadContents(error_file),
                       .cpu_time = process.GetCpuTime()};
}

}  // namespace whorl::subprocess
