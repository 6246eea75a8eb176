"""A border terminal: searches a watchlist with slaps, over TLS, while workers fail."""

import json
import signal

from e2e_support import (
    call_in_background,
    expect_contains,
    expect_equal,
    list_matched_ids,
    log_step,
)
from harness import Cluster
from sample_files import compose_right_slap, find_real_sample, synthesize_images

DISTRACTOR_COUNT = 500
GALLERY_OPTION = "--gallery=watchlist"


def main() -> None:
    log_step("start three workers and a gateway, with TLS, a policy and encryption")
    with Cluster(worker_count=3) as deployment:
        deployment.grant_gallery_access("watchlist")
        deployment.start_cluster()
        log_step(f"enroll one person's ten images among {DISTRACTOR_COUNT} ten-print templates")
        deployment.run_client("galleries", "create", "watchlist")
        deployment.run_client(
            "synth",
            "--subjects",
            DISTRACTOR_COUNT,
            "--fingers=10",
            GALLERY_OPTION,
            identity="backend",
        )
        (listed_person,) = synthesize_images(deployment.directory / "booked", 1, "--seed=7")
        deployment.run_client(
            "enroll",
            "--subject=listed",
            *listed_person.iterdir(),
            GALLERY_OPTION,
            identity="backend",
        )
        probe_directories = synthesize_images(
            deployment.directory / "gate", 2, "--seed=7", "--impression=2"
        )
        probes = [
            (compose_right_slap(probe_directories[0]), ["listed"]),
            (compose_right_slap(probe_directories[1]), []),
        ]
        subject_count = DISTRACTOR_COUNT + 1
        if (thumbs := find_real_sample("slaps/sample_01.wsq")) is None:
            log_step("skipped without WHORL_DATA: real slaps")
        else:
            deployment.run_client(
                "enroll", "--subject=thumbs", thumbs, GALLERY_OPTION, identity="backend"
            )
            subject_count += 1
            probes += [(thumbs.with_name("sample_04.wsq"), ["thumbs"])]
            probes += [(thumbs.with_name("a089.wsq"), [])]
        search_count = 0

        def check_search(call_index: int) -> None:
            nonlocal search_count
            slap, expected_ids = probes[call_index % len(probes)]
            response = deployment.run_client_json(
                "identify",
                slap,
                GALLERY_OPTION,
                identity="terminal",
                status=0 if expected_ids else 1,
            )
            expect_equal(
                (list_matched_ids(response), int(response["subjectsSearched"])),
                (expected_ids, subject_count),
            )
            search_count += 1

        def run_failing_search() -> str:
            return deployment.run_client(
                "identify", probes[1][0], GALLERY_OPTION, identity="terminal", status=2
            )

        log_step("the terminal may search, and nothing else")
        expect_contains(
            "denied",
            deployment.run_client("subjects", GALLERY_OPTION, identity="terminal", status=2),
        )

        log_step("search while a worker is killed, a second one freezes, and both recover")
        with call_in_background("searches", check_search) as terminal:
            deployment.stop_process("worker0", signal.SIGKILL)
            terminal.wait_for_calls(8)
            expect_contains("DOWN", deployment.run_client("cluster", "status", status=1))
            deployment.processes["worker1"].send_signal(signal.SIGSTOP)
            terminal.wait_for_calls(4)
            deployment.processes["worker1"].send_signal(signal.SIGCONT)
            deployment.start_process("worker0")
            deployment.wait_until_healthy()

        log_step("without etcd searches continue, and the cluster reports that it is unhealthy")
        deployment.stop_process("etcd", signal.SIGKILL)
        check_search(0)
        expect_contains("etcd", deployment.run_client("cluster", "status", status=1))
        log_step('without a worker too, they fail and never say "no match", until it is back')
        deployment.stop_process("worker2", signal.SIGKILL)
        expect_contains("UNAVAILABLE", run_failing_search())
        deployment.start_process("worker2")
        deployment.retry_until_success(lambda: check_search(0))

        log_step("the audit log has every search that was answered")
        lines = map(json.loads, (deployment.directory / "gateway.audit").read_text().splitlines())
        outcomes = [entry["outcome"] for entry in lines if entry["identity"] == "terminal"]
        expect_equal(outcomes.count("MATCH") + outcomes.count("NO_MATCH"), search_count)
    log_step("done")


if __name__ == "__main__":
    main()
