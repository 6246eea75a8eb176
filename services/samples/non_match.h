#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <span>

#include "matcher/score/fusion.h"
#include "services/common/base/request_context.h"
#include "services/samples/finger_set.h"
#include "whorl/v1/resources.pb.h"

// Diagnosis of a comparison or search that found no match. All functions are thread-safe.
namespace whorl::samples {

using TemplateSpan = std::span<const compare::FingerTemplate>;

// Returns INCONCLUSIVE_PROBE, with finger reports, if a non-match of `probe` is no evidence that
// its mate is absent: every finger has a quality below `min_quality`, or the probe is too poor
// to be likely to reach `threshold` against a mate.
absl::Status CheckConclusive(const FingerSet& probe, double threshold, int min_quality);

// Returns the first correction of `probe` for which `compute_margin` shows a match, or
// PROBE_CORRECTION_UNSPECIFIED. `compute_margin` returns the corrected probe's best score minus the
// threshold. The margin is Bonferroni-corrected for the number of corrections. Directions are
// corrected only if `probe` has a print from a minutiae record, or `has_record_reference` is true.
v1::ProbeCorrection FindMatchingCorrection(TemplateSpan probe, bool has_record_reference,
                                           absl::FunctionRef<double(TemplateSpan)> compute_margin);

// As above, for a comparison with the `encounters` of one subject at `threshold`. Finds no
// correction once `context` is inactive.
v1::ProbeCorrection FindMatchingCorrection(TemplateSpan probe,
                                           std::span<const score::Encounter> encounters,
                                           double threshold,
                                           const base::RequestContext& context = {});

}  // namespace whorl::samples
