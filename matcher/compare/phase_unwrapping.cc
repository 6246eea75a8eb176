#include "matcher/compare/phase_unwrapping.h"

#include <array>
#include <cmath>
#include <queue>
#include <utility>
#include <vector>

namespace whorl::compare {
namespace {

constexpr float kTurn = 2 * print::kPi;

// Returns the phase of `from` with the sign convention of `to`.
float OrientPhase(const WrappedPhase& from, const WrappedPhase& to) {
  return print::ComputeDotProduct(from.direction, to.direction) < 0 ? -from.radians : from.radians;
}

// Returns the whole number of turns nearest to `radians`, which must be above -1000 turns.
int RoundToTurns(float radians) { return static_cast<int>(radians * (1 / kTurn) + 1000.5F) - 1000; }

// The confidence-weighted mean phase of an element's unwrapped neighbors.
struct PhasePrediction {
  float weighted_sum = 0;
  float weight_sum = 1e-9F;
  bool is_unwrapped = false;

  float GetMean() const { return weighted_sum / weight_sum; }
};

}  // namespace

void UnwrapPhases(std::span<const int> seed_indexes, print::Plane<WrappedPhase>& phases) {
  std::vector<PhasePrediction> predictions(phases.values.size());
  std::priority_queue<std::pair<float, int>> frontier;  // Priority and index.
  const auto add_to_frontier = [&](const WrappedPhase& source, int index) {
    const WrappedPhase& phase = phases.values[index];
    PhasePrediction& prediction = predictions[index];
    if (prediction.is_unwrapped || phase.confidence == 0) return;
    prediction.weighted_sum += source.confidence * OrientPhase(source, phase);
    prediction.weight_sum += source.confidence;
    const float error = prediction.GetMean() - phase.radians;
    const float continuity = 1 - std::abs(error - kTurn * RoundToTurns(error)) / print::kPi;
    frontier.emplace(std::min(source.confidence, phase.confidence) * continuity, index);
  };
  for (const int seed_index : seed_indexes) {
    if (phases.values[seed_index].confidence > 0) frontier.emplace(0, seed_index);
    while (!frontier.empty()) {
      const int index = frontier.top().second;
      frontier.pop();
      if (std::exchange(predictions[index].is_unwrapped, true)) continue;
      WrappedPhase& phase = phases.values[index];
      phase.radians += kTurn * RoundToTurns(predictions[index].GetMean() - phase.radians);
      const int column = index % phases.width, row = index / phases.width;
      if (column > 0) add_to_frontier(phase, index - 1);
      if (column + 1 < phases.width) add_to_frontier(phase, index + 1);
      if (row > 0) add_to_frontier(phase, index - phases.width);
      if (row + 1 < phases.height) add_to_frontier(phase, index + phases.width);
    }
  }
}

int ComputeWindingNumber(const print::Plane<WrappedPhase>& phases, int column, int row) {
  const WrappedPhase& first = phases.at(column, row);
  const std::array<float, 5> loop = {first.radians, OrientPhase(phases.at(column + 1, row), first),
                                     OrientPhase(phases.at(column + 1, row + 1), first),
                                     OrientPhase(phases.at(column, row + 1), first), first.radians};
  int winding_number = 0;
  for (size_t i = 1; i < loop.size(); ++i) winding_number -= RoundToTurns(loop[i] - loop[i - 1]);
  return winding_number;
}

}  // namespace whorl::compare
