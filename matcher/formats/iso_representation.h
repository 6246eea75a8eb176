#pragma once

#include "matcher/formats/byte_reader.h"

namespace whorl::formats {

// Consumes one representation of an ISO 19794 record of a 2011 edition from `record_reader`.
// Returns a reader at its finger position, after the capture fields that parts 2 and 4 share.
inline ByteReader ReadIsoRepresentation(ByteReader& record_reader, bool has_certifications) {
  ByteReader reader(record_reader.ReadBytes(record_reader.PeekUint32()));
  reader.SkipBytes(4 + 9 + 5);               // Length, capture time, sensor.
  reader.SkipBytes(5 * reader.ReadUint8());  // Quality scores.
  if (has_certifications) reader.SkipBytes(3 * reader.ReadUint8());
  return reader;
}

}  // namespace whorl::formats
