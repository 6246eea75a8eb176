"""Writes the dashboards beside this file. With --check, fails if they are out of date."""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PANEL_WIDTH, PANEL_HEIGHT, COLUMN_COUNT = 8, 8, 3
DATA_SOURCE = {"type": "prometheus", "uid": "${source}"}


@dataclass(frozen=True)
class Panel:
    title: str
    description: str
    unit: str
    queries: dict[str, str]  # By legend.


def make_rate_query(metric: str, labels: str = "") -> str:
    return f"sum by ({labels}) (rate({metric}[$__rate_interval]))"


def make_ratio_query(numerator: str, denominator: str, labels: str = "") -> str:
    return f"{make_rate_query(numerator, labels)} / {make_rate_query(denominator, labels)}"


def make_quantile_query(level: float, buckets: str, labels: str = "") -> str:
    bucket_rates = make_rate_query(buckets, f"le, {labels}" if labels else "le")
    return f"histogram_quantile({level}, {bucket_rates})"


def label_by_instance(expression: str) -> dict[str, str]:
    return {"{{instance}}": expression}


DURATIONS = "whorl_call_duration_seconds_bucket"
IDENTIFY_DURATIONS = DURATIONS + '{method="Identify"}'

SERVICE_PANELS = [
    Panel(
        "Calls",
        "Read, Write, Replicate and Inspect are calls between nodes.",
        "reqps",
        {"{{method}}": make_rate_query("whorl_calls_total", "method")},
    ),
    Panel(
        "Outcomes",
        "By the reason that the caller was given.",
        "reqps",
        {"{{reason}}": make_rate_query("whorl_calls_total", "reason")},
    ),
    Panel(
        "Calls in progress",
        "Running or queued.",
        "short",
        {"{{method}}": "sum by (method) (whorl_calls_in_progress)"},
    ),
    Panel(
        "Median latency",
        "Successful calls only.",
        "s",
        {"{{method}}": make_quantile_query(0.5, DURATIONS, "method")},
    ),
    Panel(
        "99th percentile latency",
        "Successful calls only.",
        "s",
        {"{{method}}": make_quantile_query(0.99, DURATIONS, "method")},
    ),
    Panel(
        "Enrollments",
        "Includes bulk enrollments.",
        "ops",
        {"{{outcome}}": make_rate_query("whorl_enrollments_total", "outcome")},
    ),
    Panel(
        "Rejected by access control",
        "The audit log says who was denied.",
        "reqps",
        {"{{cause}}": make_rate_query("whorl_access_refusals_total", "cause")},
    ),
    Panel(
        "Certificate time left",
        "The minimum over all nodes. Empty without TLS.",
        "dtdurations",
        {"{{use}}": "min by (use) (whorl_certificate_expiry_timestamp_seconds) - time()"},
    ),
    Panel(
        "CPU",
        "In cores.",
        "short",
        label_by_instance(make_rate_query("process_cpu_seconds_total", "instance")),
    ),
]

SEARCH_PANELS = [
    Panel(
        "Decisions",
        "Searches and verifications that were answered.",
        "ops",
        {"{{method}} {{result}}": make_rate_query("whorl_decisions_total", "method, result")},
    ),
    Panel(
        "Match rate",
        "A sudden change means a different population, another scanner or another gallery.",
        "percentunit",
        {
            "{{method}}": make_ratio_query(
                'whorl_decisions_total{result="match"}', "whorl_decisions_total", "method"
            )
        },
    ),
    Panel(
        "Identify latency",
        "From request to response, extraction included.",
        "s",
        {
            f"p{level * 100:g}": make_quantile_query(level, IDENTIFY_DURATIONS)
            for level in (0.5, 0.9, 0.99)
        },
    ),
    Panel(
        "Work at each stage",
        "Pairs of a probe finger and a print; for the last stage, subjects.",
        "ops",
        {"{{stage}}": make_rate_query("whorl_search_stage_items_total", "stage")},
    ),
    Panel(
        "CPU at each stage",
        "In cores. A large fraction for reading means that templates are not in the page cache.",
        "short",
        {"{{stage}}": make_rate_query("whorl_search_stage_seconds_total", "stage")},
    ),
    Panel(
        "Prints searched",
        "By each worker.",
        "ops",
        label_by_instance(make_rate_query("whorl_prints_searched_total", "instance")),
    ),
    Panel(
        "Queue depth",
        "Searches that a worker has accepted and not yet answered.",
        "short",
        label_by_instance("sum by (instance) (whorl_scan_queue_depth)"),
    ),
    Panel(
        "Finger quality",
        "From 0 to 100.",
        "none",
        {
            "{{use}} median": make_quantile_query(0.5, "whorl_finger_quality_bucket", "use"),
            "{{use}} 10th percentile": make_quantile_query(
                0.1, "whorl_finger_quality_bucket", "use"
            ),
        },
    ),
    Panel(
        "Focus",
        "The Top Sharpening Index of images. A fall towards 0.08 means a dirty or failing scanner.",
        "none",
        {
            "{{use}} median": make_quantile_query(0.5, "whorl_finger_sharpness_bucket", "use"),
            "{{use}} 10th percentile": make_quantile_query(
                0.1, "whorl_finger_sharpness_bucket", "use"
            ),
        },
    ),
    Panel(
        "Skipped fingers and defects",
        "Calls with no usable finger at all are under Outcomes on the service dashboard.",
        "ops",
        {
            "{{use}} {{outcome}}": make_rate_query(
                'whorl_fingers_total{outcome!="used"}', "use, outcome"
            ),
            "{{use}} {{defect}}": make_rate_query("whorl_finger_defects_total", "use, defect"),
        },
    ),
]

CLUSTER_PANELS = [
    Panel(
        "Nodes",
        "Nodes that are scraped, ready, and connected to etcd.",
        "short",
        {
            "scraped": "count(whorl_ready)",
            "ready": "sum(whorl_ready)",
            "reach etcd": "sum(whorl_etcd_reachable)",
        },
    ),
    Panel(
        "In-sync replicas",
        "The minimum over all shards.",
        "short",
        {
            "minimum": "min(whorl_shard_copies_in_sync)",
            "configured": "max(whorl_shard_copies_wanted)",
        },
    ),
    Panel(
        "Replicas on each worker",
        "By state.",
        "short",
        {"{{instance}} {{state}}": "sum by (instance, state) (whorl_worker_copies)"},
    ),
    Panel(
        "Changes of placement",
        "Failovers and moves in the last five minutes.",
        "short",
        {"changes": "sum(max by (shard) (delta(whorl_shard_epoch[5m])))"},
    ),
    Panel(
        "Gallery sizes",
        "Each shard is counted by its primary.",
        "short",
        {
            "{{gallery}} subjects": "sum by (gallery) (whorl_gallery_subjects)",
            "{{gallery}} prints": "sum by (gallery) (whorl_gallery_prints)",
        },
    ),
    Panel(
        "Pending erasures",
        "Removals whose bytes are still in a worker's files.",
        "short",
        label_by_instance("whorl_pending_erasures"),
    ),
    Panel(
        "Memory",
        "Resident, and each worker's limit.",
        "bytes",
        {
            "{{instance}}": "process_resident_memory_bytes",
            "{{instance}} limit": "whorl_memory_limit_bytes",
        },
    ),
    Panel(
        "Disk",
        "RocksDB's tables, and the space left.",
        "bytes",
        {
            "{{instance}} tables": "whorl_rocksdb_table_bytes",
            "{{instance}} free": "whorl_disk_free_bytes",
        },
    ),
    Panel(
        "RocksDB memory",
        "Of all workers.",
        "bytes",
        {"{{use}}": "sum by (use) (whorl_rocksdb_memory_bytes)"},
    ),
    Panel(
        "RocksDB compaction backlog",
        "It should return to zero after an import.",
        "bytes",
        label_by_instance("whorl_rocksdb_pending_compaction_bytes"),
    ),
    Panel(
        "RocksDB write stalls",
        "Stores that are slowing or stopping writes.",
        "short",
        label_by_instance("whorl_rocksdb_stalled_stores"),
    ),
    Panel("Open files", "Of each node.", "short", label_by_instance("process_open_fds")),
]


def add_job_selector(expression: str) -> str:
    def add_selector(match: re.Match[str]) -> str:
        return match[1] + "{" + ", ".join(filter(None, ['job="$job"', match[2]])) + "}"

    return re.sub(r"\b((?:whorl|process)_\w+)(?:\{([^}]*)\})?", add_selector, expression)


def make_panel_json(panel_index: int, panel: Panel) -> dict[str, Any]:
    row, column = divmod(panel_index, COLUMN_COUNT)
    return {
        "id": panel_index + 1,
        "type": "timeseries",
        "title": panel.title,
        "description": panel.description,
        "datasource": DATA_SOURCE,
        "gridPos": {
            "x": column * PANEL_WIDTH,
            "y": row * PANEL_HEIGHT,
            "w": PANEL_WIDTH,
            "h": PANEL_HEIGHT,
        },
        "fieldConfig": {"defaults": {"unit": panel.unit, "min": 0}, "overrides": []},
        "targets": [
            {"refId": chr(ord("A") + i), "expr": add_job_selector(query), "legendFormat": legend}
            for i, (legend, query) in enumerate(panel.queries.items())
        ],
    }


def make_dashboard_json(name: str, panels: list[Panel]) -> dict[str, Any]:
    return {
        "uid": f"whorl-{name}",
        "title": f"Whorl: {name}",
        "tags": ["whorl"],
        "schemaVersion": 39,
        "refresh": "30s",
        "time": {"from": "now-3h", "to": "now"},
        "links": [{"type": "dashboards", "tags": ["whorl"], "keepTime": True, "includeVars": True}],
        "templating": {
            "list": [
                {"name": "source", "type": "datasource", "query": "prometheus"},
                {
                    "name": "job",
                    "type": "query",
                    "datasource": DATA_SOURCE,
                    "query": "label_values(whorl_ready, job)",
                    "refresh": 2,
                },
            ]
        },
        "panels": [make_panel_json(panel_index, panel) for panel_index, panel in enumerate(panels)],
    }


def main() -> None:
    for name, panels in {
        "service": SERVICE_PANELS,
        "search": SEARCH_PANELS,
        "cluster": CLUSTER_PANELS,
    }.items():
        path = Path(__file__).with_name(f"{name}.json")
        text = json.dumps(make_dashboard_json(name, panels), indent=2) + "\n"
        if sys.argv[1:] != ["--check"]:
            path.write_text(text)
        elif path.read_text() != text:
            raise SystemExit(f"{path} is out of date: run {sys.argv[0]}")


if __name__ == "__main__":
    main()
