#include "services/samples/stored_templates.h"

#include <absl/status/status_macros.h>

#include "matcher/index/index_entry.h"
#include "storage/file/big_endian.h"

namespace whorl::samples {

EncodedTemplates EncodeTemplates(std::span<const compare::FingerTemplate> fingers) {
  EncodedTemplates templates;
  for (const compare::FingerTemplate& finger : fingers) {
    templates.Add(compare::EncodeTemplate(finger));
  }
  return templates;
}

absl::StatusOr<std::vector<compare::FingerTemplate>> DecodeTemplates(
    const EncodedTemplates& templates) {
  std::vector<compare::FingerTemplate> fingers;
  fingers.reserve(templates.size());
  for (const std::string& bytes : templates) {
    ABSL_ASSIGN_OR_RETURN(fingers.emplace_back(), compare::DecodeTemplate(bytes));
  }
  return fingers;
}

absl::Status RefreshIndexEntry(pb::EncounterData& data) {
  if (index::IsCurrentIndexEntry(data.index_entry())) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const auto fingers, DecodeTemplates(data.templates()));
  data.set_index_entry(index::MakeIndexEntry(fingers));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<score::Encounter>> DecodeEncounters(
    const pb::SubjectChange& subject, bool include_pending, const base::RequestContext& context) {
  std::vector<score::Encounter> encounters(include_pending ? subject.data_size()
                                                           : subject.record().encounters_size());
  for (int i = 0; i < std::ssize(encounters); ++i) {
    ABSL_RETURN_IF_ERROR(context.CheckActive());
    encounters[i].id = file::EncodeBigEndian64(subject.data(i).uid());
    ABSL_ASSIGN_OR_RETURN(encounters[i].fingers, DecodeTemplates(subject.data(i).templates()));
  }
  return encounters;
}

absl::StatusOr<score::SubjectScore> ScoreEncounters(const base::RequestContext& context,
                                                    std::span<const compare::FingerTemplate> probe,
                                                    std::span<const score::Encounter> encounters) {
  absl::Status status;
  score::SubjectScore score = score::ScoreSubject(probe, encounters, [&] {
    status = context.CheckActive();
    return !status.ok();
  });
  ABSL_RETURN_IF_ERROR(status);
  return score;
}

}  // namespace whorl::samples
