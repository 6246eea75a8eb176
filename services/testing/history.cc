#include "services/testing/history.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

namespace whorl::test_support {

void History::RecordEvent(const std::string& subject_id, LogicalTime Subject::* event_time) {
  const absl::MutexLock lock(mutex_);
  LogicalTime& time = subjects_.at(subject_id).*event_time;
  time = std::min(time, ++now_);
}

void History::RecordEnrollRequest(const std::string& subject_id, int person_id, bool deduplicate) {
  const absl::MutexLock lock(mutex_);
  subjects_.try_emplace(subject_id, person_id, deduplicate, ++now_);
  subject_ids_by_person_[person_id].insert(subject_id);
}

void History::RecordEnrollSuccess(const std::string& subject_id) {
  RecordEvent(subject_id, &Subject::enroll_success_time);
}
void History::RecordEraseRequest(const std::string& subject_id) {
  RecordEvent(subject_id, &Subject::erase_request_time);
}
void History::RecordEraseSuccess(const std::string& subject_id) {
  RecordEvent(subject_id, &Subject::erase_success_time);
}
void History::RecordEraseNotFound(const std::string& subject_id) {
  RecordEvent(subject_id, &Subject::erase_not_found_time);
}

History::LogicalTime History::RecordSearchRequest() {
  const absl::MutexLock lock(mutex_);
  return ++now_;
}

void History::RecordSearchResponse(LogicalTime request_time, std::optional<int> person_id,
                                   SubjectIds result_ids) {
  const absl::MutexLock lock(mutex_);
  searches_.push_back({request_time, ++now_, person_id, std::move(result_ids)});
}

void History::CheckSearch(const Search& search, std::vector<std::string>& violations) const {
  const auto check_subject = [&](const std::string& id, const Subject& subject) {
    if (search.result_ids.contains(id)) {
      if (subject.erase_success_time < search.request_time) {
        violations.push_back(absl::StrCat("erased but found: ", id));
      }
    } else if (subject.enroll_success_time < search.request_time &&
               subject.erase_request_time > search.response_time) {
      violations.push_back(absl::StrCat("enrolled but not found: ", id));
    }
  };
  if (!search.person_id) {
    for (const auto& [id, subject] : subjects_) check_subject(id, subject);
  } else if (const auto person_entry = subject_ids_by_person_.find(*search.person_id);
             person_entry != subject_ids_by_person_.end()) {
    for (const std::string& id : person_entry->second) check_subject(id, subjects_.at(id));
  }
  for (const std::string& id : search.result_ids) {
    const auto subject_entry = subjects_.find(id);
    if (subject_entry == subjects_.end() ||
        subject_entry->second.enroll_request_time > search.response_time) {
      violations.push_back(absl::StrCat("found but never enrolled: ", id));
    }
  }
}

void History::CheckDuplicates(const SubjectIds& final_ids,
                              std::vector<std::string>& violations) const {
  for (const auto& [person_id, ids] : subject_ids_by_person_) {
    std::vector<std::string> accepted_ids;
    for (const std::string& id : ids) {
      const Subject& subject = subjects_.at(id);
      if (subject.deduplicate &&
          (subject.enroll_success_time != kNever || final_ids.contains(id))) {
        accepted_ids.push_back(id);
      }
    }
    for (size_t i = 0; i < accepted_ids.size(); ++i) {
      for (size_t j = 0; j < i; ++j) {
        const Subject &first = subjects_.at(accepted_ids[i]),
                      &second = subjects_.at(accepted_ids[j]);
        if (first.erase_request_time < second.enroll_success_time ||
            second.erase_request_time < first.enroll_success_time) {
          continue;
        }
        violations.push_back(
            absl::StrCat("duplicates accepted: ", accepted_ids[j], ", ", accepted_ids[i]));
      }
    }
  }
}

std::vector<std::string> History::FindViolations(const SubjectIds& final_ids) const {
  const absl::MutexLock lock(mutex_);
  std::vector<std::string> violations;
  for (const Search& search : searches_) CheckSearch(search, violations);
  CheckSearch({now_ + 1, now_ + 2, std::nullopt, final_ids}, violations);
  CheckDuplicates(final_ids, violations);
  for (const auto& [id, subject] : subjects_) {
    if (subject.erase_not_found_time != kNever &&
        subject.enroll_success_time < subject.erase_request_time) {
      violations.push_back(absl::StrCat("enrolled but erasure returned NOT_FOUND: ", id));
    }
  }
  return violations;
}

History::OperationCounts History::GetOperationCounts() const {
  const absl::MutexLock lock(mutex_);
  OperationCounts counts{.search_count = std::ssize(searches_)};
  for (const auto& [id, subject] : subjects_) {
    counts.enrollment_count += subject.enroll_success_time != kNever;
    counts.erasure_count += subject.erase_success_time != kNever;
  }
  return counts;
}

}  // namespace whorl::test_support
