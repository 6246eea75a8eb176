#pragma once

#include <cstddef>
#include <cstdint>

namespace whorl::index {

// A zero-initialized array of bytes. A large one uses huge pages where the kernel allows it, which
// avoids a TLB miss for each posting list that a search reads.
class PageBuffer {
 public:
  explicit PageBuffer(size_t size);
  PageBuffer(const PageBuffer&) = delete;
  PageBuffer& operator=(const PageBuffer&) = delete;
  ~PageBuffer();

  uint8_t* data() { return data_; }
  const uint8_t* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  uint8_t* data_ = nullptr;
  size_t size_;
  bool is_mapped_ = false;
};

}  // namespace whorl::index
