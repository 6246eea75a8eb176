#include "services/cli/output.h"

#include <absl/log/check.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/time/clock.h>
#include <google/protobuf/json/json.h>
#include <unistd.h>
#include <utf8_validity.h>

#include <algorithm>
#include <iostream>

#include "services/common/base/errors.h"

namespace whorl::command_line {
namespace {

constexpr std::string_view kEraseLineSequence = "\r\033[K";
constexpr absl::Duration kRedrawInterval = absl::Milliseconds(100);
constexpr int kProgressBarWidth = 24;

bool IsStderrTerminal() { return isatty(STDERR_FILENO) != 0; }

size_t CountCodePoints(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

std::string ToJson(const google::protobuf::Message& message) {
  google::protobuf::json::PrintOptions options;
  options.always_print_fields_with_no_presence = true;
  std::string json;
  CHECK_OK(google::protobuf::json::MessageToJsonString(message, &json, options));
  return json;
}

void PrintJson(const google::protobuf::Message& message) {
  std::cout << ToJson(message) << '\n' << std::flush;
}

v1::Error ToEscapedErrorProto(const absl::Status& status) {
  return base::ToErrorProto(base::WithMessage(status, EscapeText(status.message())));
}

void PrintJsonError(const absl::Status& status) {
  std::cout << "{\"error\":" << ToJson(ToEscapedErrorProto(status)) << "}\n" << std::flush;
}

void PrintError(std::string_view message) {
  std::cerr << absl::StrCat(IsStderrTerminal() ? kEraseLineSequence : "",
                            "whorl: ", EscapeText(message), "\n");
}

std::string EscapeText(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const std::string_view valid_prefix = text.substr(0, utf8_range::SpanStructurallyValid(text));
    for (size_t i = 0; i < valid_prefix.size(); ++i) {
      // U+0080 to U+009F are the C1 control characters.
      if (valid_prefix[i] == '\xC2' && static_cast<uint8_t>(valid_prefix[i + 1]) < 0xA0) {
        absl::StrAppendFormat(&escaped, "\\u%04x", valid_prefix[++i]);
      } else if (absl::ascii_iscntrl(valid_prefix[i])) {
        absl::StrAppendFormat(&escaped, "\\x%02x", valid_prefix[i]);
      } else {
        escaped += valid_prefix[i];
      }
    }
    text.remove_prefix(valid_prefix.size());
    if (text.empty()) break;
    absl::StrAppendFormat(&escaped, "\\x%02x", text[0]);
    text.remove_prefix(1);
  }
  return escaped;
}

std::string FormatCount(int64_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string FormatTable(const TextRows& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], CountCodePoints(EscapeText(row[i])));
    }
  }
  std::string table;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = EscapeText(row[i]);
      absl::StrAppend(&line, cell, std::string(widths[i] - CountCodePoints(cell) + 2, ' '));
    }
    absl::StrAppend(&table, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return table;
}

void PrintTable(const TextRows& rows) { std::cout << FormatTable(rows); }

ProgressBar::ProgressBar(std::string label, int64_t total_count)
    : label_(std::move(label)),
      total_count_(total_count),
      is_visible_(IsStderrTerminal()),
      start_time_(absl::Now()),
      last_draw_time_(start_time_) {}

ProgressBar::~ProgressBar() {
  if (is_visible_) std::cerr << kEraseLineSequence;
}

void ProgressBar::Advance(int64_t step_count) {
  if (!is_visible_) return;
  const absl::MutexLock lock(mutex_);
  completed_count_ += step_count;
  const absl::Time now = absl::Now();
  if (now - last_draw_time_ < kRedrawInterval || completed_count_ == 0) return;
  last_draw_time_ = now;
  const double rate = completed_count_ / absl::ToDoubleSeconds(now - start_time_);
  if (total_count_ == 0) {
    std::cerr << absl::StrFormat("%s%s %d  %.0f/s", kEraseLineSequence, label_, completed_count_,
                                 rate);
    return;
  }
  const int64_t clamped_count = std::min(completed_count_, total_count_);
  const absl::Duration remaining_time =
      absl::Ceil(absl::Seconds((total_count_ - clamped_count) / rate), absl::Seconds(1));
  std::cerr << absl::StrFormat(
      "%s%s [%-*s] %d/%d  %.0f/s  %s left", kEraseLineSequence, label_, kProgressBarWidth,
      std::string(kProgressBarWidth * clamped_count / total_count_, '#'), clamped_count,
      total_count_, rate, absl::FormatDuration(remaining_time));
}

}  // namespace whorl::command_line
