# promtool test rules ops/prometheus/alerts_test.yml
#
# In each test the job "whorl" is faulty, and the job "whorl-well" is just within the threshold.
rule_files:
  - alerts.yml

evaluation_interval: 1m

tests:
  - name: WhorlNodeDown
    interval: 1m
    input_series:
      - {series: 'up{job="whorl"}', values: 0x70}
      - {series: 'up{job="whorl-well"}', values: 0 0 1x68}
      - {series: 'up{job="other"}', values: 0x70}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="WhorlNodeDown", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="whorl"}', value: 1}]

  - name: WhorlNodeNotReady
    interval: 1m
    input_series:
      - {series: 'whorl_ready{job="whorl"}', values: 0x70}
      - {series: 'whorl_ready{job="whorl-well"}', values: 0x55 1x15}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="WhorlNodeNotReady", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="whorl"}', value: 1}]

  - name: WhorlCallsFailing
    interval: 1m
    input_series:
      - {series: 'whorl_calls_total{job="whorl", method="Identify", code="OK", reason="OK"}', values: 0+100x70}
      - {series: 'whorl_calls_total{job="whorl-well", method="Identify", code="OK", reason="OK"}', values: 0+100x70}
      - {series: 'whorl_calls_total{job="whorl", method="Identify", code="UNAVAILABLE", reason="SHARD_UNAVAILABLE"}', values: 0+2x70}
      - {series: 'whorl_calls_total{job="whorl-well", method="Identify", code="UNAVAILABLE", reason="SHARD_UNAVAILABLE"}', values: 0+1x70}
      - {series: 'whorl_calls_total{job="whorl-well", method="Replicate", code="UNAVAILABLE"}', values: 0+9x70}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="WhorlCallsFailing", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="whorl"}', value: 1}]

  - name: WhorlOverloaded
    interval: 1m
    input_series:
      - {series: 'whorl_calls_total{job="whorl", method="Identify", code="OK", reason="OK"}', values: 0+100x70}
      - {series: 'whorl_calls_total{job="whorl-well", method="Identify", code="OK", reason="OK"}', values: 0+100x70}
      - {series: 'whorl_calls_total{job="whorl", method="Identify", code="RESOURCE_EXHAUSTED", reason="OVERLOADED"}', values: 0+6x70}
      - {series: 'whorl_calls_total{job="whorl-well", method="Identify", code="RESOURCE_EXHAUSTED", reason="OVERLOADED"}', values: 0+5x70}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="WhorlOverloaded", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="whorl"}', value: 1}]

  - name: WhorlSearchSlow
    interval: 1m
    input_series:
      - {series: 'whorl_call_duration_seconds_bucket{job="whorl", method="Identify", le="2.5"}', values: 0+980x70}
      - {series: 'whorl_call_duration_seconds_bucket{job="whorl-well", method="Identify", le="2.5"}', values: 0+995x70}
      - {series: 'whorl_call_duration_seconds_bucket{job="whorl", method="Identify", le="5"}', values: 0+1000x70}
      - {series: 'whorl_call_duration_seconds_bucket{job="whorl-well", method="Identify", le="5"}', values: 0+1000x70}
      - {series: 'whorl_call_duration_seconds_bucket{job="whorl", method="Identify", le="+Inf"}', values: 0+1000x70}
      - {series: 'whorl_call_duration_seconds_bucket{job="whorl-well", method="Identify", le="+Inf"}', values: 0+1000x70}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="WhorlSearchSlow", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="whorl"}', value: 1}]

  - name: WhorlShardUnavailable
    interval: 1m
    input_series:
      - {series: 'whorl_shard_copies_in_sync{job="whorl", shard="3"}', values: 0x70}
      - {series: 'whorl_shard_copies_in_sync{job="whorl-well", shard="3"}', values: 1x70}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="WhorlShardUnavailable", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="whorl"}', value: 1}]

  - name: WhorlCopiesMissing
    interval: 1m
    input_series:
      - {series: 'whorl_shard_copies_in_sync{job="whorl", shard="0"}', values: 3x70}
      - {series: 'whorl_shard_copies_in_sync{job="whorl-well", shard="0"}', values: 3x70}
      - {series: 'whorl_shard_copies_in_sync{job="whorl", shard="1"}', values: 2x70}
      - {series: 'whorl_shard_copies_in_sync{job="whorl-well", shard="1"}', values: 3x70}
      - {series: 'whorl_shard_copies_wanted{job="whorl"}', values: 3x70}
      - {series: 'whorl_shard_copies_wanted{job="whorl-well"}', values: 3x70}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="WhorlCopiesMissing", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="whorl"}', value: 1}]

  - name: WhorlCopyFailed
    interval: 1m
    input_series:
      - {series: 'whorl_worker_copies{job="whorl", state="failed"}', values: 1x70}
      - {series: 'whorl_worker_copies{job="whorl-well", state="failed"}', values: 0x70}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="WhorlCopyFailed", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="whorl"}', value: 1}]

  - name: WhorlEtcdUnreachable
    interval: 1m
    input_series:
      - {series: 'whorl_etcd_reachable{job="whorl"}', values: 0x70}
      - {series: 'whorl_etcd_reachable{job="whorl-well"}', values: 1x70}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="WhorlEtcdUnreachable", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="whorl"}', value: 1}]

  - name: WhorlEtcdUnreachable, for an etcd that is full
    interval: 1m
    input_series:
      - {series: 'whorl_etcd_writable{job="whorl"}', values: 0x70}
      - {series: 'whorl_etcd_writable{job="whorl-well"}', values: 1x70}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="WhorlEtcdUnreachable", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="whorl"}', value: 1}]

  - name: WhorlErasureStuck
    interval: 1m
    input_series:
      - {series: 'whorl_pending_erasures{job="whorl"}', values: 1x70}
      - {series: 'whorl_pending_erasures{job="whorl-well"}', values: 5x70}
      - {series: 'whorl_purged_erasures_total{job="whorl"}', values: 7x70}
      - {series: 'whorl_purged_erasures_total{job="whorl-well"}', values: 0+30x70}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="WhorlErasureStuck", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="whorl"}', value: 1}]

  - name: WhorlDiskFilling
    interval: 1m
    input_series:
      - {series: 'whorl_disk_free_bytes{job="whorl"}', values: 14x70}
      - {series: 'whorl_disk_free_bytes{job="whorl-well"}', values: 16x70}
      - {series: 'whorl_disk_size_bytes{job="whorl"}', values: 100x70}
      - {series: 'whorl_disk_size_bytes{job="whorl-well"}', values: 100x70}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="WhorlDiskFilling", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="whorl"}', value: 1}]

  - name: WhorlMemoryFilling
    interval: 1m
    input_series:
      - {series: 'process_resident_memory_bytes{job="whorl"}', values: 81x70}
      - {series: 'process_resident_memory_bytes{job="whorl-well"}', values: 79x70}
      - {series: 'whorl_memory_limit_bytes{job="whorl"}', values: 100x70}
      - {series: 'whorl_memory_limit_bytes{job="whorl-well"}', values: 100x70}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="WhorlMemoryFilling", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="whorl"}', value: 1}]

  - name: WhorlWritesStalled
    interval: 1m
    input_series:
      - {series: 'whorl_rocksdb_stalled_stores{job="whorl"}', values: 1x70}
      - {series: 'whorl_rocksdb_stalled_stores{job="whorl-well"}', values: 0x62 1x8}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="WhorlWritesStalled", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="whorl"}', value: 1}]

  - name: WhorlCertificateExpiring
    interval: 1m
    input_series:
      - {series: 'whorl_certificate_expiry_timestamp_seconds{job="whorl"}', values: 1200000x70}
      - {series: 'whorl_certificate_expiry_timestamp_seconds{job="whorl-well"}', values: 1300000x70}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="WhorlCertificateExpiring", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="whorl"}', value: 1}]

  - name: WhorlReloadFailing
    interval: 1m
    input_series:
      - {series: 'whorl_file_ok{job="whorl", file="policy"}', values: 0x70}
      - {series: 'whorl_file_ok{job="whorl-well", file="policy"}', values: 1x70}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="WhorlReloadFailing", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="whorl"}', value: 1}]

  - name: WhorlAuditLogFailing
    interval: 1m
    input_series:
      - {series: 'whorl_file_ok{job="whorl", file="audit"}', values: 0x70}
      - {series: 'whorl_file_ok{job="whorl-well", file="audit"}', values: 1x70}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="WhorlAuditLogFailing", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="whorl"}', value: 1}]

  - name: WhorlAccessDenied
    interval: 1m
    input_series:
      - {series: 'whorl_access_refusals_total{job="whorl", cause="policy"}', values: 0+7x70}
      - {series: 'whorl_access_refusals_total{job="whorl-well", cause="policy"}', values: 0+5x70}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="WhorlAccessDenied", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="whorl"}', value: 1}]

  - name: WhorlPoorCaptures
    interval: 1m
    input_series:
      - {series: 'whorl_calls_total{job="whorl", method="Identify", code="OK", reason="OK"}', values: 0+100x70}
      - {series: 'whorl_calls_total{job="whorl-well", method="Identify", code="OK", reason="OK"}', values: 0+100x70}
      - {series: 'whorl_calls_total{job="whorl", method="Identify", code="INVALID_ARGUMENT", reason="NO_USABLE_FINGER"}', values: 0+12x70}
      - {series: 'whorl_calls_total{job="whorl-well", method="Identify", code="INVALID_ARGUMENT", reason="NO_USABLE_FINGER"}', values: 0+11x70}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="WhorlPoorCaptures", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{job="whorl"}', value: 1}]

  - name: WhorlMatchRateChanged
    interval: 1m
    input_series:
      - {series: 'whorl_decisions_total{job="whorl", method="Identify", result="match"}', values: 0+50x1500 75000x120}
      - {series: 'whorl_decisions_total{job="whorl-well", method="Identify", result="match"}', values: 0+50x1620}
      - {series: 'whorl_decisions_total{job="whorl", method="Identify", result="no_match"}', values: 0+50x1620}
      - {series: 'whorl_decisions_total{job="whorl-well", method="Identify", result="no_match"}', values: 0+50x1620}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="WhorlMatchRateChanged", alertstate="firing"})
        eval_time: 27h
        exp_samples: [{labels: '{job="whorl"}', value: 1}]

  - name: WhorlAbsent
    interval: 1m
    input_series:
      - {series: 'whorl_ready', values: 1x10}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="WhorlAbsent", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{}', value: 1}]
