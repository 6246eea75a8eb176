#include "services/worker/resource_limits.h"

#include <absl/strings/strip.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>
#include <string_view>

namespace whorl::worker {
namespace {

constexpr uintmax_t kDiskReserveBytes = 256 << 20;

}  // namespace

bool IsDiskFull(const std::filesystem::path& directory) {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(directory, error);
  return !error && space.available < std::min(kDiskReserveBytes, space.capacity / 4);
}

int64_t GetResidentBytes() {
  int64_t total_page_count = 0, resident_page_count = 0;
  std::ifstream("/proc/self/statm") >> total_page_count >> resident_page_count;
  return resident_page_count * sysconf(_SC_PAGESIZE);
}

void ConfigureAllocator(int64_t memory_limit_bytes) {
  // By default glibc raises its thresholds to these maximums as large blocks are freed, and
  // malloc_trim does not release the top of a thread's arena.
  constexpr int kMaxTrimThresholdBytes = 64 << 20;
  const int trim_threshold_bytes =
      std::clamp<int64_t>(memory_limit_bytes / 128, 1 << 20, kMaxTrimThresholdBytes);
  mallopt(M_TRIM_THRESHOLD, trim_threshold_bytes);
  mallopt(M_MMAP_THRESHOLD, trim_threshold_bytes / 2);
}

void ReleaseFreeHeap() { malloc_trim(0); }

int64_t ReadCgroupMemoryLimit(const std::filesystem::path& root) {
  int64_t min_limit_bytes = std::numeric_limits<int64_t>::max();
  std::ifstream cgroup_file(root / "proc/self/cgroup");
  for (std::string line; std::getline(cgroup_file, line);) {
    std::string_view cgroup_path = line;
    if (!absl::ConsumePrefix(&cgroup_path, "0::")) continue;
    for (auto cgroup = std::filesystem::path(cgroup_path).relative_path();;
         cgroup = cgroup.parent_path()) {
      int64_t limit_bytes = 0;
      if (std::ifstream(root / "sys/fs/cgroup" / cgroup / "memory.max") >> limit_bytes) {
        min_limit_bytes = std::min(min_limit_bytes, limit_bytes);
      }
      if (cgroup.empty()) break;
    }
  }
  return min_limit_bytes;
}

int64_t ResolveMemoryLimit(int64_t limit_bytes) {
  if (limit_bytes != 0) return limit_bytes;
  return std::min<int64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                           ReadCgroupMemoryLimit("/"));
}

}  // namespace whorl::worker
