#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace whorl::index {

// A vector with copy-on-write pages. Not thread-safe, but a snapshot may be read while the original
// is modified.
template <typename T>
class PagedVector {
 public:
  size_t size() const { return size_; }
  const T& operator[](size_t index) const {
    return (*pages_[index / kPageSize])[index % kPageSize];
  }

  // Returns the element at `index`, after copying its page if a snapshot shares it.
  T& GetMutable(size_t index) { return GetMutablePage(index / kPageSize)[index % kPageSize]; }

  // Appends a default-constructed element and returns its index.
  size_t AppendElement() {
    if (size_ % kPageSize == 0) {
      pages_.push_back(std::make_shared<Page>());
      is_page_exclusive_.push_back(true);
    }
    Page& page = GetMutablePage(pages_.size() - 1);
    page.emplace_back();
    if (page.size() == kPageSize) page.shrink_to_fit();
    return size_++;
  }

  // Returns a copy that later writes to this vector do not affect.
  PagedVector CreateSnapshot() {
    is_page_exclusive_.assign(is_page_exclusive_.size(), false);
    return *this;
  }

 private:
  static constexpr size_t kPageSize = 256;
  using Page = std::vector<T>;

  Page& GetMutablePage(size_t page_index) {
    if (!is_page_exclusive_[page_index]) {
      pages_[page_index] = std::make_shared<Page>(*pages_[page_index]);
    }
    is_page_exclusive_[page_index] = true;
    return *pages_[page_index];
  }

  std::vector<std::shared_ptr<Page>> pages_;
  std::vector<bool> is_page_exclusive_;
  size_t size_ = 0;
};

}  // namespace whorl::index
