#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

// Limits and validation of the request fields that several methods share. Every error has the
// reason INVALID_FIELD.
namespace whorl::base {

inline constexpr size_t kMaxIdBytes = 256;
inline constexpr size_t kMaxGalleryNameBytes = 63;
inline constexpr int kMaxBulkItems = 1000;
inline constexpr int kMaxPageSize = 1000;

// Fails if `value` is longer than `max_bytes`.
absl::Status CheckLength(std::string_view field_name, std::string_view value, size_t max_bytes);

// Fails if `id` is empty, contains an ASCII control character or is longer than kMaxIdBytes. Use it
// for an ID that refers to stored data, in which release 0.1.0 allowed C1 control characters.
absl::Status CheckId(std::string_view field_name, std::string_view id);

// Like CheckId, for a UTF-8 `id` that is about to be stored. Also fails if it contains a C1 control
// character, U+0080 to U+009F.
absl::Status CheckNewId(std::string_view field_name, std::string_view id);

// Fails unless `name` has 1 to kMaxGalleryNameBytes characters, each of a-z, 0-9, '-' or '_'.
absl::Status CheckGalleryName(std::string_view name);

// Returns `rate`, or `default_rate` if `rate` is 0. Fails if `rate` is outside [0, 1).
absl::StatusOr<double> ResolveRate(std::string_view field_name, double rate, double default_rate);

// Returns `requested_size` capped at kMaxPageSize, or `default_size` if it is 0. Fails if it is
// negative.
absl::StatusOr<int> ResolvePageSize(int requested_size, int default_size = 100);

// Returns the token of the page that follows the entry `last_name`.
std::string MakePageToken(std::string_view last_name);

// Inverts MakePageToken. An empty `token` yields an empty name.
absl::StatusOr<std::string> ParsePageToken(std::string_view token);

}  // namespace whorl::base
