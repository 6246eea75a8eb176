#pragma once

#include <span>

#include "matcher/index/preselector.h"

namespace whorl::index {

// Returns false if `subject`, whose templates are `encounters`, is very unlikely to reach
// `min_score`. It compares only the pairs that passed pre-selection, and first without their ridge
// maps, so it takes a fraction of the time of the full score. Thread-safe.
bool MayReachScore(const Probe& probe, const PreselectedSubject& subject,
                   std::span<const score::Encounter> encounters, double min_score);

}  // namespace whorl::index
