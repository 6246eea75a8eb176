#pragma once

#include <map>
#include <span>
#include <string>

#include "matcher/compare/finger_model.h"
#include "matcher/tools/fit/population.h"

namespace whorl::fit {

// Fits the ridge verification's weights and calibration. `populations` must have been compared with
// `image_model`. `held_out_weights` maps the name of a set to the image model's weights without
// that set. Prints each such set's FNMR at the threshold of a million subjects, with the set in the
// fit and left out of it, and each population's observed false match rates.
compare::RidgeModel FitRidgeModel(
    std::span<const Population> populations, const compare::FingerModel& image_model,
    const std::map<std::string, compare::FeatureWeights>& held_out_weights);

}  // namespace whorl::fit
