#include "services/api/parsed_size.h"

#include <absl/container/flat_hash_map.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/message.h>
#include <google/protobuf/wire_format_lite.h>

namespace whorl::api {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using WireFormat = google::protobuf::internal::WireFormatLite;

// An element of a growing array: a repeated scalar, a pointer or an unknown field.
constexpr int64_t kArrayElementBytes = 32;
// A string object, a map node or a set of unknown fields, with the allocator's headers.
constexpr int64_t kObjectBytes = 64;

class ParsedSizeEstimator {
 public:
  ParsedSizeEstimator(const absl::Cord& serialized, int64_t max_bytes)
      : stream_(&serialized), max_bytes_(max_bytes) {}

  // Adds the fields of a message up to the current limit. Returns false to stop the estimate.
  bool AddFields(const Descriptor& type) {
    int group_depth = 0;  // The fields of a group are unknown, whatever their numbers.
    for (uint32_t tag = 0; (tag = input_.ReadTag()) != 0 && total_bytes_ <= max_bytes_;) {
      total_bytes_ += kArrayElementBytes;
      switch (WireFormat::GetTagWireType(tag)) {
        case WireFormat::WIRETYPE_LENGTH_DELIMITED:
          if (!AddLengthDelimitedField(
                  group_depth > 0 ? nullptr
                                  : type.FindFieldByNumber(WireFormat::GetTagFieldNumber(tag)))) {
            return false;
          }
          break;
        case WireFormat::WIRETYPE_START_GROUP:
          ++group_depth;
          total_bytes_ += kObjectBytes;
          break;
        case WireFormat::WIRETYPE_END_GROUP:
          --group_depth;
          break;
        default:
          if (!WireFormat::SkipField(&input_, tag)) return false;
      }
    }
    return total_bytes_ <= max_bytes_;
  }

  int64_t total_bytes() const { return total_bytes_; }

 private:
  // `field` is null if it is unknown.
  bool AddLengthDelimitedField(const FieldDescriptor* field) {
    int length = 0;
    if (!input_.ReadVarintSizeAsInt(&length)) return false;
    total_bytes_ += kObjectBytes;
    if (field == nullptr || field->message_type() == nullptr) {
      // One byte of a packed field can encode a 64-bit element.
      total_bytes_ += int64_t{length} * (field != nullptr && field->is_packable() ? 16 : 1);
      return input_.Skip(length);
    }
    if (!field->is_map()) total_bytes_ += GetEmptyMessageBytes(*field->message_type());
    const auto [limit, remaining_depth] = input_.IncrementRecursionDepthAndPushLimit(length);
    return remaining_depth >= 0 && AddFields(*field->message_type()) &&
           input_.DecrementRecursionDepthAndPopLimit(limit);
  }

  int64_t GetEmptyMessageBytes(const Descriptor& type) {
    const auto [entry, is_new] = empty_message_bytes_.try_emplace(&type);
    if (is_new) {
      entry->second = google::protobuf::MessageFactory::generated_factory()
                          ->GetPrototype(&type)
                          ->SpaceUsedLong();
    }
    return entry->second;
  }

  google::protobuf::io::CordInputStream stream_;
  google::protobuf::io::CodedInputStream input_{&stream_};
  const int64_t max_bytes_;
  int64_t total_bytes_ = 0;
  absl::flat_hash_map<const Descriptor*, int64_t> empty_message_bytes_;
};

}  // namespace

int64_t EstimateParsedBytes(const Descriptor& type, const absl::Cord& serialized,
                            int64_t max_bytes) {
  ParsedSizeEstimator estimator(serialized, max_bytes);
  estimator.AddFields(type);
  return estimator.total_bytes();
}

}  // namespace whorl::api
