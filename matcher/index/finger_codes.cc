#include "matcher/index/finger_codes.h"

#include <mutex>

#include "matcher/index/cascade_thresholds.h"

namespace whorl::index {

struct FingerCodes::Impl {
  CodedPrint coded_print() const {
    return {reinterpret_cast<const uint8_t*>(bytes.data()),
            static_cast<int>(finger.minutiae.size())};
  }

  CodedFinger finger;
  std::string bytes;  // Includes Block::kPaddingBytes.
  std::once_flag probe_once;
  std::unique_ptr<ProbeFinger> probe;  // Built on first use.
};

FingerCodes::FingerCodes(const print::FingerprintFeatures& features, float scale)
    : impl_(std::make_shared<Impl>()) {
  impl_->finger = EncodeFinger(features, scale);
  CodedPrint::AppendMinutiae(impl_->finger.minutiae, impl_->bytes);
  impl_->bytes.append(Block::kPaddingBytes, 0);
}

bool FingerCodes::MayMatch(const FingerCodes& other) const {
  // A gallery of 2^10 prints has a decision threshold of 60.
  static const StageThresholds kThresholds(PairKind::kMinutiae, /*log2_print_count=*/10);
  std::call_once(impl_->probe_once,
                 [&] { impl_->probe = std::make_unique<ProbeFinger>(impl_->finger); });
  const PoseTolerance any_pose;
  const GeometricVerifier verifier(other.impl_->coded_print(), *impl_->probe, any_pose);
  return kThresholds.ComputeMargin(verifier) >= 0;
}

int FingerCodes::minutia_count() const { return impl_->finger.minutiae.size(); }

PoseError FingerCodes::pose_error() const { return impl_->finger.pose_error; }

std::string_view FingerCodes::bytes() const {
  return std::string_view(impl_->bytes).substr(0, impl_->coded_print().byte_count());
}

}  // namespace whorl::index
