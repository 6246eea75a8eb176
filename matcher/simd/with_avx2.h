#pragma once

namespace whorl::simd {

#ifdef __x86_64__
namespace internal {

template <typename Function>
[[gnu::target("avx2"), gnu::flatten]] auto InlineWithAvx2(const Function& function) {
  return function();
}

}  // namespace internal
#endif

// Returns `function()`, compiled for AVX2 if the processor supports it. Only auto-vectorized loops
// that are inlined into `function` benefit. FMA stays disabled, so results are bit-identical.
template <typename Function>
auto RunWithAvx2(const Function& function) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return internal::InlineWithAvx2(function);
#endif
  return function();
}

}  // namespace whorl::simd
