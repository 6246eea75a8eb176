#include "services/admin/gallery_handler.h"

#include <absl/status/status_macros.h>
#include <google/protobuf/util/field_mask_util.h>
#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <array>

#include "services/cluster/subjects/subject_state_machine.h"
#include "services/common/base/errors.h"
#include "services/common/base/fields.h"
#include "services/common/base/random_id.h"
#include "services/coordinator/gallery_searcher.h"
#include "services/enrollment/prepared_enrollment.h"

namespace whorl::admin {
namespace {

using google::protobuf::util::FieldMaskUtil;

constexpr int kMaxGalleries = 1000;
constexpr size_t kMaxDescriptionBytes = 1024;
// etcd accepts requests of 1.5 MiB, and a compare-and-swap contains the configuration twice.
constexpr size_t kMaxConfigBytes = 640 << 10;
constexpr auto kPolicyFields = std::to_array<std::string_view>(
    {"description", "deduplicate", "fpir", "min_quality", "filter_attributes"});

absl::Status SetPolicy(const v1::Gallery& gallery, pb::GalleryRecord& record) {
  ABSL_RETURN_IF_ERROR(
      base::CheckLength("description", gallery.description(), kMaxDescriptionBytes));
  ABSL_RETURN_IF_ERROR(base::ResolveRate("fpir", gallery.fpir(), 0).status());
  if (gallery.min_quality() < 0 || gallery.min_quality() > 100) {
    return base::InvalidFieldError("min_quality is ", gallery.min_quality(),
                                   "; it must be from 0 to 100");
  }
  if (gallery.filter_attributes_size() > subjects::kMaxAttributes) {
    return base::InvalidFieldError("filter_attributes has ", gallery.filter_attributes_size(),
                                   " entries; the maximum is ", subjects::kMaxAttributes);
  }
  for (const std::string& name : gallery.filter_attributes()) {
    ABSL_RETURN_IF_ERROR(enrollment::CheckAttributeName(name));
  }
  record.set_description(gallery.description());
  record.set_deduplicate(gallery.deduplicate());
  record.set_fpir(gallery.fpir());
  record.set_min_quality(gallery.min_quality());
  *record.mutable_filter_attributes() = gallery.filter_attributes();
  return absl::OkStatus();
}

absl::Status CheckConfigSize(const pb::ClusterConfig& config) {
  if (config.ByteSizeLong() <= kMaxConfigBytes) return absl::OkStatus();
  return base::InvalidFieldError("gallery descriptions and attribute names total ",
                                 config.ByteSizeLong() >> 10, " KiB; the maximum is ",
                                 kMaxConfigBytes >> 10, " KiB");
}

v1::Gallery ToGalleryProto(const pb::GalleryRecord& record, const pb::GalleryResult& size = {}) {
  v1::Gallery gallery;
  gallery.set_name(record.name());
  gallery.set_description(record.description());
  gallery.set_deduplicate(record.deduplicate());
  gallery.set_fpir(coordinator::GetGalleryFpir(record));
  gallery.set_min_quality(record.min_quality());
  *gallery.mutable_filter_attributes() = record.filter_attributes();
  *gallery.mutable_create_time() =
      google::protobuf::util::TimeUtil::MicrosecondsToTimestamp(record.create_time_us());
  gallery.set_subject_count(size.subject_count());
  gallery.set_print_count(size.print_count());
  return gallery;
}

absl::StatusOr<google::protobuf::FieldMask> ResolveUpdateMask(
    const v1::UpdateGalleryRequest& request) {
  google::protobuf::FieldMask mask;
  for (const std::string& path : request.update_mask().paths()) {
    if (path != "*" && !std::ranges::contains(kPolicyFields, path)) {
      return base::InvalidFieldError("update_mask names ", base::Quote(path),
                                     ", which cannot be changed");
    }
  }
  std::vector<const google::protobuf::FieldDescriptor*> set_fields;
  v1::Gallery::GetReflection()->ListFields(request.gallery(), &set_fields);
  const auto& paths = request.update_mask().paths();
  for (const std::string_view field : kPolicyFields) {
    if (paths.empty()
            ? std::ranges::contains(set_fields, field, &google::protobuf::FieldDescriptor::name)
            : std::ranges::contains(paths, field) || std::ranges::contains(paths, "*")) {
      mask.add_paths(field);
    }
  }
  return mask;
}

}  // namespace

absl::StatusOr<v1::CreateGalleryResponse> GalleryHandler::CreateGallery(
    const base::RequestContext&, const v1::CreateGalleryRequest& request) {
  pb::GalleryRecord record;
  record.set_id(base::GenerateRandomId());
  record.set_name(request.gallery().name());
  record.set_create_time_us(absl::ToUnixMicros(absl::Now()));
  ABSL_RETURN_IF_ERROR(base::CheckGalleryName(record.name()));
  ABSL_RETURN_IF_ERROR(SetPolicy(request.gallery(), record));
  ABSL_RETURN_IF_ERROR(router_.view().EditConfig(
      [&](const placement::Topology& topology, pb::ClusterConfig& config) {
        if (topology.FindGallery(record.id()) != nullptr) return absl::OkStatus();
        if (topology.FindGallery(record.name()) != nullptr) {
          return base::MakeError(v1::ERROR_REASON_GALLERY_EXISTS, "gallery ",
                                 base::Quote(record.name()), " already exists");
        }
        if (config.galleries_size() >= kMaxGalleries) {
          return base::InvalidFieldError("the maximum of ", kMaxGalleries,
                                         " galleries is reached: delete one first");
        }
        *config.add_galleries() = record;
        return CheckConfigSize(config);
      }));
  v1::CreateGalleryResponse response;
  *response.mutable_gallery() = ToGalleryProto(record);
  return response;
}

absl::StatusOr<v1::GetGalleryResponse> GalleryHandler::GetGallery(
    const base::RequestContext& context, const v1::GetGalleryRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const pb::GalleryRecord record, router_.view().GetGallery(request.name()));
  ABSL_ASSIGN_OR_RETURN(auto sizes, router_.CountSubjects(context));
  v1::GetGalleryResponse response;
  *response.mutable_gallery() = ToGalleryProto(record, sizes[record.id()]);
  return response;
}

absl::StatusOr<v1::ListGalleriesResponse> GalleryHandler::ListGalleries(
    const base::RequestContext& context, const v1::ListGalleriesRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const int page_size,
                        base::ResolvePageSize(request.page_size(), kMaxGalleries));
  ABSL_ASSIGN_OR_RETURN(const std::string last_name, base::ParsePageToken(request.page_token()));
  ABSL_ASSIGN_OR_RETURN(auto sizes, router_.CountSubjects(context));
  auto records = router_.view().GetTopology()->config.galleries();
  std::ranges::sort(records, {}, &pb::GalleryRecord::name);
  v1::ListGalleriesResponse response;
  for (const pb::GalleryRecord& record : records) {
    if (record.name() <= last_name) continue;
    if (response.galleries_size() == page_size) {
      response.set_next_page_token(base::MakePageToken(response.galleries(page_size - 1).name()));
      break;
    }
    *response.add_galleries() = ToGalleryProto(record, sizes[record.id()]);
  }
  return response;
}

absl::StatusOr<v1::UpdateGalleryResponse> GalleryHandler::UpdateGallery(
    const base::RequestContext&, const v1::UpdateGalleryRequest& request) {
  const std::string& name = request.gallery().name();
  ABSL_RETURN_IF_ERROR(base::CheckGalleryName(name));
  ABSL_ASSIGN_OR_RETURN(const google::protobuf::FieldMask mask, ResolveUpdateMask(request));
  v1::UpdateGalleryResponse response;
  ABSL_RETURN_IF_ERROR(router_.view().EditConfig(
      [&](const placement::Topology&, pb::ClusterConfig& config) -> absl::Status {
        auto& records = *config.mutable_galleries();
        const auto record = std::ranges::find(records, name, &pb::GalleryRecord::name);
        if (record == records.end()) return metadata::GalleryNotFoundError(name);
        v1::Gallery gallery = ToGalleryProto(*record);
        FieldMaskUtil::MergeOptions options;
        options.set_replace_repeated_fields(true);
        FieldMaskUtil::MergeMessageTo(request.gallery(), mask, options, &gallery);
        ABSL_RETURN_IF_ERROR(SetPolicy(gallery, *record));
        *response.mutable_gallery() = ToGalleryProto(*record);
        return CheckConfigSize(config);
      }));
  return response;
}

absl::StatusOr<v1::DeleteGalleryResponse> GalleryHandler::DeleteGallery(
    const base::RequestContext& context, const v1::DeleteGalleryRequest& request) {
  ABSL_RETURN_IF_ERROR(base::CheckGalleryName(request.name()));
  if (request.name() == placement::kDefaultGallery)
    return base::InvalidFieldError("the gallery \"default\" cannot be deleted");
  ABSL_ASSIGN_OR_RETURN(const pb::GalleryRecord record, router_.view().GetGallery(request.name()));
  if (!request.force()) {
    ABSL_ASSIGN_OR_RETURN(auto sizes, router_.CountSubjects(context));
    if (const int64_t subject_count = sizes[record.id()].subject_count(); subject_count > 0) {
      return base::MakeError(v1::ERROR_REASON_GALLERY_NOT_EMPTY, "gallery ",
                             base::Quote(record.name()), " is not empty (subjects: ", subject_count,
                             "): use force to erase them with it");
    }
  }
  ABSL_RETURN_IF_ERROR(
      router_.view().EditConfig([&](const placement::Topology&, pb::ClusterConfig& config) {
        placement::MarkGalleryDeleted(config, record.id());
        return absl::OkStatus();
      }));
  return v1::DeleteGalleryResponse();
}

}  // namespace whorl::admin
