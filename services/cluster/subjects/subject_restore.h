#pragma once

#include "services/cluster/subjects/subject_state_machine.h"

namespace whorl::subjects {

// Merges `backup`, a version of a subject from a backup, into `record`; see docs/storage.md. The
// erasures of both apply to both. Idempotent. Leaves `backup` unspecified.
Transition ApplyRestore(pb::SubjectRecord record, pb::SubjectChange& backup);

}  // namespace whorl::subjects
