#include "services/coordinator/search_handler.h"

#include <absl/status/status_macros.h>

#include <algorithm>
#include <deque>
#include <future>
#include <ranges>
#include <set>

#include "matcher/score/threshold.h"
#include "services/cluster/subjects/subject_state_machine.h"
#include "services/common/base/errors.h"
#include "services/common/base/fields.h"
#include "services/samples/non_match.h"
#include "services/samples/proto_conversion.h"
#include "services/samples/stored_templates.h"

namespace whorl::coordinator {
namespace {

constexpr int kMaxSearchedGalleries = 32;
constexpr int kMaxCandidates = 1000;
constexpr int kDefaultCandidates = 100;
constexpr int kMaxListedSubjects = 10'000;
// The largest search that is repeated with a corrected probe when nothing matches.
constexpr int64_t kMaxCorrectionSearchPrints = 10'000;

absl::Status ValidateIdentifyRequest(const v1::IdentifyRequest& request) {
  if (request.has_stored_subject() && !request.samples().empty()) {
    return base::InvalidFieldError("samples and stored_subject are mutually exclusive");
  }
  if (std::min(request.top(), request.max_candidates()) < 0 ||
      std::max(request.top(), request.max_candidates()) > kMaxCandidates) {
    return base::InvalidFieldError("top is ", request.top(), " and max_candidates is ",
                                   request.max_candidates(), "; both must be from 0 to ",
                                   kMaxCandidates);
  }
  if (request.galleries_size() > kMaxSearchedGalleries) {
    return base::InvalidFieldError("galleries has ", request.galleries_size(),
                                   " entries; the maximum is ", kMaxSearchedGalleries);
  }
  if (request.subject_ids_size() > kMaxListedSubjects) {
    return base::InvalidFieldError("subject_ids has ", request.subject_ids_size(),
                                   " entries; the maximum is ", kMaxListedSubjects);
  }
  for (const std::string& id : request.subject_ids()) {
    ABSL_RETURN_IF_ERROR(base::CheckId("an entry of subject_ids", id));
  }
  return request.has_stored_subject()
             ? base::CheckId("subject_id", request.stored_subject().subject_id())
             : absl::OkStatus();
}

}  // namespace

absl::StatusOr<samples::FingerSet> SearchHandler::ReadProbe(const base::RequestContext& context,
                                                            const samples::SampleList& samples,
                                                            bool is_bulk) {
  const auto read_fingers = [&]() -> absl::StatusOr<samples::FingerSet> {
    if (absl::Now() >= context.deadline)
      return absl::DeadlineExceededError("deadline exceeded before extraction");
    return samples::ReadFingers(samples);
  };
  const base::ScopedSpan span(context.span, "extract");
  return is_bulk ? pool_.RunBulk(read_fingers) : pool_.Run(read_fingers);
}

absl::StatusOr<samples::FingerSet> SearchHandler::ReadStoredProbe(
    const base::RequestContext& context, const pb::SubjectKey& key) {
  ABSL_ASSIGN_OR_RETURN(const pb::SubjectChange subject,
                        router_.ReadSubject(context, key.gallery_id(), key.subject_id(), true));
  ABSL_ASSIGN_OR_RETURN(std::vector<score::Encounter> encounters,
                        samples::DecodeEncounters(subject, /*include_pending=*/false, context));
  if (encounters.empty()) return subjects::SubjectNotFoundError(key.subject_id());
  return samples::SelectLatestFingers(std::move(encounters));
}

absl::StatusOr<std::vector<pb::GalleryRecord>> SearchHandler::ResolveGalleries(
    const v1::IdentifyRequest& request) {
  std::set<std::string_view> names;
  for (const std::string& name : request.galleries()) {
    names.insert(name.empty() ? placement::kDefaultGallery : name);
  }
  if (names.empty()) names.insert(placement::kDefaultGallery);
  std::vector<pb::GalleryRecord> galleries;
  for (const std::string_view name : names) {
    ABSL_ASSIGN_OR_RETURN(galleries.emplace_back(), router_.view().GetGallery(name));
    for (const auto& [attribute, value] : request.attribute_filter()) {
      if (std::ranges::contains(galleries.back().filter_attributes(), attribute)) continue;
      return base::MakeError(v1::ERROR_REASON_UNDECLARED_ATTRIBUTE, "gallery ", base::Quote(name),
                             " does not declare the attribute ", base::Quote(attribute),
                             ": check the name, or add it to the gallery's filter attributes");
    }
  }
  return galleries;
}

v1::ProbeCorrection SearchHandler::SearchCorrections(const base::RequestContext& context,
                                                     const samples::FingerSet& probe,
                                                     pb::ScanQuery scan,
                                                     GallerySearcher::Options options) {
  options.include_non_matches = false;
  return samples::FindMatchingCorrection(
      probe.templates, /*has_record_reference=*/false, [&](samples::TemplateSpan corrected_probe) {
        *scan.mutable_templates() = samples::EncodeTemplates(corrected_probe);
        // The original search is complete, so a failure of this one only omits the notice.
        const auto result = searcher_.SearchGalleries(context, scan, options);
        if (!result.ok() || !result->has_match()) return -1.0;
        const v1::Candidate& best_candidate = result->hits.front().candidate();
        return best_candidate.score() - best_candidate.threshold();
      });
}

absl::StatusOr<v1::IdentifyResponse> SearchHandler::Identify(const base::RequestContext& context,
                                                             const v1::IdentifyRequest& request) {
  ABSL_RETURN_IF_ERROR(ValidateIdentifyRequest(request));
  ABSL_ASSIGN_OR_RETURN(const auto galleries, ResolveGalleries(request));
  ABSL_ASSIGN_OR_RETURN(
      const double fpir,
      base::ResolveRate("fpir", request.fpir(),
                        std::ranges::min(galleries | std::views::transform(GetGalleryFpir))));

  pb::ScanQuery scan;
  scan.set_bulk(request.priority() == v1::IdentifyRequest::PRIORITY_BULK);
  samples::FingerSet fingers;
  if (request.has_stored_subject()) {
    const auto& stored = request.stored_subject();
    ABSL_ASSIGN_OR_RETURN(const auto source_gallery, router_.view().GetGallery(stored.gallery()));
    *scan.add_excluded() = subjects::MakeSubjectKeyProto(source_gallery.id(), stored.subject_id());
    ABSL_ASSIGN_OR_RETURN(fingers, ReadStoredProbe(context, scan.excluded(0)));
  } else {
    ABSL_ASSIGN_OR_RETURN(fingers, ReadProbe(context, request.samples(), scan.bulk()));
  }
  const int max_candidates = request.max_candidates() > 0
                                 ? request.max_candidates()
                                 : std::max(kDefaultCandidates, request.top());
  *scan.mutable_templates() = samples::EncodeTemplates(fingers.templates);
  *scan.mutable_attribute_filter() = request.attribute_filter();
  *scan.mutable_subject_ids() = request.subject_ids();
  scan.set_exhaustive(request.exhaustive());
  scan.set_limit(max_candidates + 1);  // The extra candidate reveals truncation.
  const GallerySearcher::Options options{.galleries = galleries,
                                         .fpir = fpir,
                                         .include_non_matches = request.top() > 0,
                                         .allow_partial = request.allow_partial()};
  ABSL_ASSIGN_OR_RETURN(GallerySearcher::MergedSearchResult search_result,
                        searcher_.SearchGalleries(context, scan, options));

  // "No match" would hide a mistyped id or gallery.
  if (!request.subject_ids().empty() && request.attribute_filter().empty() &&
      search_result.subject_count == 0 && search_result.missing_shards.empty()) {
    return base::MakeError(
        v1::ERROR_REASON_SUBJECT_NOT_FOUND, "none of the listed subjects, such as ",
        base::Quote(request.subject_ids(0)), ", is enrolled: check the ids and the gallery");
  }

  v1::IdentifyResponse response;
  if (!search_result.has_match()) {
    const int min_quality =
        std::ranges::max(galleries | std::views::transform(&pb::GalleryRecord::min_quality));
    ABSL_RETURN_IF_ERROR(
        samples::CheckConclusive(fingers, search_result.max_threshold, min_quality));
    if (!scan.bulk() && !request.has_stored_subject() &&
        search_result.print_count <= kMaxCorrectionSearchPrints) {
      response.set_matching_correction(
          SearchCorrections(context, fingers, std::move(scan), options));
    }
  }
  response.set_search_id(context.request_id);
  response.set_threshold(search_result.threshold);
  response.set_prints_searched(search_result.print_count);
  response.set_subjects_searched(search_result.subject_count);
  for (const uint32_t shard : search_result.missing_shards) response.add_missing_shards(shard);
  for (pb::Hit& hit : search_result.hits) {
    const bool matched = hit.candidate().matched();
    if (response.candidates_size() >=
        (matched ? max_candidates : std::min(max_candidates, request.top()))) {
      response.set_truncated(matched);
      break;
    }
    fingers.ConvertToReportIndexes(*hit.mutable_candidate()->mutable_finger_scores());
    *response.add_candidates() = std::move(*hit.mutable_candidate());
  }
  *response.mutable_fingers() = std::move(fingers.reports);
  return response;
}

absl::StatusOr<v1::VerifyResponse> SearchHandler::Verify(const base::RequestContext& context,
                                                         const v1::VerifyRequest& request) {
  ABSL_RETURN_IF_ERROR(base::CheckId("subject_id", request.subject_id()));
  ABSL_ASSIGN_OR_RETURN(const double fmr,
                        base::ResolveRate("fmr", request.fmr(), score::kDefaultFmr));
  ABSL_ASSIGN_OR_RETURN(const auto gallery, router_.view().GetGallery(request.gallery()));
  ABSL_ASSIGN_OR_RETURN(const pb::SubjectChange subject,
                        router_.ReadSubject(context, gallery.id(), request.subject_id(), true));
  ABSL_ASSIGN_OR_RETURN(const std::vector<score::Encounter> encounters,
                        samples::DecodeEncounters(subject, /*include_pending=*/false, context));
  if (encounters.empty() && !context.conceals_subject_ids) {
    return subjects::SubjectNotFoundError(request.subject_id());
  }
  ABSL_ASSIGN_OR_RETURN(samples::FingerSet fingers, ReadProbe(context, request.samples()));

  v1::VerifyResponse response;
  response.set_threshold(score::ComputeFmrThreshold(fmr));
  if (encounters.empty()) {
    // The result must equal the redacted result of a non-match.
    ABSL_RETURN_IF_ERROR(
        samples::CheckConclusive(fingers, response.threshold(), gallery.min_quality()));
    *response.mutable_fingers() = std::move(fingers.reports);
    return response;
  }
  ABSL_ASSIGN_OR_RETURN(const score::SubjectScore score,
                        samples::ScoreEncounters(context, fingers.templates, encounters));
  response.set_score(score.score);
  response.set_sequence_error(score.has_sequence_error);
  response.set_matched(score.score >= response.threshold());
  if (!response.matched()) {
    ABSL_RETURN_IF_ERROR(
        samples::CheckConclusive(fingers, response.threshold(), gallery.min_quality()));
    response.set_matching_correction(samples::FindMatchingCorrection(
        fingers.templates, encounters, response.threshold(), context));
  }
  response.set_encounter_id(subject.record().encounters(score.encounter_index).id());
  *response.mutable_finger_scores() = samples::ToFingerScoreProtos(score, encounters);
  fingers.ConvertToReportIndexes(*response.mutable_finger_scores());
  *response.mutable_fingers() = std::move(fingers.reports);
  return response;
}

absl::StatusOr<v1::CompareResponse> SearchHandler::Compare(const base::RequestContext& context,
                                                           const v1::CompareRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const double fmr,
                        base::ResolveRate("fmr", request.fmr(), score::kDefaultFmr));
  ABSL_ASSIGN_OR_RETURN(samples::FingerSet probe, ReadProbe(context, request.probe_samples()),
                        _.SetPrepend() << "probe_samples: ");
  ABSL_ASSIGN_OR_RETURN(samples::FingerSet reference,
                        ReadProbe(context, request.reference_samples()),
                        _.SetPrepend() << "reference_samples: ");

  const score::Encounter encounters[] = {{.fingers = std::move(reference.templates)}};
  const score::SubjectScore score = score::ScoreSubject(probe.templates, encounters);
  v1::CompareResponse response;
  response.set_score(score.score);
  response.set_sequence_error(score.has_sequence_error);
  response.set_threshold(score::ComputeFmrThreshold(fmr));
  response.set_matched(score.score >= response.threshold());
  if (!response.matched()) {
    response.set_matching_correction(
        samples::FindMatchingCorrection(probe.templates, encounters, response.threshold()));
  }
  *response.mutable_finger_scores() = samples::ToFingerScoreProtos(score, encounters);
  probe.ConvertToReportIndexes(*response.mutable_finger_scores());
  *response.mutable_probe_fingers() = std::move(probe.reports);
  *response.mutable_reference_fingers() = std::move(reference.reports);
  return response;
}

absl::StatusOr<v1::ListDuplicatesResponse> SearchHandler::ListDuplicates(
    const base::RequestContext& context, const v1::ListDuplicatesRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const auto gallery, router_.view().GetGallery(request.gallery()));
  ABSL_ASSIGN_OR_RETURN(const double fpir,
                        base::ResolveRate("fpir", request.fpir(), GetGalleryFpir(gallery)));
  ABSL_ASSIGN_OR_RETURN(const int page_size, base::ResolvePageSize(request.page_size()));
  ABSL_ASSIGN_OR_RETURN(const std::string last_subject_id,
                        base::ParsePageToken(request.page_token()));
  ABSL_ASSIGN_OR_RETURN(const auto records, router_.ListSubjects(context, gallery.id(),
                                                                 last_subject_id, page_size + 1));
  const size_t subject_count = std::min<size_t>(records.size(), page_size);

  const auto search_subject = [&](size_t i) {
    v1::IdentifyRequest identify_request;
    identify_request.add_galleries(gallery.name());
    identify_request.mutable_stored_subject()->set_gallery(gallery.name());
    identify_request.mutable_stored_subject()->set_subject_id(records[i].subject_id());
    identify_request.set_fpir(fpir);
    identify_request.set_priority(v1::IdentifyRequest::PRIORITY_BULK);
    return Identify(context, identify_request);
  };
  v1::ListDuplicatesResponse response;
  const size_t max_search_count = GetBulkSearchConcurrency();
  std::deque<std::future<absl::StatusOr<v1::IdentifyResponse>>> pending_searches;
  for (size_t i = 0; i < subject_count; ++i, pending_searches.pop_front()) {
    while (pending_searches.size() < std::min(max_search_count, subject_count - i)) {
      pending_searches.push_back(
          std::async(std::launch::async, search_subject, i + pending_searches.size()));
    }
    absl::StatusOr<v1::IdentifyResponse> result = pending_searches.front().get();
    if (base::GetErrorReason(result.status()) == v1::ERROR_REASON_SUBJECT_NOT_FOUND)
      continue;  // Erased since it was listed.
    if (base::GetErrorReason(result.status()) == v1::ERROR_REASON_INCONCLUSIVE_PROBE) {
      response.add_inconclusive_subject_ids(records[i].subject_id());
      continue;
    }
    ABSL_RETURN_IF_ERROR(result.status());
    if (result->candidates().empty()) continue;
    v1::ListDuplicatesResponse::Duplicate& duplicate = *response.add_duplicates();
    duplicate.set_subject_id(records[i].subject_id());
    *duplicate.mutable_candidates() = std::move(*result->mutable_candidates());
  }
  response.set_subjects_checked(subject_count);
  if (subject_count < records.size())
    response.set_next_page_token(base::MakePageToken(records[subject_count - 1].subject_id()));
  return response;
}

}  // namespace whorl::coordinator
