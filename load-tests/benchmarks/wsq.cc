// Times the WSQ decoder beside NBIS's dwsq, and compares their pixels. Figures are the minimum CPU
// time of several runs. The start-up time of dwsq, measured on a missing file, is subtracted.

#include "matcher/formats/wsq.h"

#include <absl/log/check.h>
#include <absl/strings/str_format.h>
#include <absl/time/time.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <span>
#include <string>

#include "matcher/tools/subprocess/subprocess.h"

namespace {

namespace subprocess = whorl::subprocess;
namespace fs = std::filesystem;

constexpr int kRunCount = 20;

std::string ReadFile(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  CHECK(file) << "cannot read " << path;
  return {std::istreambuf_iterator<char>(file), {}};
}

double MeasureMinMilliseconds(const std::function<absl::Duration()>& run) {
  absl::Duration min_time = absl::InfiniteDuration();
  for (int i = 0; i < kRunCount; ++i) min_time = std::min(min_time, run());
  return absl::ToDoubleMilliseconds(min_time);
}

// Returns the CPU time of dwsq, which writes the pixels beside `file`, with the extension .raw.
absl::Duration TimeDwsq(const std::string& program, const std::string& file) {
  return subprocess::RunAndCapture({program, "raw", file, "-raw_out"}).value().cpu_time;
}

absl::Duration TimeDecode(const fs::path& file, whorl::print::Image& image) {
  const std::string bytes = ReadFile(file);
  const std::clock_t start = std::clock();
  absl::StatusOr<whorl::print::Image> decoded = whorl::formats::DecodeWsq(bytes);
  const absl::Duration time = absl::Seconds(std::clock() - start) / CLOCKS_PER_SEC;
  CHECK_OK(decoded) << file;
  image = *std::move(decoded);
  return time;
}

int ComputeMaxDifference(const whorl::print::Image& image, std::string_view pixels) {
  CHECK_EQ(image.pixels.size(), pixels.size());
  int max_difference = 0;
  for (size_t i = 0; i < pixels.size(); ++i) {
    max_difference =
        std::max(max_difference, std::abs(image.pixels[i] - static_cast<uint8_t>(pixels[i])));
  }
  return max_difference;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) {
    absl::FPrintF(stderr, "usage: wsq DWSQ FILE.wsq...\n");
    return 2;
  }
  std::string temporary_directory = fs::temp_directory_path() / "whorl-XXXXXX";
  CHECK(mkdtemp(temporary_directory.data()) != nullptr);
  const fs::path input_path = fs::path(temporary_directory) / "image.wsq";
  const double start = MeasureMinMilliseconds([&] { return TimeDwsq(argv[1], input_path); });
  absl::PrintF("%-26s %9s %9s %8s %6s %s\n", "file", "pixels", "whorl ms", "dwsq ms", "ratio",
               "largest difference");
  for (const fs::path file : std::span(argv + 2, argv + argc)) {
    std::ofstream(input_path, std::ios::binary) << ReadFile(file);
    whorl::print::Image image;
    const double whorl_milliseconds =
        MeasureMinMilliseconds([&] { return TimeDecode(file, image); });
    const double dwsq_milliseconds =
        MeasureMinMilliseconds([&] { return TimeDwsq(argv[1], input_path); }) - start;
    absl::PrintF(
        "%-26s %9d %9.2f %8.2f %6.1f %d\n", file.filename().string(), image.pixels.size(),
        whorl_milliseconds, dwsq_milliseconds, dwsq_milliseconds / whorl_milliseconds,
        ComputeMaxDifference(image, ReadFile(fs::path(temporary_directory) / "image.raw")));
  }
  fs::remove_all(temporary_directory);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
