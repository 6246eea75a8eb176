#pragma once

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "matcher/tools/subprocess/subprocess.h"

namespace whorl::load_harness {

// A `whorl serve` process, on loopback with default settings. It gets SIGTERM when
// this object is destroyed or the starting thread exits.
class LocalServer {
 public:
  struct Options {
    std::filesystem::path directory;  // For its data and its log.
    int core_count = 0;               // 0 for all.
    bool no_avx512 = false;
    std::filesystem::path program;  // Empty for the binary of this build.
  };

  // Returns once the server has loaded its data.
  static absl::StatusOr<std::unique_ptr<LocalServer>> Start(const Options& options);

  const std::string& address() const { return address_; }
  absl::Duration GetCpuTime() const { return process_.GetCpuTime(); }
  int64_t GetResidentBytes() const;

 private:
  explicit LocalServer(subprocess::Subprocess process) : process_(std::move(process)) {}

  subprocess::Subprocess process_;
  std::string address_;
};

// Returns the total size of the files below `directory`, which may be in use.
int64_t GetDiskUsageBytes(const std::filesystem::path& directory);

}  // namespace whorl::load_harness
