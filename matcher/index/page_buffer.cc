#include "matcher/index/page_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

namespace whorl::index {

PageBuffer::PageBuffer(size_t size) : size_(size) {
  constexpr size_t kHugePageBytes = 2 << 20;
  if (size >= kHugePageBytes) {
    const size_t page_bytes = getpagesize();
    const size_t mapped_bytes = (size + page_bytes - 1) / page_bytes * page_bytes;
    void* const mapping = mmap(nullptr, mapped_bytes + kHugePageBytes, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    is_mapped_ = mapping != MAP_FAILED;
    if (is_mapped_) {
      // Trims the mapping so that it starts at a huge page. Its remainder uses normal pages.
      const size_t head_bytes = -reinterpret_cast<uintptr_t>(mapping) % kHugePageBytes;
      data_ = static_cast<uint8_t*>(mapping) + head_bytes;
      if (head_bytes > 0) munmap(mapping, head_bytes);
      munmap(data_ + mapped_bytes, kHugePageBytes - head_bytes);
      madvise(data_, mapped_bytes, MADV_HUGEPAGE);  // A failure only makes searches slower.
      return;
    }
  }
  data_ = new uint8_t[size]();
}

PageBuffer::~PageBuffer() {
  if (is_mapped_) {
    munmap(data_, size_);
  } else {
    delete[] data_;
  }
}

}  // namespace whorl::index
