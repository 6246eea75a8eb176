#pragma once

// Include this header before Highway. It disables the targets that would duplicate another
// target's code and those whose vectors have no fixed size.
#define HWY_DISABLED_TARGETS \
  (HWY_AVX10_2 | HWY_AVX3_SPR | HWY_AVX3_ZEN4 | HWY_SSSE3 | HWY_ALL_SVE | HWY_RVV)

#include <hwy/targets.h>

#include <cstdint>
#include <string_view>

namespace whorl::simd {

// Returns Highway's name for the instruction set that kernels currently dispatch to, such as
// "AVX2" or "AVX3_DL".
inline std::string_view GetTargetName() {
  const int64_t enabled_targets = hwy::SupportedTargets() & HWY_TARGETS;
  return hwy::TargetName(enabled_targets & -enabled_targets);
}

// Enables or disables the AVX-512 kernels for the whole process. Results do not change.
inline void SetAvx512Enabled(bool enabled) { hwy::DisableTargets(enabled ? 0 : HWY_AVX2 - 1); }

// Calls `function` once per target that this processor supports, with kernels dispatched to that
// target. For tests and benchmarks: no other thread may be running a kernel.
template <typename Function>
void ForEachTarget(const Function& function) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    function();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace whorl::simd
