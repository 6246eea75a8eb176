#pragma once

#include <cstdint>
#include <filesystem>

// Checks of disk and memory capacity. Results are not cached.
namespace whorl::worker {

// Returns whether the free space on the file system of `directory` is below the reserve for the
// logs and compactions that erasure needs. Returns false if it cannot be determined.
bool IsDiskFull(const std::filesystem::path& directory);

// Returns the resident set size of this process.
int64_t GetResidentBytes();

// Scales the free memory that each of the allocator's arenas may retain to `memory_limit_bytes`.
// Applies to the whole process.
void ConfigureAllocator(int64_t memory_limit_bytes);

// Returns the free pages of the heap to the kernel. Its cost grows with the number of free blocks.
void ReleaseFreeHeap();

// Returns the minimum memory.max, in bytes, of this process's cgroup (v2) and its ancestors, or
// INT64_MAX if none is set. `root` is the directory that contains proc/ and sys/.
int64_t ReadCgroupMemoryLimit(const std::filesystem::path& root);

// Returns `limit_bytes`, or if it is 0, the minimum of the physical memory and the cgroup limit.
int64_t ResolveMemoryLimit(int64_t limit_bytes);

}  // namespace whorl::worker
