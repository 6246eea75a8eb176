#include "matcher/tools/scanner/specification.h"

#include <algorithm>
#include <array>

namespace whorl::scanner {
namespace {

constexpr Specification::FidelityLimits kIafisLimits = {0.0007F, 0.01F, 0.016F, 7.65F,
                                                        1.05F,   1,     true,   128};
constexpr Specification::FidelityLimits kPivLimits = {0.0013F, 0.018F, 0.027F, 0,
                                                      1.12F,   1.5F,   false,  0};

// The thesis gives the minimum MTF only as a plot, so the cutoff frequencies are inferred. For
// CNIPA, they reduce the TSI of ideal bars at 2 cycles/mm to its minimum. PIV uses the value of
// CNIPA-A, which the thesis finds similar, and IAFIS uses the next stricter step in the thesis.
constexpr auto kSpecifications = std::to_array<Specification>({
    {"iafis", "IAFIS", {73.2F, 45.7F}, true, {0, 0.01F, 0.015F, 10, 125, 200}, kIafisLimits},
    {"piv", "PIV", {12.8F, 16.5F}, false, {211, 0.02F, 0.025F, 7, 70.6F, 150}, kPivLimits},
    {"passdeuv", "PassDEÜV", {16, 20}, false, {320, 0.01F, 0.015F, 10, 125, 200}, kIafisLimits},
    {"cnipa-a", "CNIPA-A", {25.4F, 25.4F}, false, {645, 0.01F, 0.015F, 7, 70.6F, 150}, {}, 0.20F},
    {"cnipa-b", "CNIPA-B", {15, 20}, false, {300, 0.015F, 0.02F, 4.55F, 49.4F, 140}, {}, 0.15F},
    {"cnipa-c",
     "CNIPA-C",
     {12.8F, 16.5F},
     false,
     {211, 0.02F, 0.025F, 3.2F, 30.9F, 130},
     {},
     0.12F},
});

}  // namespace

std::span<const Specification> ListSpecifications() { return kSpecifications; }

std::vector<std::string> ListSpecificationKeys() {
  std::vector<std::string> keys(kSpecifications.size());
  std::ranges::transform(kSpecifications, keys.begin(), &Specification::key);
  return keys;
}

}  // namespace whorl::scanner
