// Written by //matcher/fit; see docs/accuracy.md.
#pragma once

#include "matcher/index/stage_terms.h"

namespace whorl {

inline constexpr ScanTerms kScanWeights{-6.081, 2.489, -0.07734, -0.1119, 0.009209};
inline constexpr AgreementTerms kAgreementWeights{-9.615,   -0.8256,  -0.08476, -0.08482,
                                                  0.002018, -0.09075, 3.799,    0.1245};
inline constexpr OverlayTerms kOverlayWeights{-9.658,  -0.3698, -0.05439, -0.05569, 0.001104,
                                              0.00944, 1.022,   -0.04401, -0.027,   -0.6097,
                                              2.297,   0.04955, -0.1095};
inline constexpr float kOverlayFloor = -3.319;
inline constexpr GateSetting kGateSettings[] = {
    {6, -11.05, -12.32, -14.73},  {10, -9.338, -8.676, -7.801},  {12, -8.931, -7.221, -3.718},
    {14, -6.401, -3.946, -1.327}, {17, -5.236, -2.899, -0.6948}, {20, -4.681, -2.813, 1.198},
    {24, -4.439, -0.8133, 1.546}, {30, -2.214, 0.6209, 4.802},
};

}  // namespace whorl
