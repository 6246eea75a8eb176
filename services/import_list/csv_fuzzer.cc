#include <absl/log/check.h>

#include <cstddef>
#include <cstdint>

#include "services/import_list/import_csv.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto list =
      whorl::import_list::ParseImportCsv({reinterpret_cast<const char*>(data), size}, "list.csv");
  if (!list.ok()) return 0;
  for (const whorl::import_list::ImportSubject& subject : list->subjects) {
    CHECK(!subject.id.empty() && !subject.files.empty());
  }
  return 0;
}
