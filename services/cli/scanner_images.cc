#include "services/cli/scanner_images.h"

#include <absl/base/thread_annotations.h>
#include <absl/status/status_macros.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>
#include <absl/synchronization/mutex.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <cmath>
#include <optional>
#include <set>
#include <utility>

#include "matcher/formats/image_codec.h"
#include "matcher/tools/scanner/image_util.h"
#include "services/cli/output.h"

namespace whorl::command_line {
namespace {

using print::Image;
using scanner::PrintMeasurements;
using scanner::ScannerMeasurements;

// Bars of at most this frequency, in cycles per millimeter, serve as the zero-frequency reference
// of the CTF (equation 2.15 of Ferrara's thesis).
constexpr double kMaxReferenceFrequency = 0.5;
// The relative tolerance for equal resolutions. Resolution tags in pixels per centimeter are
// rounded.
constexpr float kResolutionTolerance = 0.002F;

// `geometry` has the form WIDTHxHEIGHT+LEFT+TOP.
absl::StatusOr<Image> CropToGeometry(const Image& image, std::string_view geometry) {
  const std::vector<std::string_view> fields = absl::StrSplit(geometry, absl::ByAnyChar("xX+"));
  std::array<int, 4> values{};
  bool is_valid = fields.size() == values.size();
  for (size_t i = 0; is_valid && i < values.size(); ++i) {
    is_valid = absl::SimpleAtoi(fields[i], &values[i]) && values[i] >= (i < 2 ? 1 : 0);
  }
  const auto [width, height, left, top] = values;
  if (is_valid && left <= image.width - width && top <= image.height - height) {
    return scanner::CropImage(image, left, top, width, height);
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "invalid region: expected FILE@WIDTHxHEIGHT+LEFT+TOP within the image of %dx%d pixels",
      image.width, image.height));
}

struct TestTarget {
  std::vector<double> parameters;  // The numbers before the "=" of the argument.
  Image image;
};

// The properties that are aggregated over all images of a scanner.
struct AggregateImageProperties {
  bool has_default_resolution = false;
  std::set<float> resolutions;
  std::bitset<256> gray_levels;
  std::optional<scanner::PlatenSize> max_size;
};

class ScannerAnalyzer {
 public:
  explicit ScannerAnalyzer(const ScannerImageOptions& options) : options_(options) {}

  absl::StatusOr<MeasuredScanner> MeasureImages() && {
    ABSL_RETURN_IF_ERROR(ListPrintFiles());
    ABSL_RETURN_IF_ERROR(MeasurePrints());
    ABSL_RETURN_IF_ERROR(MeasureGrayTargets());
    ABSL_RETURN_IF_ERROR(MeasurePeriodicTargets());
    const AggregateImageProperties properties = GetProperties();
    if (properties.resolutions.empty()) {
      return absl::InvalidArgumentError(
          "no input: specify images of fingers or of test targets; see --help");
    }
    const float min_ppi = *properties.resolutions.begin();
    const float max_ppi = *properties.resolutions.rbegin();
    if (max_ppi > min_ppi * (1 + kResolutionTolerance)) {
      return absl::InvalidArgumentError(
          absl::StrFormat("the image resolutions differ (%.0f and %.0f ppi): use images of one "
                          "scanner, or specify --ppi",
                          min_ppi, max_ppi));
    }
    measurements_.nominal_ppi = min_ppi;
    if (properties.has_default_resolution) {
      PrintError("the images have no resolution, so 500 ppi is assumed; specify --ppi");
    } else {
      measurements_.platen_size = properties.max_size;
    }
    measurements_.gray_level_count = properties.gray_levels.count();
    return MeasuredScanner{std::move(measurements_), std::move(print_files_)};
  }

 private:
  AggregateImageProperties GetProperties() ABSL_LOCKS_EXCLUDED(mutex_) {
    const absl::MutexLock lock(mutex_);
    return properties_;
  }

  // Loads `path` and adds it to `properties_`. Thread-safe.
  absl::StatusOr<Image> LoadImage(const std::string& path) ABSL_LOCKS_EXCLUDED(mutex_) {
    ABSL_ASSIGN_OR_RETURN(Image image, LoadSingleImage(path, options_.sample_options));
    const bool has_default_resolution = ApplyDefaultResolution(image);
    const auto histogram = scanner::ComputeGrayHistogram(image);
    const scanner::PlatenSize size = {image.width / image.ppi_x * scanner::kMillimetersPerInch,
                                      image.height / image.ppi_y * scanner::kMillimetersPerInch};
    const auto make_sort_key = [](scanner::PlatenSize value) {
      return std::pair(value.width_mm * value.height_mm, value.width_mm);
    };
    const absl::MutexLock lock(mutex_);
    properties_.has_default_resolution |= has_default_resolution;
    properties_.resolutions.insert(image.ppi_x);
    for (size_t level = 0; level < histogram.size(); ++level) {
      if (histogram[level] > 0) properties_.gray_levels.set(level);
    }
    if (!properties_.max_size || make_sort_key(size) > make_sort_key(*properties_.max_size))
      properties_.max_size = size;
    return image;
  }

  // `argument` has the form FILE or FILE@WIDTHxHEIGHT+LEFT+TOP.
  absl::StatusOr<Image> LoadRegion(const std::string& argument) {
    const size_t separator_index = argument.rfind('@');
    if (std::error_code error;
        separator_index == std::string::npos || std::filesystem::exists(argument, error)) {
      return LoadImage(argument);
    }
    ABSL_ASSIGN_OR_RETURN(const Image image, LoadImage(argument.substr(0, separator_index)));
    absl::StatusOr<Image> region = CropToGeometry(image, argument.substr(separator_index + 1));
    return region.ok() ? region : PrependFileName(argument, region.status());
  }

  // `argument` has the form PARAMETERS=FILE. `parameter_names` lists the expected parameters,
  // separated by ":".
  absl::StatusOr<TestTarget> LoadTarget(const std::string& argument,
                                        std::string_view parameter_names) {
    const std::pair<std::string_view, std::string> fields =
        absl::StrSplit(argument, absl::MaxSplits('=', 1));
    const auto& [parameter_text, region_argument] = fields;
    TestTarget target;
    bool is_valid = !region_argument.empty() && std::ranges::count(parameter_text, ':') ==
                                                    std::ranges::count(parameter_names, ':');
    for (const std::string_view field : absl::StrSplit(parameter_text, ':')) {
      double& value = target.parameters.emplace_back();
      is_valid = is_valid && absl::SimpleAtod(field, &value) && std::isfinite(value) && value >= 0;
    }
    if (!is_valid) {
      return absl::InvalidArgumentError(
          absl::StrCat(argument, ": expected ", parameter_names,
                       "=FILE, with non-negative numbers such as 0.5"));
    }
    ABSL_ASSIGN_OR_RETURN(target.image, LoadRegion(region_argument));
    return target;
  }

  absl::Status ListPrintFiles() {
    for (const std::filesystem::path path : options_.print_paths) {
      if (std::error_code error; !std::filesystem::is_directory(path, error)) {
        print_files_.push_back(path);
        continue;
      }
      ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> file_names, ListSampleFiles(path));
      if (file_names.empty())
        return absl::InvalidArgumentError(absl::StrCat(path.string(), ": no images"));
      for (const std::string& file_name : file_names) print_files_.push_back(path / file_name);
    }
    return absl::OkStatus();
  }

  absl::Status MeasurePrints() {
    std::vector<PrintMeasurements>& prints = measurements_.prints;
    prints.resize(print_files_.size());
    std::vector<absl::Status> load_statuses(prints.size());
    ProgressBar progress("measuring", std::ssize(prints));
    tbb::parallel_for(size_t{0}, prints.size(), [&](size_t i) {
      const absl::StatusOr<Image> image = LoadImage(print_files_[i]);
      load_statuses[i] = image.status();
      if (image.ok()) prints[i] = scanner::MeasurePrint(*image);
      progress.Advance();
    });
    for (const absl::Status& status : load_statuses) ABSL_RETURN_IF_ERROR(status);
    const auto has_different_size = [&](const PrintMeasurements& print) {
      const auto& map = print.sharpness.window_sharpness;
      const auto& first_map = prints[0].sharpness.window_sharpness;
      return map.width != first_map.width || map.height != first_map.height;
    };
    if (std::ranges::any_of(prints, has_different_size)) {
      PrintError("the prints differ in size, so sharpness by region is omitted");
    } else if (!prints.empty()) {
      measurements_.sharpness_by_region =
          scanner::ComputeRegionSharpness(prints, *GetProperties().resolutions.begin());
    }
    return absl::OkStatus();
  }

  absl::Status MeasureGrayTargets() {
    if (options_.dark_target.empty() != options_.light_target.empty()) {
      return absl::InvalidArgumentError("--dark and --light must be specified together");
    }
    if (!options_.dark_target.empty()) {
      ABSL_ASSIGN_OR_RETURN(const Image dark_image, LoadRegion(options_.dark_target));
      ABSL_ASSIGN_OR_RETURN(const Image light_image, LoadRegion(options_.light_target));
      ABSL_ASSIGN_OR_RETURN(measurements_.flat_fields,
                            scanner::MeasureFlatFields(dark_image, light_image));
    }
    std::vector<scanner::GrayStep> steps;
    for (const std::string& argument : options_.step_targets) {
      ABSL_ASSIGN_OR_RETURN(const TestTarget target, LoadTarget(argument, "REFLECTANCE"));
      steps.push_back({target.parameters[0], scanner::ComputeMeanGray(target.image)});
    }
    if (steps.empty()) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(measurements_.linearity_error, scanner::MeasureLinearity(steps));
    return absl::OkStatus();
  }

  absl::Status MeasurePeriodicTargets() {
    for (const std::string& argument : options_.sine_targets) {
      ABSL_ASSIGN_OR_RETURN(const TestTarget target, LoadTarget(argument, "FREQUENCY:MODULATION"));
      const double frequency = target.parameters[0];
      const double target_modulation = target.parameters[1];
      if (target_modulation == 0 || target_modulation > 1) {
        return absl::InvalidArgumentError(
            absl::StrCat(argument, ": MODULATION must be above 0 and at most 1"));
      }
      const absl::StatusOr<float> modulation =
          scanner::MeasureSineModulation(target.image, frequency);
      if (!modulation.ok()) return PrependFileName(argument, modulation.status());
      measurements_.mtf.emplace_back(frequency, *modulation / target_modulation);
    }
    for (const std::string& argument : options_.bar_targets) {
      ABSL_ASSIGN_OR_RETURN(const TestTarget target, LoadTarget(argument, "FREQUENCY"));
      const absl::StatusOr<float> modulation =
          scanner::MeasureBarModulation(target.image, target.parameters[0]);
      if (!modulation.ok()) return PrependFileName(argument, modulation.status());
      measurements_.ctf.emplace_back(target.parameters[0], *modulation);
    }
    for (const std::string& argument : options_.ruling_targets) {
      ABSL_ASSIGN_OR_RETURN(const TestTarget target, LoadTarget(argument, "FREQUENCY"));
      const absl::StatusOr<scanner::RulingGeometry> geometry =
          scanner::MeasureGeometry(target.image, target.parameters[0]);
      if (!geometry.ok()) return PrependFileName(argument, geometry.status());
      measurements_.rulings.push_back(*geometry);
    }
    for (auto* responses : {&measurements_.mtf, &measurements_.ctf}) {
      std::ranges::stable_sort(*responses, {}, &ScannerMeasurements::FrequencyResponse::frequency);
    }
    if (measurements_.ctf.empty()) return absl::OkStatus();
    const ScannerMeasurements::FrequencyResponse reference = measurements_.ctf[0];
    if (reference.frequency > kMaxReferenceFrequency) {
      return absl::InvalidArgumentError(
          absl::StrCat("the CTF requires --bars of at most ", kMaxReferenceFrequency,
                       " cycles/mm as a reference; the lowest frequency is ", reference.frequency));
    }
    for (auto& response : measurements_.ctf) response.transfer /= reference.transfer;
    return absl::OkStatus();
  }

  const ScannerImageOptions& options_;
  ScannerMeasurements measurements_;
  std::vector<std::string> print_files_;
  absl::Mutex mutex_;
  AggregateImageProperties properties_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<Image> LoadSingleImage(const std::filesystem::path& path,
                                      const SampleOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const LocalSample file, LocalSample::Load(FileArgument{path}, options));
  ABSL_ASSIGN_OR_RETURN(const formats::FileContents contents, file.ParseContents());
  if (contents.image_records.size() != 1) {
    return file.AnnotateError(absl::InvalidArgumentError(
        absl::StrCat("the file contains ", contents.image_records.size(), " images; expected 1")));
  }
  absl::StatusOr<Image> image = formats::DecodeImage(contents.image_records[0]);
  return image.ok() ? std::move(image) : file.AnnotateError(image.status());
}

bool ApplyDefaultResolution(Image& image) {
  if (image.ppi_x > 0 && image.ppi_y > 0) return false;
  image.ppi_x = image.ppi_y = print::kPrintPpi;
  return true;
}

void ScannerImageOptions::DeclareOptions(Command command) {
  command.AddOption("PRINTS", &print_paths, "Fingerprint images, or directories of them");
  command
      .AddOption("--dark", &dark_target,
                 "Dark gray target. Any target may be cropped as FILE@WIDTHxHEIGHT+LEFT+TOP")
      .SetValueName("FILE");
  command.AddOption("--light", &light_target, "Light gray target").SetValueName("FILE");
  command.AddOption("--step", &step_targets, "Gray step target; specify at least five")
      .SetValueName("REFLECTANCE=FILE");
  command
      .AddOption("--sine", &sine_targets,
                 "Sine target, with its frequency in cycles/mm and its modulation")
      .SetValueName("FREQUENCY:MODULATION=FILE");
  command.AddOption("--bars", &bar_targets, "Bar target; one must have at most 0.5 cycles/mm")
      .SetValueName("FREQUENCY=FILE");
  command
      .AddOption("--ruling", &ruling_targets,
                 "Ruling that covers the platen; specify one vertical and one horizontal")
      .SetValueName("FREQUENCY=FILE");
  sample_options.DeclareOptions(command);
}

absl::StatusOr<MeasuredScanner> MeasureScanner(const ScannerImageOptions& options) {
  return ScannerAnalyzer(options).MeasureImages();
}

}  // namespace whorl::command_line
