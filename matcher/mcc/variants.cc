#include "matcher/mcc/variants.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "matcher/mcc/consolidation.h"
#include "matcher/mcc/section_weight.h"
#include "matcher/print/geometry.h"

namespace whorl::mcc {
namespace {

using print::ComputeConvexHull;
using print::FromLocal;
using print::GetUnitVector;
using print::IsNearHull;
using print::kFullCircle;
using print::kPi;
using print::Minutia;
using print::Point;
using print::SubtractAngles;
using print::ToLocal;

using Cylinder = MccVariant::Template::Cylinder;

// Table 3.2 of the thesis. Lengths are in pixels.
constexpr float kThesisRadius = 70;
constexpr int kThesisSectionCount = 6;
constexpr float kThesisSpatialSigma = 28.0F / 3;
constexpr float kThesisDirectionalSigma = 2 * kPi / 9;
constexpr Sigmoid kSaturation{.midpoint = 0.01F, .slope = 400};
constexpr float kThesisHullMargin = 50;
constexpr float kMinValidFraction = 0.75F;
constexpr int kMinNeighbors = 2;
constexpr float kMinSharedFraction = 0.6F;
constexpr int kMaxRotation = kFullCircle / 4;
constexpr PairCountRule kPairCountRule{.growth = {20, 0.4F}, .min_count = 4, .max_count = 12};
constexpr RelaxationParameters kRelaxation{.iteration_count = 5,
                                           .self_weight = 0.5F,
                                           .distance = {5, -1.6F},
                                           .direction = {kPi / 12, -30},
                                           .radial_angle = {kPi / 12, -30}};

constexpr float kContributionRadius = 3 * kThesisSpatialSigma;
constexpr int kWordBits = 64;
// Sections are zero-padded to a length that compilers vectorize.
constexpr int kPaddedSectionCount = 8;
using SectionValues = std::array<float, kPaddedSectionCount>;

// Returns the centers of the base cells inside the cylinder, in the minutia's frame.
std::vector<Point> ComputeBaseCells(int cells_per_side) {
  std::vector<Point> cells;
  const auto get_center = [&](int i) {
    return (2 * i + 1 - cells_per_side) * kThesisRadius / cells_per_side;
  };
  for (int j = 0; j < cells_per_side; ++j) {
    for (int i = 0; i < cells_per_side; ++i) {
      const Point cell{get_center(i), get_center(j)};
      if (cell.x * cell.x + cell.y * cell.y <= kThesisRadius * kThesisRadius) cells.push_back(cell);
    }
  }
  return cells;
}

struct Neighbor {
  Point local;
  SectionValues section_weights{};
};

std::vector<Neighbor> FindNeighbors(std::span<const Minutia> minutiae, const Minutia& center) {
  std::vector<Neighbor> neighbors;
  for (const Minutia& other : minutiae) {
    const Point offset(other.x - center.x, other.y - center.y);
    if (&other == &center || std::hypot(offset.x, offset.y) > kThesisRadius + kContributionRadius)
      continue;
    Neighbor& neighbor = neighbors.emplace_back(ToLocal(GetUnitVector(center.angle), offset));
    for (int k = 0; k < kThesisSectionCount; ++k) {
      neighbor.section_weights[k] = ComputeSectionWeight(
          center.angle - other.angle, k, kThesisSectionCount, kThesisDirectionalSigma);
    }
  }
  return neighbors;
}

// Returns the sums in equation 3.4.
SectionValues SumContributions(std::span<const Neighbor> neighbors, Point cell) {
  SectionValues sums{};
  for (const Neighbor& neighbor : neighbors) {
    const float dx = neighbor.local.x - cell.x, dy = neighbor.local.y - cell.y;
    if (dx * dx + dy * dy > kContributionRadius * kContributionRadius) continue;
    const float spatial =
        std::exp(-(dx * dx + dy * dy) / (2 * kThesisSpatialSigma * kThesisSpatialSigma)) /
        (kThesisSpatialSigma * std::sqrt(2 * kPi));
    for (int k = 0; k < kThesisSectionCount; ++k) sums[k] += spatial * neighbor.section_weights[k];
  }
  return sums;
}

int CountSharedCells(const Cylinder& a, const Cylinder& b) {
  int count = 0;
  for (size_t i = 0; i < a.valid_cells.size(); ++i)
    count += std::popcount(a.valid_cells[i] & b.valid_cells[i]);
  return count;
}

// Returns the cylinder similarity of equations 3.17 and 3.21.
float ComputeSimilarity(const Cylinder& a, const Cylinder& b) {
  SectionValues squares_a{}, squares_b{}, squared_differences{};
  for (size_t word_index = 0; word_index < a.valid_cells.size(); ++word_index) {
    const uint64_t shared_cells = a.valid_cells[word_index] & b.valid_cells[word_index];
    for (size_t i = word_index; i < a.bits.size(); i += a.valid_cells.size()) {
      squares_a[0] += std::popcount(a.bits[i] & shared_cells);
      squares_b[0] += std::popcount(b.bits[i] & shared_cells);
      squared_differences[0] += std::popcount((a.bits[i] ^ b.bits[i]) & shared_cells);
    }
    for (uint64_t remaining_cells = a.values.empty() ? 0 : shared_cells; remaining_cells != 0;
         remaining_cells &= remaining_cells - 1) {
      const size_t cell_offset =
          (word_index * kWordBits + std::countr_zero(remaining_cells)) * kPaddedSectionCount;
      for (int k = 0; k < kPaddedSectionCount; ++k) {
        const float x = a.values[cell_offset + k], y = b.values[cell_offset + k];
        squares_a[k] += x * x;
        squares_b[k] += y * y;
        squared_differences[k] += (x - y) * (x - y);
      }
    }
  }
  const auto compute_norm = [](const SectionValues& squares) {
    float sum = 0;
    for (const float square : squares) sum += square;
    return std::sqrt(sum);
  };
  const float norms = compute_norm(squares_a) + compute_norm(squares_b);
  return norms > 0 ? std::max(1 - compute_norm(squared_differences) / norms, 0.0F) : 0;
}

}  // namespace

size_t MccVariant::Template::GetByteCount() const {
  size_t byte_count = minutiae.size() * sizeof(Minutia);
  for (const Cylinder& cylinder : cylinders) {
    byte_count += (cylinder.valid_cells.size() + cylinder.bits.size()) * sizeof(uint64_t) +
                  cylinder.values.size() * sizeof(float);
  }
  return byte_count;
}

std::vector<std::string> MccVariant::ListNames() {
  std::vector<std::string> names;
  for (const char* cylinders : {"mcc16", "mcc16b", "mcc8b"}) {
    for (const char* pairing : {"-lss", "-lsa", "-lss-r", "-lsa-r"}) {
      names.push_back(absl::StrCat(cylinders, pairing));
    }
  }
  return names;
}

std::optional<MccVariant> MccVariant::FromName(std::string_view name) {
  if (std::ranges::count(ListNames(), name) == 0) return std::nullopt;
  MccVariant variant;
  variant.cells_per_side_ = name.starts_with("mcc16") ? 16 : 8;
  variant.bit_based_ = !name.starts_with("mcc16-");
  variant.uses_assignment_ = name.find("-lsa") != std::string_view::npos;
  variant.uses_relaxation_ = name.ends_with("-r");
  return variant;
}

MccVariant::Template MccVariant::MakeTemplate(std::span<const Minutia> minutiae) const {
  const std::vector<Point> cells = ComputeBaseCells(cells_per_side_);
  const std::vector<Point> hull = ComputeConvexHull(minutiae);
  const size_t word_count = (cells.size() + kWordBits - 1) / kWordBits;
  Template result;
  for (const Minutia& minutia : minutiae) {
    const std::vector<Neighbor> neighbors = FindNeighbors(minutiae, minutia);
    if (neighbors.size() < kMinNeighbors) continue;
    Cylinder cylinder{
        .valid_cells = std::vector<uint64_t>(word_count),
        .bits = std::vector<uint64_t>(bit_based_ ? word_count * kThesisSectionCount : 0),
        .values = std::vector<float>(bit_based_ ? 0 : cells.size() * kPaddedSectionCount)};
    for (size_t cell = 0; cell < cells.size(); ++cell) {
      const Point offset = FromLocal(GetUnitVector(minutia.angle), cells[cell]);
      if (!IsNearHull(hull, {minutia.x + offset.x, minutia.y + offset.y}, kThesisHullMargin))
        continue;
      const uint64_t bit = uint64_t{1} << (cell % kWordBits);
      cylinder.valid_cells[cell / kWordBits] |= bit;
      const SectionValues sums = SumContributions(neighbors, cells[cell]);
      for (int k = 0; k < kThesisSectionCount; ++k) {
        if (!bit_based_) {
          cylinder.values[cell * kPaddedSectionCount + k] =
              1 / (1 + std::exp(-kSaturation.slope * (sums[k] - kSaturation.midpoint)));
        } else if (sums[k] >= kSaturation.midpoint) {
          cylinder.bits[k * word_count + cell / kWordBits] |= bit;
        }
      }
    }
    if (CountSharedCells(cylinder, cylinder) < kMinValidFraction * cells.size()) continue;
    result.minutiae.push_back(minutia);
    result.cylinders.push_back(std::move(cylinder));
  }
  return result;
}

double MccVariant::CompareTemplates(const Template& a, const Template& b) const {
  const float min_shared_cell_count = kMinSharedFraction * ComputeBaseCells(cells_per_side_).size();
  SimilarityMatrix matrix(a.cylinders.size(), b.cylinders.size(), b.cylinders.size());
  for (int i = 0; i < matrix.row_count; ++i) {
    for (int j = 0; j < matrix.column_count; ++j) {
      if (std::abs(SubtractAngles(a.minutiae[i].angle, b.minutiae[j].angle)) <= kMaxRotation &&
          CountSharedCells(a.cylinders[i], b.cylinders[j]) >= min_shared_cell_count) {
        matrix.row(i)[j] = ComputeSimilarity(a.cylinders[i], b.cylinders[j]);
      }
    }
  }
  const int min_cylinder_count = std::min(matrix.row_count, matrix.column_count);
  const int scored_pair_count = kPairCountRule(min_cylinder_count);
  std::vector<ScoredPair> pairs = (uses_assignment_ ? SelectOptimalPairs : SelectTopPairs)(
      matrix, uses_relaxation_ ? min_cylinder_count : scored_pair_count);
  if (uses_relaxation_) pairs = RelaxPairs(pairs, a.minutiae, b.minutiae, kRelaxation);
  return ComputeMeanSimilarity(pairs, scored_pair_count);
}

}  // namespace whorl::mcc
