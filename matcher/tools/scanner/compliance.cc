#include "matcher/tools/scanner/compliance.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "matcher/tools/scanner/statistics.h"

namespace whorl::scanner {
namespace {

using absl::StrFormat;

// The stricter IAFIS limits on the distance error across bars at 1000 ppi.
constexpr float kHighResolutionAcrossErrorInches = 0.0005F;
constexpr float kHighResolutionAcrossErrorFraction = 0.0071F;

constexpr float kSizeToleranceMm = 0.001F;  // Allows for rounding error.
constexpr std::string_view kNeedsFlatFields = "needs a dark and a light target";
constexpr std::string_view kNeedsRulings = "needs an upright and a level ruling";
constexpr std::string_view kNeedsPrints = "needs images of fingers";

struct CheckOutcome {
  Compliance verdict = Compliance::kNotMeasured;
  std::string evidence;
};

CheckOutcome MakeNotMeasuredOutcome(std::string_view reason) {
  return {Compliance::kNotMeasured, std::string(reason)};
}

CheckOutcome MakeOutcome(bool is_met, std::string evidence) {
  return {is_met ? Compliance::kPass : Compliance::kFail, std::move(evidence)};
}

// Returns the outcome for evidence that may be incomplete, which can fail but cannot pass.
CheckOutcome MakePartialOutcome(bool is_met, const std::string& evidence, bool is_complete,
                                std::string_view missing_input) {
  return is_met && !is_complete
             ? MakeNotMeasuredOutcome(absl::StrCat(evidence, " so far; ", missing_input))
             : MakeOutcome(is_met, evidence);
}

class ComplianceChecker {
 public:
  ComplianceChecker(const Specification& specification, const ScannerMeasurements& measurements)
      : specification_(specification),
        measurements_(measurements),
        is_high_resolution_(specification.applies_to_all_scanners &&
                            measurements.nominal_ppi >= 750) {}

  std::vector<RequirementCheck> RunChecks() && {
    CheckPlatenSize();
    CheckResolution();
    AddCheck(
        "Grey levels", "256",
        MakePartialOutcome(true, absl::StrCat(measurements_.gray_level_count),
                           measurements_.gray_level_count == 256, "needs images that use all"));
    if (specification_.fidelity) {
      CheckFidelity(*specification_.fidelity);
    } else {
      CheckOperationalQuality();
    }
    CheckFlatFields("Signal to noise",
                    StrFormat("at least %g", specification_.worst_case.signal_to_noise),
                    &Uniformity::signal_to_noise, [&](float dark, float light) {
                      return std::min(dark, light) >= specification_.worst_case.signal_to_noise;
                    });
    return std::move(checks_);
  }

 private:
  void AddCheck(std::string parameter, std::string requirement, CheckOutcome outcome) {
    checks_.push_back({std::move(parameter), std::move(requirement), outcome.verdict,
                       std::move(outcome.evidence)});
  }

  void CheckPlatenSize() {
    CheckOutcome outcome = MakeNotMeasuredOutcome("needs whole images of a known resolution");
    if (const auto& platen_size = measurements_.platen_size) {
      outcome = MakeOutcome(
          platen_size->width_mm + kSizeToleranceMm >= specification_.min_platen_size.width_mm &&
              platen_size->height_mm + kSizeToleranceMm >= specification_.min_platen_size.height_mm,
          StrFormat("%.1f x %.1f mm", platen_size->width_mm, platen_size->height_mm));
      if (specification_.applies_to_all_scanners && !measurements_.is_four_finger_scanner) {
        outcome = MakeNotMeasuredOutcome(outcome.evidence +
                                         "; the limit is for four-finger scanners only");
      }
    }
    AddCheck("Area",
             StrFormat("%g x %g mm", specification_.min_platen_size.width_mm,
                       specification_.min_platen_size.height_mm),
             outcome);
  }

  // Checks that the maximum of `compute_metric` over the rulings is at most `max_value`.
  template <typename MetricFunction, typename FormatFunction>
  void CheckRulings(std::string parameter, std::string requirement, float max_value,
                    MetricFunction compute_metric, FormatFunction format_evidence) {
    const std::vector<RulingGeometry>& rulings = measurements_.rulings;
    CheckOutcome outcome = MakeNotMeasuredOutcome(kNeedsRulings);
    if (!rulings.empty()) {
      const RulingGeometry& worst_ruling = *std::ranges::max_element(rulings, {}, compute_metric);
      const bool has_both_orientations =
          std::ranges::any_of(rulings, [&](const RulingGeometry& ruling) {
            return ruling.has_vertical_bars != worst_ruling.has_vertical_bars;
          });
      outcome =
          MakePartialOutcome(compute_metric(worst_ruling) <= max_value,
                             format_evidence(worst_ruling), has_both_orientations, kNeedsRulings);
    }
    AddCheck(std::move(parameter), std::move(requirement), outcome);
  }

  void CheckResolution() {
    const float native_ppi = is_high_resolution_ ? 1000 : 500;
    AddCheck("Native resolution", StrFormat("at least %g ppi", native_ppi),
             MakeNotMeasuredOutcome("images cannot show it"));
    const float expected_ppi = specification_.fidelity ? native_ppi : measurements_.nominal_ppi;
    const float tolerance = specification_.worst_case.resolution_error;
    CheckRulings(
        "Output resolution", StrFormat("%g ppi within %g%%", expected_ppi, 100 * tolerance),
        tolerance,
        [&](const RulingGeometry& ruling) { return std::abs(ruling.ppi / expected_ppi - 1); },
        [](const RulingGeometry& ruling) { return StrFormat("%.1f ppi", ruling.ppi); });
  }

  template <typename Predicate>
  void CheckFlatFields(std::string parameter, std::string requirement, float Uniformity::* metric,
                       Predicate meets_limit) {
    CheckOutcome outcome = MakeNotMeasuredOutcome(kNeedsFlatFields);
    if (const auto& fields = measurements_.flat_fields) {
      const float dark = fields->dark.*metric, light = fields->light.*metric;
      outcome =
          MakeOutcome(meets_limit(dark, light), StrFormat("dark %.4g, light %.4g", dark, light));
    }
    AddCheck(std::move(parameter), std::move(requirement), outcome);
  }

  void CheckUniformity(std::string_view element_name, std::string_view coverage,
                       float Uniformity::* metric, float max_dark, float max_light) {
    CheckFlatFields(
        absl::StrCat("Uniformity of ", element_name),
        StrFormat("dark %g, light %g, for %s", max_dark, max_light, coverage), metric,
        [&](float dark, float light) { return dark <= max_dark && light <= max_light; });
  }

  void CheckGrayRange(int PrintMeasurements::* range, int min_range, int min_percent) {
    const int64_t print_count = std::ssize(measurements_.prints);
    const int64_t passing_print_count = std::ranges::count_if(
        measurements_.prints, [&](const PrintMeasurements& print_measurements) {
          return print_measurements.*range >= min_range;
        });
    AddCheck("Grey range", StrFormat("%d for %d%% of prints", min_range, min_percent),
             print_count == 0
                 ? MakeNotMeasuredOutcome(kNeedsPrints)
                 : MakeOutcome(100 * passing_print_count >= min_percent * print_count,
                               StrFormat("%d of %d", passing_print_count, print_count)));
  }

  void CheckGeometry(const Specification::FidelityLimits& limits) {
    const float tolerance_inches =
        is_high_resolution_ ? kHighResolutionAcrossErrorInches : limits.max_across_error_inches;
    const float tolerance =
        is_high_resolution_ ? kHighResolutionAcrossErrorFraction : limits.max_across_error_fraction;
    const auto compute_failing_fraction = [&](const RulingGeometry& ruling) {
      const auto exceeds_tolerance = [&](RulingGeometry::Distance distance) {
        return std::abs(distance.measured - distance.actual) >
               std::max(tolerance_inches, tolerance * distance.actual);
      };
      return std::ranges::count_if(ruling.across_distances, exceeds_tolerance) /
             static_cast<float>(ruling.across_distances.size());
    };
    CheckRulings("Geometry across bars",
                 StrFormat("%g in or %g%%, for 99%%", tolerance_inches, 100 * tolerance), 0.01F,
                 compute_failing_fraction, [&](const RulingGeometry& ruling) {
                   return StrFormat("%.1f%%", 100 - 100 * compute_failing_fraction(ruling));
                 });
    const auto compute_bend_p99 = [](const RulingGeometry& ruling) {
      return ComputeQuantile(ruling.along_errors, 0.99);
    };
    CheckRulings("Geometry along bars", StrFormat("%g in, for 99%%", limits.max_along_error_inches),
                 limits.max_along_error_inches, compute_bend_p99,
                 [&](const RulingGeometry& ruling) {
                   return StrFormat("%.4f in", compute_bend_p99(ruling));
                 });
  }

  void CheckMtf(float max_mtf) {
    AddCheck("Least MTF", "a curve",
             MakeNotMeasuredOutcome("the thesis's text does not give the limit"));
    CheckOutcome outcome = MakeNotMeasuredOutcome("needs sine targets");
    if (!measurements_.mtf.empty()) {
      const auto peak = std::ranges::max(measurements_.mtf, {},
                                         &ScannerMeasurements::FrequencyResponse::transfer);
      const auto [lowest, highest] = std::ranges::minmax(
          measurements_.mtf, {}, &ScannerMeasurements::FrequencyResponse::frequency);
      const int required_frequency = is_high_resolution_ ? 20 : 10;
      outcome = MakePartialOutcome(peak.transfer <= max_mtf,
                                   StrFormat("%.3f at %g cycles/mm", peak.transfer, peak.frequency),
                                   lowest.frequency <= 1 && highest.frequency >= required_frequency,
                                   StrFormat("needs 1 to %d cycles/mm", required_frequency));
    }
    AddCheck("Greatest MTF", absl::StrCat(max_mtf), outcome);
  }

  void CheckFidelity(const Specification::FidelityLimits& limits) {
    CheckGeometry(limits);
    if (limits.max_linearity_error > 0) {
      const std::optional<float>& linearity_error = measurements_.linearity_error;
      AddCheck("Linearity", StrFormat("within %g grey levels", limits.max_linearity_error),
               linearity_error ? MakeOutcome(*linearity_error <= limits.max_linearity_error,
                                             StrFormat("%.2f", *linearity_error))
                               : MakeNotMeasuredOutcome("needs grey steps"));
    }
    CheckMtf(limits.max_mtf);
    CheckUniformity("lines", "99%", &Uniformity::line_difference_p99,
                    limits.max_dark_line_difference, 2 * limits.max_dark_line_difference);
    CheckUniformity("pixels", limits.has_strict_uniformity ? "99.9%" : "99%",
                    limits.has_strict_uniformity ? &Uniformity::pixel_deviation_p999
                                                 : &Uniformity::pixel_deviation_p99,
                    8, 22);
    CheckUniformity("areas", "all", &Uniformity::max_region_difference, 3, 12);
    CheckGrayRange(&PrintMeasurements::gray_range, specification_.worst_case.gray_level_count, 80);
    if (limits.min_gray_range > 0) {
      CheckGrayRange(&PrintMeasurements::gray_range, limits.min_gray_range, 99);
    }
    for (const char* parameter : {"Artefacts", "Detail"}) {
      AddCheck(parameter, "no harm to matching", MakeNotMeasuredOutcome("needs an examiner"));
    }
  }

  void CheckOperationalQuality() {
    const float distortion = specification_.worst_case.distortion;
    CheckRulings(
        "Geometry", StrFormat("within %g%%", 100 * distortion), distortion,
        [](const RulingGeometry& ruling) { return ruling.ComputeMaxRelativeError(); },
        [](const RulingGeometry& ruling) {
          return StrFormat("%.2f%%", 100 * ruling.ComputeMaxRelativeError());
        });
    std::vector<float> region_sharpness = measurements_.sharpness_by_region.values;
    const size_t uncovered_region_count = std::erase(region_sharpness, 0);
    CheckOutcome outcome = MakeNotMeasuredOutcome(kNeedsPrints);
    if (!region_sharpness.empty()) {
      const float min_sharpness = std::ranges::min(region_sharpness);
      outcome =
          MakePartialOutcome(min_sharpness >= specification_.min_sharpness,
                             StrFormat("least %.3f", min_sharpness), uncovered_region_count == 0,
                             StrFormat("no finger covers %d regions", uncovered_region_count));
    }
    AddCheck("Sharpness (TSI)", StrFormat("%.2f in each region", specification_.min_sharpness),
             outcome);
    CheckGrayRange(&PrintMeasurements::gray_level_count, specification_.worst_case.gray_level_count,
                   10);
  }

  const Specification& specification_;
  const ScannerMeasurements& measurements_;
  const bool is_high_resolution_;  // Whether the limits for 1000 ppi apply.
  std::vector<RequirementCheck> checks_;
};

}  // namespace

std::vector<RequirementCheck> CheckScanner(const Specification& specification,
                                           const ScannerMeasurements& measurements) {
  return ComplianceChecker(specification, measurements).RunChecks();
}

}  // namespace whorl::scanner
