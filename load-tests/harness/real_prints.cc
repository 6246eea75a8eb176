#include "load-tests/harness/real_prints.h"

#include <absl/status/status_macros.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "matcher/print/reflection.h"
#include "matcher/score/fusion.h"
#include "matcher/tools/evaluation/experiment.h"
#include "matcher/tools/fit/print_set.h"
#include "matcher/tools/synth/variation.h"

namespace whorl::load_harness {
namespace {

std::filesystem::path GetDataDirectory() {
  const char* directory = std::getenv("WHORL_DATA");
  return directory == nullptr ? "" : directory;
}

absl::Status AppendPrintSet(const fit::PrintSetLocation& location, std::vector<RealPrint>& prints) {
  ABSL_ASSIGN_OR_RETURN(fit::PrintSet set, fit::ReadPrintSet(location));
  for (size_t i = 0; i < set.fingers.size(); ++i) {
    const std::string id = absl::StrCat(set.name, "/", set.print_names[i]);
    set.fingers[i].print.position = print::FingerPosition::kUnknown;
    prints.emplace_back(set.name, id, std::string(evaluation::GetFingerName(id)),
                        compare::MakeTemplate(std::move(set.fingers[i].print)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<RealPrint>> ReadRealPrints() {
  const std::filesystem::path directory = GetDataDirectory() / "prints";
  const absl::StatusOr<std::vector<fit::PrintSetLocation>> sets = fit::ListPrintSets(directory);
  if (!sets.ok()) {
    return absl::NotFoundError(
        "no real prints: WHORL_DATA must name a directory with prints/sets.tsv");
  }
  std::vector<RealPrint> prints;
  for (const fit::PrintSetLocation& location : *sets) {
    if (location.directory.string().ends_with("db4b")) continue;
    ABSL_RETURN_IF_ERROR(AppendPrintSet(location, prints));
  }
  return prints;
}

absl::StatusOr<std::vector<RealPrint>> ReadDistractorOriginals(std::vector<RealPrint> prints) {
  const std::filesystem::path directory = GetDataDirectory() / "non-mated";
  if (std::filesystem::exists(directory)) ABSL_RETURN_IF_ERROR(AppendPrintSet({directory}, prints));
  return prints;
}

bool AreNonMated(const RealPrint& a, const RealPrint& b) {
  if (a.set_name == b.set_name) return a.finger_name != b.finger_name;
  return !a.set_name.starts_with("fvc") || !b.set_name.starts_with("fvc");
}

print::FingerprintFeatures MakeDistractor(std::span<const RealPrint> prints, uint64_t seed) {
  constexpr uint64_t kStride = 131;  // A prime, and more than the impressions of one person.
  print::FingerprintFeatures print = prints[seed * kStride % prints.size()].features.print;
  synth::RandomGenerator generator(seed);
  print::MirrorPrint(print);
  // The undistorted ridge map suits a print that is never mated, and makes a search treat it as it
  // treats a real one.
  std::vector<uint8_t> phases = print.field.phases;
  synth::DistortPrint(print, 1, 1, generator);
  print.field.phases = std::move(phases);
  return print;
}

std::map<std::string, std::vector<print::FingerprintFeatures>> GroupPrintsByPerson(
    std::span<const RealPrint> prints, std::string_view impression) {
  std::map<std::string, std::vector<print::FingerprintFeatures>> prints_by_person;
  for (const RealPrint& real_print : prints) {
    const std::vector<std::string> parts = absl::StrSplit(real_print.id, '_');
    int position = 0;
    if (parts.size() != 3 || parts[2] != impression || !absl::SimpleAtoi(parts[1], &position))
      continue;
    prints_by_person[parts[0]].emplace_back(real_print.features.print).position =
        print::ToFingerPosition(position);
  }
  return prints_by_person;
}

std::vector<MatedPrint> ScoreMatedPrints(const RealPrint& probe,
                                         std::span<const RealPrint> prints) {
  std::vector<MatedPrint> mated_prints;
  for (const RealPrint& print : prints) {
    if (print.finger_name != probe.finger_name || print.id == probe.id) continue;
    const score::Encounter encounter{.fingers = {print.features}};
    mated_prints.emplace_back(&print,
                              score::ScoreSubject({&probe.features, 1}, {&encounter, 1}).score);
  }
  return mated_prints;
}

}  // namespace whorl::load_harness
