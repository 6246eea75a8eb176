#include "matcher/mcc/cylinder_set.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "matcher/mcc/section_weight.h"
#include "matcher/print/geometry.h"
#include "matcher/simd/with_avx2.h"

namespace whorl::mcc {
namespace {

using print::Angle;
using print::ComputeConvexHull;
using print::GetUnitVector;
using print::kFullCircle;
using print::kPi;
using print::Minutia;
using print::Point;
using print::ToLocal;

// The parameters of the MCC SDK 1.4, with a wider Gaussian for the coarser cells. Lengths are in
// pixels.
constexpr float kRadius = 75;
constexpr float kSpatialSigma = 8;
constexpr float kDirectionalSigma = kPi / 6;
// A cell's bit is set if the sum over neighbors of spatial weight (a Gaussian of height 1) times
// section weight reaches this value.
constexpr float kBitThreshold = 0.05F;
constexpr float kHullMargin = 25;
constexpr int kMinValidCells = 12;

constexpr int kCellsPerSide = 8;
constexpr float kNeighborRadius = kRadius + 2 * kSpatialSigma;
constexpr int kSectionCount = CylinderSet::kSectionCount;

constexpr float GetCellCenter(int index) {
  return (2 * index + 1 - kCellsPerSide) * kRadius / kCellsPerSide;
}

// The centers of the cells inside the cylinder. Cell i is bit i of a word; the remaining bits are
// 0.
constexpr auto kCellCenters = [] {
  struct {
    std::array<float, CylinderSet::kCellCount> x{}, y{};
  } cells;
  int cell_count = 0;
  for (int j = 0; j < kCellsPerSide; ++j) {
    for (int i = 0; i < kCellsPerSide; ++i) {
      if (GetCellCenter(i) * GetCellCenter(i) + GetCellCenter(j) * GetCellCenter(j) >
          kRadius * kRadius)
        continue;
      cells.x.at(cell_count) = GetCellCenter(i);
      cells.y.at(cell_count++) = GetCellCenter(j);
    }
  }
  return cells;
}();

// One byte per cell. Integer arithmetic is bit-identical on every processor, and loops of this
// fixed length vectorize.
using CellBytes = std::array<uint8_t, 64>;

// Fixed-point sums of neighbor contributions, in which kContributionUnit represents 1. Sixteen
// coincident neighbors fit without overflow.
using CellSums = std::array<int16_t, (CylinderSet::kCellCount + 7) / 8 * 8>;
constexpr int kSpatialUnit = 100, kSectionUnit = 20,
              kContributionUnit = kSpatialUnit * kSectionUnit;

// Returns a word whose bit i is the top bit of `cell_bytes[i]`.
uint64_t PackTopBits(const CellBytes& cell_bytes) {
  uint64_t bits = 0;
  for (int i = 0; i < 64; i += 8) {
    uint64_t bytes;
    std::memcpy(&bytes, &cell_bytes[i], sizeof bytes);
    bits |= ((bytes & 0x8080808080808080) * 0x0002040810204081) >> 56 << i;
  }
  return bits;
}

uint64_t BinarizeCells(const CellSums& sums) {
  constexpr auto kMinSum = static_cast<int16_t>(kBitThreshold * kContributionUnit);
  CellBytes cell_flags{};
  for (size_t cell = 0; cell < sums.size(); ++cell)
    cell_flags[cell] = sums[cell] >= kMinSum ? 255 : 0;
  return PackTopBits(cell_flags);
}

// Lookup tables for one neighbor's contribution to each cell, by location and direction.
class ContributionTable {
 public:
  ContributionTable() {
    for (int bin_index = 0; bin_index < kBinsPerSide * kBinsPerSide; ++bin_index) {
      const int column = bin_index % kBinsPerSide, row = bin_index / kBinsPerSide;
      for (int cell = 0; cell < CylinderSet::kCellCount; ++cell) {
        const float dx = (column + 0.5F) * kBinSize - kNeighborRadius - kCellCenters.x[cell];
        const float dy = (row + 0.5F) * kBinSize - kNeighborRadius - kCellCenters.y[cell];
        spatial_weights_[bin_index][cell] = std::lrint(
            kSpatialUnit * std::exp(-(dx * dx + dy * dy) / (2 * kSpatialSigma * kSpatialSigma)));
      }
    }
    for (int angle = 0; angle < kFullCircle; ++angle) {
      for (int k = 0; k < kSectionCount; ++k) {
        section_weights_[angle][k] = std::lrint(
            kSectionUnit * ComputeSectionWeight(angle, k, kSectionCount, kDirectionalSigma));
      }
    }
  }

  // Adds to `sections` the contribution of a neighbor at `local`, which must be within
  // kNeighborRadius.
  [[gnu::always_inline]] void AddNeighbor(Point local, Angle relative_angle,
                                          std::array<CellSums, kSectionCount>& sections) const {
    const auto get_bin = [](float value) {
      return static_cast<int>((value + kNeighborRadius) / kBinSize);
    };
    const CellBytes& spatial_weights =
        spatial_weights_[get_bin(local.y) * kBinsPerSide + get_bin(local.x)];
    CellSums spatial;
    std::copy_n(spatial_weights.begin(), spatial.size(), spatial.begin());
    for (int k = 0; k < kSectionCount; ++k) {
      const int16_t section_weight = section_weights_[relative_angle][k];
      for (size_t cell = 0; cell < spatial.size(); ++cell)
        sections[k][cell] += spatial[cell] * section_weight;
    }
  }

 private:
  static constexpr int kBinSize = 3;
  static constexpr int kBinsPerSide = static_cast<int>(2 * kNeighborRadius / kBinSize) + 1;

  std::array<CellBytes, kBinsPerSide * kBinsPerSide> spatial_weights_{};
  std::array<std::array<uint8_t, kSectionCount>, kFullCircle> section_weights_{};
};

// The points p with normal . p <= limit.
struct HalfPlane {
  Point normal;
  float limit;
};

// Returns the sides of the convex hull of `minutiae`, each offset outward by kHullMargin.
std::vector<HalfPlane> ComputeForegroundPolygon(std::span<const Minutia> minutiae) {
  const std::vector<Point> hull = ComputeConvexHull(minutiae);
  std::vector<HalfPlane> sides;
  sides.reserve(hull.size());
  for (size_t i = 0; i < hull.size(); ++i) {
    const Point a = hull[i], b = hull[(i + 1) % hull.size()];
    const float length = std::sqrt((b.x - a.x) * (b.x - a.x) + (b.y - a.y) * (b.y - a.y));
    if (length == 0) continue;
    const Point normal{(b.y - a.y) / length, (a.x - b.x) / length};
    sides.push_back({normal, normal.x * a.x + normal.y * a.y + kHullMargin});
  }
  return sides;
}

[[gnu::always_inline]] inline uint64_t ComputeValidCells(std::span<const HalfPlane> polygon,
                                                         const Minutia& minutia, Point axis) {
  std::array<float, CylinderSet::kCellCount> outside_distances{};
  for (const HalfPlane& side : polygon) {
    const float side_distance = side.limit - side.normal.x * minutia.x - side.normal.y * minutia.y;
    if (side_distance >= kRadius) continue;
    const Point normal = ToLocal(axis, side.normal);
    for (int cell = 0; cell < CylinderSet::kCellCount; ++cell) {
      outside_distances[cell] =
          std::max(outside_distances[cell], normal.x * kCellCenters.x[cell] +
                                                normal.y * kCellCenters.y[cell] - side_distance);
    }
  }
  CellBytes valid_cells{};
  for (int cell = 0; cell < CylinderSet::kCellCount; ++cell) {
    valid_cells[cell] = outside_distances[cell] > 0 ? 0 : 255;
  }
  return PackTopBits(valid_cells);
}

// Two planes of a cylinder are stored in 13 bytes.
using PlanePair = unsigned __int128;
constexpr int kPairBytes = 2 * CylinderSet::kCellCount / 8;
constexpr int kPlaneCount = kSectionCount + 1;
static_assert(kPlaneCount % 2 == 0 && CylinderSet::kCellCount % 4 == 0);

}  // namespace

CylinderSet::CylinderSet(std::span<const Minutia> minutiae) {
  simd::RunWithAvx2([&] {
    static const ContributionTable kContributionTable;
    Reset(minutiae.size());
    const std::vector<HalfPlane> polygon = ComputeForegroundPolygon(minutiae);
    std::vector<int> neighbor_indexes(size_);
    for (int i = 0; i < size_; ++i) {
      const Minutia& center = minutiae[i];
      int neighbor_count = 0;
      for (int j = 0; j < size_; ++j) {
        const int dx = minutiae[j].x - center.x, dy = minutiae[j].y - center.y;
        neighbor_indexes[neighbor_count] = j;
        neighbor_count += (j != i) & (dx * dx + dy * dy <
                                      static_cast<int>(kNeighborRadius * kNeighborRadius) - 1);
      }
      const Point axis = GetUnitVector(center.angle);
      const uint64_t valid_cells = ComputeValidCells(polygon, center, axis);
      if (neighbor_count == 0 || std::popcount(valid_cells) < kMinValidCells) continue;
      std::array<CellSums, kSectionCount> sections{};
      for (const int j : std::span(neighbor_indexes).first(neighbor_count)) {
        const Point offset(minutiae[j].x - center.x, minutiae[j].y - center.y);
        kContributionTable.AddNeighbor(ToLocal(axis, offset), center.angle - minutiae[j].angle,
                                       sections);
      }
      for (int k = 0; k < kSectionCount; ++k) word(k, i) = BinarizeCells(sections[k]) & valid_cells;
      word(kSectionCount, i) = valid_cells;
    }
  });
}

void CylinderSet::Reset(int cylinder_count) {
  size_ = cylinder_count;
  words_.assign(static_cast<size_t>(kPlaneCount) * padded_size(), 0);
}

void CylinderSet::Encode(std::string& output) const {
  size_t byte_offset = output.size();
  output.resize(byte_offset + size_ * kPlaneCount / 2 * kPairBytes);
  for (int plane_index = 0; plane_index < kPlaneCount; plane_index += 2) {
    for (int i = 0; i < size_; ++i, byte_offset += kPairBytes) {
      const PlanePair pair =
          PlanePair{section(plane_index + 1)[i]} << kCellCount | section(plane_index)[i];
      std::memcpy(&output[byte_offset], &pair, kPairBytes);
    }
  }
}

bool CylinderSet::Decode(std::string_view bytes, int cylinder_count) {
  if (bytes.size() != static_cast<size_t>(cylinder_count) * kPlaneCount / 2 * kPairBytes)
    return false;
  Reset(cylinder_count);
  for (int plane_index = 0; plane_index < kPlaneCount; plane_index += 2) {
    for (int i = 0; i < size_; ++i, bytes.remove_prefix(kPairBytes)) {
      PlanePair pair = 0;
      bytes.copy(reinterpret_cast<char*>(&pair), kPairBytes);
      word(plane_index, i) = static_cast<uint64_t>(pair) % (uint64_t{1} << kCellCount);
      word(plane_index + 1, i) = pair >> kCellCount;
    }
  }
  return true;
}

}  // namespace whorl::mcc
