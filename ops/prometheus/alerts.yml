# Each alert has an entry in docs/runbook.md, and a test in alerts_test.yml.
groups:
  - name: whorl
    rules:
      - record: job:whorl_match_share:rate1h
        expr: |
          sum by (job) (rate(whorl_decisions_total{method="Identify", result="match"}[1h]))
          / sum by (job) (rate(whorl_decisions_total{method="Identify"}[1h]))

      - alert: WhorlNodeDown
        expr: up{job=~".*whorl.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          runbook: docs/runbook.md#whorlnodedown

      - alert: WhorlAbsent
        expr: absent(whorl_ready)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No Whorl node is reporting."
          runbook: docs/runbook.md#whorlabsent

      - alert: WhorlNodeNotReady
        expr: whorl_ready == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is running but does not serve."
          runbook: docs/runbook.md#whorlnodenotready

      - alert: WhorlCallsFailing
        expr: |
          sum by (job, method) (rate(whorl_calls_total{code=~"UNAVAILABLE|INTERNAL|DATA_LOSS|UNKNOWN|DEADLINE_EXCEEDED", method!~"Read|Write|Replicate|Inspect"}[5m]))
          / sum by (job, method) (rate(whorl_calls_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of {{ $labels.method }} calls fail."
          runbook: docs/runbook.md#whorlcallsfailing

      - alert: WhorlOverloaded
        expr: |
          sum by (job, method) (rate(whorl_calls_total{reason="OVERLOADED", method!~"Read|Write|Replicate|Inspect"}[5m]))
          / sum by (job, method) (rate(whorl_calls_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of {{ $labels.method }} calls are rejected for overload."
          runbook: docs/runbook.md#whorloverloaded

      - alert: WhorlSearchSlow
        expr: |
          histogram_quantile(0.99, sum by (job, le) (rate(whorl_call_duration_seconds_bucket{method="Identify"}[5m]))) > 2.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The 99th percentile of search latency is over 2.5 s."
          runbook: docs/runbook.md#whorlsearchslow

      - alert: WhorlShardUnavailable
        expr: max by (job, shard) (whorl_shard_copies_in_sync) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Shard {{ $labels.shard }} has no available replica."
          runbook: docs/runbook.md#whorlshardunavailable

      - alert: WhorlCopiesMissing
        expr: |
          min by (job) (max by (job, shard) (whorl_shard_copies_in_sync))
          < max by (job) (whorl_shard_copies_wanted)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A shard has too few in-sync replicas."
          runbook: docs/runbook.md#whorlcopiesmissing

      - alert: WhorlCopyFailed
        expr: whorl_worker_copies{state="failed"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a corrupt replica."
          runbook: docs/runbook.md#whorlcopyfailed

      - alert: WhorlEtcdUnreachable
        expr: whorl_etcd_reachable == 0 or whorl_etcd_writable == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read or write etcd."
          runbook: docs/runbook.md#whorletcdunreachable

      - alert: WhorlErasureStuck
        expr: |
          min_over_time(whorl_pending_erasures[30m]) > 0 and increase(whorl_purged_erasures_total[30m]) == 0
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: "Erased data has not been purged from the disk of {{ $labels.instance }}."
          runbook: docs/runbook.md#whorlerasurestuck

      - alert: WhorlDiskFilling
        expr: whorl_disk_free_bytes / whorl_disk_size_bytes < 0.15
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has under 15% of its disk left."
          runbook: docs/runbook.md#whorldiskfilling

      - alert: WhorlMemoryFilling
        expr: process_resident_memory_bytes / whorl_memory_limit_bytes > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses over 80% of its memory limit."
          runbook: docs/runbook.md#whorlmemoryfilling

      - alert: WhorlWritesStalled
        expr: whorl_rocksdb_stalled_stores > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "RocksDB is stalling writes on {{ $labels.instance }}."
          runbook: docs/runbook.md#whorlwritesstalled

      - alert: WhorlCertificateExpiring
        expr: whorl_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A certificate of {{ $labels.instance }} expires within 14 days."
          runbook: docs/runbook.md#whorlcertificateexpiring

      - alert: WhorlReloadFailing
        expr: whorl_file_ok{file!="audit"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use its new {{ $labels.file }} file."
          runbook: docs/runbook.md#whorlreloadfailing

      - alert: WhorlAuditLogFailing
        expr: whorl_file_ok{file="audit"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its audit log."
          runbook: docs/runbook.md#whorlauditlogfailing

      - alert: WhorlAccessDenied
        expr: |
          sum by (job) (rate(whorl_access_refusals_total{cause=~"policy|certificate"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Clients are repeatedly denied access."
          runbook: docs/runbook.md#whorlaccessdenied

      - alert: WhorlMatchRateChanged
        expr: |
          abs(job:whorl_match_share:rate1h - job:whorl_match_share:rate1h offset 1d) > 0.2
          and sum by (job) (increase(whorl_decisions_total{method="Identify"}[1h])) > 200
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The fraction of searches that match is over 20 points from yesterday's."
          runbook: docs/runbook.md#whorlmatchratechanged

      - alert: WhorlPoorCaptures
        expr: |
          sum by (job) (rate(whorl_calls_total{reason=~"NO_USABLE_FINGER|INCONCLUSIVE_PROBE|UNREADABLE_SAMPLE", method=~"Identify|Verify|Enroll"}[30m]))
          / sum by (job) (rate(whorl_calls_total{method=~"Identify|Verify|Enroll"}[30m])) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Over 10% of captures have no usable finger."
          runbook: docs/runbook.md#whorlpoorcaptures
