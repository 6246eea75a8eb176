#pragma once

#include "matcher/print/print.h"

// Reflections of a print's coordinates or directions. Each yields a print that is non-mated with
// the original.
namespace whorl::print {

// Mirrors `features` horizontally, and removes the pores.
void MirrorPrint(FingerprintFeatures& features);

// Rotates the direction of each minutia by 180 degrees. The pose becomes unknown.
void ReverseDirections(FingerprintFeatures& features);

// Converts the direction of each minutia between clockwise and counterclockwise. The pose becomes
// unknown.
void NegateDirections(FingerprintFeatures& features);

}  // namespace whorl::print
