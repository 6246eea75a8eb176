#pragma once

#include <absl/status/statusor.h>
#include <gmock/gmock.h>

#include <string>
#include <utility>

// GoogleTest assertions on absl::Status and absl::StatusOr.
namespace whorl::storage_testing {

inline absl::Status GetStatus(absl::Status status) { return status; }
template <typename Value>
absl::Status GetStatus(const absl::StatusOr<Value>& result) {
  return result.status();
}

// Matches a status with the absl::StatusCode `code`.
MATCHER_P(HasStatusCode, code, "") {
  *result_listener << GetStatus(arg);
  return GetStatus(arg).code() == code;
}

// Matches a status with the absl::StatusCode `code` whose message contains `substring`.
MATCHER_P2(HasError, code, substring, "") {
  const absl::Status status = GetStatus(arg);
  *result_listener << status;
  return status.code() == code && status.message().contains(substring);
}

}  // namespace whorl::storage_testing

#define EXPECT_OK(expression) \
  EXPECT_EQ(::whorl::storage_testing::GetStatus(expression), ::absl::OkStatus())
#define ASSERT_OK(expression) \
  ASSERT_EQ(::whorl::storage_testing::GetStatus(expression), ::absl::OkStatus())

// Asserts that the absl::StatusOr `expression` is OK, and moves its value to `target`, which may be
// a declaration.
#define ASSERT_OK_AND_ASSIGN(target, expression) \
  WHORL_ASSERT_OK_AND_ASSIGN(WHORL_CONCATENATE(status_or_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): `result` and `target` are declarators.
#define WHORL_ASSERT_OK_AND_ASSIGN(result, target, expression) \
  auto result = (expression);                                  \
  ASSERT_OK(result);                                           \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define WHORL_CONCATENATE(left, right) WHORL_CONCATENATE_TOKENS(left, right)
#define WHORL_CONCATENATE_TOKENS(left, right) left##right
