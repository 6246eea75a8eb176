#include "services/cli/process_hardening.h"

#include <malloc.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <new>

namespace whorl::command_line {

void EnableFreedMemoryWiping() { mallopt(M_PERTURB, 0xff); }

void ExcludeMemoryFromCoreDumps() { std::ofstream("/proc/self/coredump_filter") << 0; }

}  // namespace whorl::command_line

// M_PERTURB skips the small blocks in glibc's per-thread cache, and a template can fit in one. The
// remaining overloads of `operator delete` call these. Sanitizers define their own.
#if !__has_feature(address_sanitizer) && !__has_feature(thread_sanitizer)
[[gnu::noinline]] void operator delete(void* block) noexcept {
  constexpr size_t kMaxCachedBlockBytes = 1032;  // The default of glibc.malloc.tcache_max.
  if (block == nullptr) return;
  if (const size_t size = malloc_usable_size(block); size <= kMaxCachedBlockBytes) {
    explicit_bzero(block, size);
  }
  std::free(block);
}

void operator delete(void* block, size_t /*size*/) noexcept { operator delete(block); }
#endif
