// The inner loops of the search and of enrollment, on synthetic prints and on each SIMD target.
// An item is a print.

#include <benchmark/benchmark.h>

#include <deque>

#include "matcher/compare/compare.h"
#include "matcher/index/geometric_verifier.h"
#include "matcher/index/index_entry.h"
#include "matcher/simd/targets.h"
#include "matcher/tools/synth/synthetic_print.h"

namespace whorl::benchmarks {
namespace {

// Copies of a few blocks fill several times any processor's cache.
constexpr int kDistinctPrintCount = 4 * index::Block::kMaxPrints;
constexpr int kSegmentCount = 32;
constexpr int kProbeCount = 16;
constexpr int kPoseLevel = 1;

struct Fixture {
  Fixture() {
    std::vector<std::string> entries;
    for (int i = 0; i < kDistinctPrintCount; ++i) {
      fingers.push_back(compare::MakeTemplate(synth::GenerateSyntheticPrint(i, 0)));
      fingers.back().cylinders();
      entries.push_back(index::MakeIndexEntry({&fingers.back(), 1}));
    }
    std::vector<index::EntryPrint> prints;
    for (const std::string& entry : entries) index::ParseIndexEntry(entry, prints).IgnoreError();
    std::vector<index::Block::Member> members;
    members.reserve(prints.size());
    for (const index::EntryPrint& print : prints) members.emplace_back(0, print.coded_print);
    for (int first = 0; first < index::Segment::kMaxPrints; first += index::Block::kMaxPrints) {
      blocks.push_back(std::make_shared<index::Block>(
          index::PrintClass(),
          std::span(members).subspan(first % kDistinctPrintCount, index::Block::kMaxPrints)));
    }
    for (int i = 0; i < kSegmentCount; ++i) segments.emplace_back(blocks);
    for (int i = 0; i < kProbeCount; ++i) {
      const print::FingerprintFeatures probe = synth::GenerateSyntheticPrint(fingers.size() + i, 0);
      probes.emplace_back(index::EncodeFinger(probe, 1));
    }
  }

  std::vector<compare::FingerTemplate> fingers;
  index::Segment::Blocks blocks;
  std::deque<index::Segment> segments;
  std::deque<index::ProbeFinger> probes;
};

// Processes the segment, block or print with index `step`, and returns the number of prints.
using StepFunction = int (*)(const Fixture& fixture, size_t step);

int BuildSegment(const Fixture& fixture, size_t /*step*/) {
  return index::Segment(fixture.blocks).size();
}

template <int kLevel>
int ScanPostings(const Fixture& fixture, size_t step) {
  const index::Segment& segment = fixture.segments[step % kSegmentCount];
  index::ScanEvidence evidence;
  index::ScanSegment(
      segment, fixture.probes[step % kProbeCount].GetScanPlan(kLevel, index::ScanDensity::kDense),
      evidence);
  benchmark::DoNotOptimize(evidence);
  return segment.size();
}

template <bool kIncludeOverlap>
int VerifyGeometry(const Fixture& fixture, size_t step) {
  const index::Block& block = *fixture.blocks[step % fixture.blocks.size()];
  const index::ProbeFinger& probe = fixture.probes[step % kProbeCount];
  const index::PoseTolerance& tolerance =
      probe.GetScanPlan(kPoseLevel, index::ScanDensity::kDense).tolerance;
  for (int slot = 0; slot < block.size(); ++slot) {
    const index::GeometricVerifier verifier(block.coded_print(slot), probe, tolerance);
    benchmark::DoNotOptimize(kIncludeOverlap ? verifier.ComputeAlignedOverlap().back()
                                             : verifier.ComputePairConsistency().back());
  }
  return block.size();
}

int CompareInFull(const Fixture& fixture, size_t step) {
  const size_t count = fixture.fingers.size();
  benchmark::DoNotOptimize(
      compare::CompareFingers(fixture.fingers[step % count], fixture.fingers[(step + 1) % count]));
  return 1;
}

int PrepareForEnrollment(const Fixture& fixture, size_t step) {
  const compare::FingerTemplate finger =
      compare::MakeTemplate(fixture.fingers[step % fixture.fingers.size()].print);
  benchmark::DoNotOptimize(index::MakeIndexEntry({&finger, 1}));
  return 1;
}

void RegisterKernel(const Fixture& fixture, const std::string& name, StepFunction step,
                    int64_t target) {
  benchmark::RegisterBenchmark(name + "/" + hwy::TargetName(target),
                               [&fixture, step, target](benchmark::State& state) {
                                 hwy::SetSupportedTargetsForTest(target);
                                 int64_t print_count = 0;
                                 for (size_t i = 0; state.KeepRunning(); ++i)
                                   print_count += step(fixture, i);
                                 state.SetItemsProcessed(print_count);
                               });
}

}  // namespace
}  // namespace whorl::benchmarks

int main(int argc, char** argv) {
  using namespace whorl;
  using namespace whorl::benchmarks;  // NOLINT(google-build-using-namespace)
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  const Fixture fixture;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    RegisterKernel(fixture, "BuildSegment", BuildSegment, target);
    RegisterKernel(fixture, "ScanWithPoses", ScanPostings<kPoseLevel>, target);
    RegisterKernel(fixture, "ScanWithoutPoses", ScanPostings<index::kUnknownPoseLevel>, target);
    RegisterKernel(fixture, "PairConsistency", VerifyGeometry<false>, target);
    RegisterKernel(fixture, "PairConsistencyAndAlignedOverlap", VerifyGeometry<true>, target);
    RegisterKernel(fixture, "CompareInFull", CompareInFull, target);
    RegisterKernel(fixture, "PrepareForEnrollment", PrepareForEnrollment, target);
  }
  benchmark::RunSpecifiedBenchmarks();
}
