"""Tests a cluster with TLS, policy, encryption and audit, through Prometheus and real clients."""

import json
import re
import sys
import time
import unittest
from contextlib import suppress
from typing import Any

from harness import ROOT, WHORL, Cluster, Prometheus, fetch_url, list_dashboard_queries, run_command

ALERTS = ROOT / "ops/prometheus/alerts.yml"


class RulesTest(unittest.TestCase):
    def test_each_alert_fires_in_a_test_and_has_a_runbook_entry(self) -> None:
        tests = ALERTS.with_name("alerts_test.yml")
        run_command("promtool", "test", "rules", tests)
        run_command("promtool", "check", "config", ALERTS.with_name("prometheus.yml"))
        alerts = set(re.findall(r"alert: (\w+)", ALERTS.read_text()))
        tested_alerts = re.findall(
            r"alertname=.(\w+).*firing.*\n.*\n\s*exp_samples: \[\{", tests.read_text()
        )
        runbook_entries = re.findall(
            r"^### (Whorl\w+)", (ROOT / "docs/runbook.md").read_text(), re.M
        )
        self.assertEqual(set(tested_alerts), alerts)
        self.assertEqual(set(runbook_entries), alerts)

    def test_dashboards_are_up_to_date(self) -> None:
        run_command(sys.executable, ROOT / "ops/grafana/make_dashboards.py", "--check")


class ClusterTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        options = ("--log-calls", "--purge-interval=0.5")
        cls.cluster = cluster = cls.enterClassContext(Cluster(worker_count=3, options=options))
        cluster.start_cluster()
        cls.images_by_impression = []
        for impression in (1, 2):
            output_directory = cluster.directory / f"impression{impression}"
            run_command(
                WHORL,
                "synth",
                "--subjects=3",
                "--fingers=2",
                "--impression",
                impression,
                "--out",
                output_directory,
            )
            cls.images_by_impression.append(
                [sorted(person.iterdir()) for person in sorted(output_directory.iterdir())]
            )
        cluster.run_client(
            "enroll", "--subject=ann", *cls.images_by_impression[0][0], identity="backend"
        )
        cluster.run_client("synth", "--subjects=200", "--fingers=2", "--seed=7", identity="backend")

    def test_every_dashboard_query_returns_data(self) -> None:
        cluster, prometheus = self.cluster, Prometheus(self.cluster, ALERTS)
        self.addCleanup(cluster.stop_process, "prometheus")
        call_api, has_data, queries = (
            prometheus.call_api,
            prometheus.has_data,
            list_dashboard_queries(),
        )
        alert_metrics = set(re.findall(r"(?<![:\w])(?:whorl|process)_\w+", ALERTS.read_text()))

        def generate_load_and_query() -> None:
            cluster.run_client(
                "enroll", "--subject=bob", *self.images_by_impression[0][1], identity="backend"
            )
            cluster.run_client(
                "verify", "--subject=bob", *self.images_by_impression[1][1], identity="terminal"
            )
            cluster.run_client("identify", *self.images_by_impression[1][1], identity="terminal")
            cluster.run_client("erase", "--subject=bob", "--wait", identity="backend")
            self.assertEqual(
                [query for query in [*queries, *alert_metrics] if not has_data(query)], []
            )

        cluster.retry_until_success(generate_load_and_query)
        print(f"{len(queries)} dashboard queries returned data", file=sys.stderr)
        for query in (
            'sum(whorl_gallery_prints{gallery="default"}) == 402',
            "min(whorl_shard_copies_in_sync) == 3",
            'sum(whorl_worker_copies{state="primary"}) == 4',
            "min(whorl_purged_erasures_total) > 0 and max(whorl_pending_erasures) == 0",
        ):
            cluster.retry_until_success(lambda query=query: self.assertTrue(has_data(query), query))
        self.assertEqual(
            {rule["health"] for rule in call_api("rules")["groups"][0]["rules"]}, {"ok"}
        )
        for node in cluster.metrics_addresses.values():
            exposition = fetch_url(f"http://{node}/metrics")
            run_command(
                "promtool", "check", "metrics", stdin=re.sub(r".*exposer_.*\n", "", exposition)
            )
            self.assertNotRegex(exposition, r"\b(ann|bob|synth)\b")

    def test_python_example_enrolls_identifies_and_erases(self) -> None:
        cluster, stubs = self.cluster, self.cluster.generate_stubs()

        def run_example(*arguments: Any, identity: str = "backend", status: int = 0) -> str:
            example = (
                "env",
                f"PYTHONPATH={stubs}",
                sys.executable,
                ROOT / "ops/examples/python/backend.py",
            )
            target = ("--server", cluster.server, "--tls", cluster.certs / identity)
            return run_command(*example, *target, *arguments, status=status)

        references, probes = self.images_by_impression[0][2], self.images_by_impression[1][2]
        self.assertIn("enrolled cai", run_example("enroll", "--subject=cai", *references))
        self.assertIn("already enrolled as cai", run_example("enroll", "--subject=twin", *probes))
        self.assertIn("cai (score", run_example("identify", *probes))
        denial = run_example("erase", "--subject=cai", identity="terminal", status=1)
        self.assertIn("PERMISSION_DENIED", denial)
        self.assertIn("erased cai", run_example("erase", "--subject=cai"))
        self.assertIn("no match", run_example("identify", *probes))

    def test_search_has_the_same_request_id_on_every_node(self) -> None:
        cluster = self.cluster
        response = json.loads(
            cluster.run_client(
                "identify", "--json", *self.images_by_impression[1][0], identity="terminal"
            )
        )
        methods = set()
        for name in cluster.commands:
            text = cluster.get_log_path(name).read_text()
            self.assertNotRegex(text, r"\b(ann|synth)\b")
            lines = map(json.loads, text.splitlines())
            methods |= {
                record["method"]
                for record in lines
                if record.get("request_id") == response["searchId"]
            }
        self.assertEqual(methods, {"Identify", "Read"})
        audit = map(json.loads, (cluster.directory / "gateway.audit").read_text().splitlines())
        (record,) = (record for record in audit if record["request_id"] == response["searchId"])
        self.assertEqual((record["identity"], record["outcome"]), ("terminal", "MATCH"))

    def test_a_client_cannot_reach_etcd(self) -> None:
        cluster, mixed_tls_directory = self.cluster, self.cluster.directory / "mixed"
        run_command("cp", "-rp", cluster.certs / "admin", mixed_tls_directory)
        run_command("cp", cluster.certs / "etcd/ca.crt", mixed_tls_directory)
        init = (WHORL, "cluster", "init", "--shards=4", *cluster.etcd[:2], "--etcd-tls")
        run_command(*init, cluster.certs / "etcd-client")
        run_command(*init, mixed_tls_directory, status=2)

    def test_data_is_encrypted_and_survives_key_rotation(self) -> None:
        cluster, backups = self.cluster, self.cluster.directory / "backups"
        self.assertIn("--key-file", cluster.run_client("backup", backups, status=2))
        cluster.run_client("backup", backups, "--key-file", cluster.key)
        directories = [
            backups,
            *(path for path in cluster.directory.glob("worker?") if path.is_dir()),
        ]
        for path in (
            path for directory in directories for path in (directory, *directory.rglob("*"))
        ):
            with suppress(FileNotFoundError):  # Purging replaces files.
                self.assertEqual(path.stat().st_mode & 0o077, 0, path)
                self.assertFalse(path.is_file() and b"synth-7-" in path.read_bytes(), path)
        run_command(WHORL, "key", "add", cluster.key)
        run_command(WHORL, "key", "apply", "--key-file", cluster.key, *directories)
        cluster.key.write_text(cluster.key.read_text().splitlines()[0])
        cluster.restart_nodes()
        self.assertIn(
            "ann",
            cluster.run_client("identify", *self.images_by_impression[1][0], identity="terminal"),
        )
        run_command(WHORL, "restore", backups, "--check", "--key-file", cluster.key)

    def test_running_nodes_switch_to_another_ca(self) -> None:
        cluster, new_certs = self.cluster, self.cluster.directory / "new-certs"
        run_command(WHORL, "certs", new_certs)
        new_ca = (new_certs / "node/ca.crt").read_text()
        both_cas = new_ca + (cluster.certs / "node/ca.crt").read_text()
        names = ("node", "admin", "backend", "terminal")
        for trusted_cas, files in (
            (both_cas, ()),
            (both_cas, ("tls.crt", "tls.key")),
            (new_ca, ()),
        ):
            for name in names:
                (cluster.certs / name / "ca.crt").write_text(trusted_cas)
                for file in files:
                    (new_certs / name / file).replace(cluster.certs / name / file)
            time.sleep(2)  # Nodes reload their TLS directories every second.
        # These need calls between nodes, whose existing connections use the old certificates.
        cluster.retry_until_success(lambda: cluster.run_client("cluster", "status"))
        cluster.run_client("galleries", "create", "later")
        cluster.run_client("synth", "--subjects=20", "--gallery=later", identity="backend")
