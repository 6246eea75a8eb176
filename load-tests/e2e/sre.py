"""An SRE: deploys, reads the dashboards, follows an alert, adds a worker, restarts every node."""

import re
import signal
from pathlib import Path

from e2e_support import (
    call_in_background,
    expect_contains,
    expect_equal,
    list_matched_ids,
    log_step,
)
from harness import (
    DISTRIBUTION_ROOT,
    WHORL,
    Argument,
    Cluster,
    Prometheus,
    list_dashboard_queries,
    run_command,
)
from sample_files import synthesize_images

SUBJECT_COUNT = 5000
ALERTS = {"WhorlNodeDown", "WhorlCopiesMissing"}
GATEWAYS = ("gateway", "gateway2")


def write_short_duration_rules(deployment: Cluster) -> Path:
    """Writes the distributed alert rules, with the `for` duration of ALERTS reduced to 2 s."""
    rules = (DISTRIBUTION_ROOT / "ops/prometheus/alerts.yml").read_text()
    path = deployment.directory / "alerts.yml"
    path.write_text(re.sub(rf"(?s)(alert: (?:{'|'.join(ALERTS)})\n.*?for:) \w+", r"\1 2s", rules))
    return path


def get_firing_alerts(prometheus: Prometheus) -> dict[str, str]:
    """Returns the runbook entry of each firing alert."""
    runbook = (DISTRIBUTION_ROOT / "docs/runbook.md").read_text()
    entries = {text.split()[0].lower(): text for text in runbook.split("\n### ")}
    return {
        alert["labels"]["alertname"]: entries[alert["annotations"]["runbook"].partition("#")[2]]
        for alert in prometheus.call_api("alerts")["alerts"]
        if alert["state"] == "firing"
    }


def read_dashboards(
    deployment: Cluster, prometheus: Prometheus, visitor_images: list[Path]
) -> None:
    queries = list_dashboard_queries()
    log_step(f"read the dashboards: all {len(queries)} queries return data")

    def generate_load_and_query() -> None:
        deployment.run_client("enroll", "--subject=visitor", *visitor_images, identity="backend")
        deployment.run_client("verify", "--subject=visitor", *visitor_images, identity="terminal")
        deployment.run_client("identify", *visitor_images, identity="terminal")
        deployment.run_client("erase", "--subject=visitor", identity="backend")
        expect_equal([query for query in queries if not prometheus.has_data(query)], [])

    deployment.retry_until_success(generate_load_and_query)
    expect_equal(get_firing_alerts(prometheus), {})


def follow_runbook(deployment: Cluster, prometheus: Prometheus) -> None:
    log_step("a worker fails and loses its disk: two alerts fire")
    deployment.stop_process("worker0", signal.SIGKILL)
    run_command("rm", "-r", deployment.directory / "worker0")
    deployment.retry_until_success(lambda: expect_equal(set(get_firing_alerts(prometheus)), ALERTS))

    log_step("follow the runbook: start it on an empty directory, and drain its previous ID")
    entry = " ".join(get_firing_alerts(prometheus)["WhorlNodeDown"].split())
    expect_contains("start it with an empty data directory", entry)
    expect_contains("whorl cluster drain", entry)
    (lost_worker,) = (
        worker
        for worker in deployment.run_client_json("cluster", "status", status=1)["workers"]
        if not worker["reachable"]
    )
    deployment.start_process("worker0")
    deployment.wait_until_healthy()
    deployment.run_client("cluster", "drain", lost_worker["workerId"])
    deployment.retry_until_success(lambda: expect_equal(get_firing_alerts(prometheus), {}))
    expect_contains("purged", deployment.run_client("erase", "--subject=visitor", "--status"))


def scale_out(deployment: Cluster) -> None:
    log_step("add a worker: replicas move to it")
    deployment.add_worker("worker3")
    deployment.start_process("worker3", *deployment.commands["worker3"])

    def expect_balanced() -> None:
        status = deployment.run_client_json("cluster", "status", "--wait")
        replica_counts = [entry["copyCount"] for entry in status["workers"]]
        expect_equal((status["balanced"], len(replica_counts), sum(replica_counts)), (True, 4, 12))
        expect_equal(0 in replica_counts, False)

    deployment.retry_until_success(expect_balanced)


def run_rolling_restart(deployment: Cluster) -> None:
    for name in deployment.commands:
        log_step(f"restart {name}")
        expect_equal(deployment.stop_process(name), 0)
        deployment.start_process(name)
        deployment.run_client(
            "cluster", "status", "--wait", node_name=name if name in GATEWAYS else "gateway"
        )


def main() -> None:
    log_step(f"deploy {run_command(WHORL, '--version').strip()}: 3 workers, 2 gateways, Prometheus")
    with Cluster(worker_count=3) as deployment:
        deployment.start_cluster()
        deployment.add_gateway("gateway2", deployment.allocate_address())
        deployment.start_process("gateway2", *deployment.commands["gateway2"])
        prometheus = Prometheus(deployment, write_short_duration_rules(deployment))
        deployment.run_client(
            "synth", "--subjects", SUBJECT_COUNT, "--fingers=2", identity="backend"
        )
        (person,) = synthesize_images(deployment.directory / "people", 1, "--seed=7")
        enrolled_image, *visitor_images = sorted(person.iterdir())[:3]
        deployment.run_client("enroll", "--subject=regular", enrolled_image, identity="backend")
        read_dashboards(deployment, prometheus, visitor_images)

        def run_with_failover(*command: Argument) -> str:
            """Runs a client command, with failover to the second gateway."""
            try:
                return deployment.run_client(*command, identity="backend")
            except AssertionError as failure:
                if "cannot reach a server" not in str(failure):
                    raise
                return deployment.run_client(*command, identity="backend", node_name="gateway2")

        def search_subject(_: int) -> None:
            expect_contains("regular", run_with_failover("identify", enrolled_image))

        def enroll_subject(call_index: int) -> None:
            run_with_failover(
                "enroll",
                f"--subject=new{call_index}",
                f"--request-id={call_index}",
                visitor_images[0],
            )

        with (
            call_in_background("searches", search_subject, 0.3),
            call_in_background("enrollments", enroll_subject, 0.3) as backend,
        ):
            follow_runbook(deployment, prometheus)
            scale_out(deployment)
            run_rolling_restart(deployment)
        log_step("nothing that was acknowledged is missing")
        expect_equal(
            len(deployment.run_client("subjects").splitlines()),
            SUBJECT_COUNT + 1 + len(backend.latencies),
        )
        expect_equal(
            list_matched_ids(deployment.run_client_json("identify", enrolled_image)), ["regular"]
        )
    log_step("done")


if __name__ == "__main__":
    main()
