#pragma once

#include <absl/log/check.h>
#include <absl/strings/str_split.h>
#include <absl/time/clock.h>
#include <gmock/gmock.h>
#include <google/protobuf/json/json.h>
#include <google/protobuf/text_format.h>

#include <filesystem>
#include <string>
#include <vector>

#include "storage/file/files.h"
#include "storage/testing/status_matchers.h"
#include "whorl/operations/v1/operations.pb.h"

// Helpers for tests of access control. They terminate the process on invalid input.
namespace whorl::auth {

// Returns a certificate expiry time that is later than the end of any test.
inline absl::Time GetTestExpiry() { return absl::Now() + absl::Hours(24); }

inline std::vector<operations::v1::AuditRecord> ReadAuditRecords(
    const std::filesystem::path& path) {
  std::vector<operations::v1::AuditRecord> records;
  const std::string contents = file::ReadSmallFile(path).value();
  for (const std::string_view line : absl::StrSplit(contents, '\n', absl::SkipEmpty())) {
    CHECK_OK(google::protobuf::json::JsonStringToMessage(line, &records.emplace_back()));
  }
  return records;
}

template <typename Message>
Message ParseTextProto(std::string_view text) {
  Message message;
  CHECK(google::protobuf::TextFormat::ParseFromString(text, &message));
  return message;
}

// Matches a Status or StatusOr whose error message contains `substring`.
MATCHER_P(HasErrorMessage, substring, "") {
  *result_listener << storage_testing::GetStatus(arg);
  return storage_testing::GetStatus(arg).message().contains(substring);
}

}  // namespace whorl::auth
