#include "services/cluster/simulation/simulation.h"

#include <absl/strings/str_cat.h>

#include <memory>

#include "services/cluster/simulation/simulated_cluster.h"
#include "services/cluster/simulation/simulated_gateway.h"
#include "services/cluster/simulation/simulated_resize_driver.h"
#include "services/cluster/subjects/subject_state_machine.h"

namespace whorl::simulation {
namespace {

constexpr absl::Duration kFaultPhaseDuration = absl::Seconds(25);
constexpr absl::Duration kMaxFaultDuration = absl::Seconds(13);  // Above kFailureTimeout.
constexpr int kRecoveryTimeoutSeconds = 120;
// Search-only gateways refresh less often, so their placements stay stale for longer.
constexpr int kWritingGatewayCount = 2, kSearchOnlyGatewayCount = 2;
constexpr int kFirstGatewayNode = 10;

class Simulation {
 public:
  Simulation(uint64_t seed, DisabledSafetyCheck disabled_check)
      : resizes_enabled_(disabled_check == DisabledSafetyCheck::kNone ||
                         disabled_check == DisabledSafetyCheck::kSeal),
        environment_(seed),
        cluster_(environment_, /*worker_count=*/3 + seed % 3, /*shard_count=*/1 + seed / 3 % 3,
                 /*replica_count=*/2 + seed / 9 % 2, disabled_check) {
    for (int i = 0; i < kWritingGatewayCount + kSearchOnlyGatewayCount; ++i) {
      gateways_.emplace_back(kFirstGatewayNode + i, environment_, cluster_, disabled_check);
    }
    for (int i = 0; i < kWritingGatewayCount; ++i)
      resize_drivers_.emplace_back(environment_, cluster_, gateways_[i], disabled_check);
  }

  SimulationReport Run() && {
    environment_.RunFor(environment_.SampleDuration(absl::Seconds(6)));
    environment_.network_faults_enabled = true;
    if (resizes_enabled_ && environment_.SampleOneIn(3)) cluster_.ToggleResize();
    // Some bugs appear only at a high call rate, and others only at a low one.
    const int steps_per_fault = environment_.SampleOneIn(2) ? 12 : 5;
    const absl::Duration max_step_duration = absl::Milliseconds(steps_per_fault > 5 ? 250 : 1200);
    for (const absl::Time end = environment_.now() + kFaultPhaseDuration;
         environment_.now() < end;) {
      environment_.SampleOneIn(steps_per_fault) ? InjectFault() : StartClientCall();
      environment_.RunFor(environment_.SampleDuration(max_step_duration));
    }
    environment_.network_faults_enabled = false;
    cluster_.EndFaults();
    environment_.RunFor(kMaxFaultDuration);
    CheckInvariants();
    return std::move(report_);
  }

 private:
  SimulatedGateway& SelectWritingGateway() {
    return gateways_[environment_.SampleIndex(kWritingGatewayCount)];
  }

  void SendEnrollment(const pb::Operation& operation, bool deduplicate) {
    const auto done = [this, id = operation.key().subject_id()](const pb::OperationResult& result) {
      if (!result.has_error()) history_.RecordEnrollSuccess(id);
    };
    deduplicate ? SelectWritingGateway().EnrollUnlessDuplicate(operation, done)
                : SelectWritingGateway().Write(operation, done);
  }

  void EnrollNewSubject(int person_id, bool deduplicate) {
    const std::string id = absl::StrCat(environment_.SampleIndex(100), "-", enrollments_.size());
    pb::Operation operation;
    *operation.mutable_key() = subjects::MakeSubjectKeyProto(placement::kDefaultGalleryId, id);
    pb::Operation::Enroll& enroll = *operation.mutable_enroll();
    enroll.mutable_data()->set_uid(environment_.GenerateRandomId());
    enroll.mutable_data()->add_templates(absl::StrCat(person_id));
    pb::Enrollment& enrollment = *enroll.mutable_enrollment();
    enrollment.set_mode(pb::Enrollment::MODE_CREATE);
    enrollment.mutable_encounter()->set_uid(enroll.data().uid());
    enrollment.mutable_encounter()->set_id("first");
    enrollment.mutable_request()->set_id_digest("enroll");
    enrollment.mutable_request()->set_content_digest("samples");
    enrollment.mutable_request()->set_encounter_id("first");
    history_.RecordEnrollRequest(id, person_id, deduplicate);
    enrollments_.emplace_back(operation, deduplicate);
    SendEnrollment(operation, deduplicate);
  }

  void EraseSubject(const pb::SubjectKey& key) {
    pb::Operation operation;
    *operation.mutable_key() = key;
    operation.mutable_erase()->mutable_request()->set_id_digest("erase");
    operation.mutable_erase()->mutable_request()->set_content_digest("erase");
    history_.RecordEraseRequest(key.subject_id());
    SelectWritingGateway().Write(
        operation, [this, id = key.subject_id()](const pb::OperationResult& result) {
          result.has_error() ? history_.RecordEraseNotFound(id) : history_.RecordEraseSuccess(id);
        });
  }

  void ListAllSubjects(const std::function<void(test_support::History::SubjectIds)>& callback) {
    gateways_[environment_.SampleIndex(gateways_.size())].Search(
        {}, [callback](const std::optional<SimulatedGateway::Hits>& hits) {
          if (!hits) return;
          test_support::History::SubjectIds subject_ids;
          for (const pb::Hit& hit : *hits) subject_ids.insert(hit.candidate().subject_id());
          callback(std::move(subject_ids));
        });
  }

  void StartClientCall() {
    const int choice = environment_.SampleIndex(10);
    if (choice < 2 || enrollments_.empty()) return EnrollNewSubject(++person_count_, false);
    if (choice < 4) {
      ++person_count_;
      for (int attempt_count = 2 + environment_.SampleIndex(2); attempt_count > 0;
           --attempt_count) {
        environment_.ScheduleAfter(
            environment_.SampleDuration(absl::Milliseconds(30)),
            [this, person_id = person_count_] { EnrollNewSubject(person_id, true); });
      }
      return;
    }
    const auto& [operation, deduplicate] =
        enrollments_[environment_.SampleIndex(enrollments_.size())];
    if (choice == 4) return EraseSubject(operation.key());
    if (choice == 5) return SendEnrollment(operation, deduplicate);  // A late retry.
    ListAllSubjects([this, request_time = history_.RecordSearchRequest()](
                        test_support::History::SubjectIds subject_ids) {
      history_.RecordSearchResponse(request_time, std::nullopt, std::move(subject_ids));
    });
  }

  void BlockLink(int from, int to, absl::Duration duration) {
    environment_.ScheduleAfter(duration,
                               [this, link = environment_.blocked_links.emplace(from, to)] {
                                 environment_.blocked_links.erase(link);
                               });
  }

  // Partitions a primary until it is replaced, while neither it nor one gateway can reach etcd. It
  // then reaches the other replicas again.
  void PartitionPrimary() {
    const auto& placements = cluster_.etcd().placements;
    const std::string& primary = placements[environment_.SampleIndex(placements.size())].primary();
    if (primary.empty()) return;
    const int node = SimulatedCluster::GetNodeIndex(primary);
    const absl::Duration partition_duration =
        absl::Seconds(4) + environment_.SampleDuration(absl::Seconds(4));
    for (const int partitioned_node : {node, kFirstGatewayNode})
      BlockLink(partitioned_node, SimulatedCluster::kEtcd, kMaxFaultDuration);
    for (int other = 0; other < cluster_.worker_count(); ++other) {
      BlockLink(node, other, partition_duration);
      BlockLink(other, node, partition_duration);
    }
  }

  // Partitions a worker from etcd and, in one or both directions, from most workers; clients still
  // reach it.
  void IsolateWorker(int node, absl::Duration duration) {
    BlockLink(node, SimulatedCluster::kEtcd, duration);
    for (int other = 0; other < cluster_.worker_count(); ++other) {
      const absl::Duration link_duration =
          environment_.SampleOneIn(2) ? duration : environment_.SampleDuration(duration);
      if (!environment_.SampleOneIn(5)) BlockLink(node, other, link_duration);
      if (!environment_.SampleOneIn(5)) BlockLink(other, node, link_duration);
    }
  }

  void InjectFault() {
    ++report_.fault_count;
    const int node = environment_.SampleIndex(cluster_.worker_count());
    const absl::Duration duration = environment_.SampleDuration(
        environment_.SampleOneIn(4) ? kMaxFaultDuration : absl::Seconds(5));
    switch (environment_.SampleIndex(resizes_enabled_ ? 14 : 12)) {
      case 0:
        return cluster_.Crash(node, duration);
      case 1:
        return cluster_.ScheduleCrashAtWrite(node);
      case 2:
        for (int worker_node = 0; worker_node < cluster_.worker_count(); ++worker_node) {
          cluster_.Crash(worker_node, environment_.SampleDuration(absl::Seconds(1)),
                         /*is_power_failure=*/true);
        }
        return;
      case 3:
        return cluster_.LoseDisk(node);
      case 4:
        return cluster_.ToggleDrain(node);
      case 5:
        environment_.paused_until[node] = environment_.now() + duration;
        return;
      case 6:
        environment_.paused_until[environment_.SampleOneIn(2) ? SimulatedCluster::kEtcd
                                                              : kFirstGatewayNode] =
            environment_.now() + duration;
        return;
      case 7:
        return BlockLink(SimulatedCluster::kEtcd, node,
                         duration);  // Compare-and-swap succeeds, but its response is lost.
      case 8:
        return BlockLink(node, environment_.SampleIndex(cluster_.worker_count()), duration);
      case 9:
        return BlockLink(kFirstGatewayNode, SimulatedCluster::kEtcd, duration);
      case 10:
        return PartitionPrimary();
      case 13:
        return cluster_.ToggleResize();
      case 12:
        return resize_drivers_[environment_.SampleIndex(kWritingGatewayCount)].Crash();
      default:
        return IsolateWorker(node, duration);
    }
  }

  void CheckInvariants() {
    // Long enough for every retry to end, and for every worker to read the final placement.
    constexpr int kRequiredHealthySeconds = 8;
    int healthy_seconds = 0;
    for (int second = 0;
         second < kRecoveryTimeoutSeconds && healthy_seconds < kRequiredHealthySeconds; ++second) {
      environment_.RunFor(absl::Seconds(1));
      healthy_seconds = cluster_.IsHealthy() ? healthy_seconds + 1 : 0;
    }
    std::optional<test_support::History::SubjectIds> final_ids;
    ListAllSubjects(
        [&](test_support::History::SubjectIds subject_ids) { final_ids = std::move(subject_ids); });
    environment_.RunFor(absl::Seconds(1));
    report_.resize_count = cluster_.completed_resize_count();
    report_.counts = history_.GetOperationCounts();
    for (const auto& placement : cluster_.etcd().placements)
      report_.epoch_count += placement.epoch();
    if (final_ids) report_.violations = history_.FindViolations(*final_ids);
    if (!final_ids || healthy_seconds < kRequiredHealthySeconds) {
      report_.violations.emplace_back("the cluster did not recover");
    } else {
      report_.violations.append_range(cluster_.FindStorageViolations());
    }
  }

  // Resizes would only make the violations of the other checks rarer.
  const bool resizes_enabled_;
  SimulatedEnvironment environment_;
  test_support::History history_;
  SimulatedCluster cluster_;
  std::deque<SimulatedGateway> gateways_;
  std::deque<SimulatedResizeDriver> resize_drivers_;         // They run concurrently.
  std::vector<std::pair<pb::Operation, bool>> enrollments_;  // The flag is true if it deduplicates.
  int person_count_ = 0;
  SimulationReport report_;
};

}  // namespace

SimulationReport RunSimulation(uint64_t seed, DisabledSafetyCheck disabled_check) {
  return Simulation(seed, disabled_check).Run();
}

}  // namespace whorl::simulation
