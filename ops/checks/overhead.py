"""Measures what TLS, the policy, the audit log and encryption together cost a search.

Two servers hold the same synthetic subjects, one with those features and one without. Each probe is
sent to both in immediate succession, on open connections, so that both see the same machine noise.
"""

import argparse
import itertools
import random
import statistics
import sys
import time
from collections.abc import Callable

import grpc
from harness import Cluster

PROBE_COUNT = 200
BOOTSTRAP_RESAMPLE_COUNT = 1000

Search = Callable[[bytes], tuple[float, float]]


def make_search_function(cluster: Cluster) -> Search:
    """Returns a function that runs one search, and returns its latency and the nodes' CPU time."""
    from whorl.v1 import search_pb2, search_pb2_grpc

    pems = (
        (cluster.certs / "admin" / file_name).read_bytes()
        for file_name in ("ca.crt", "tls.key", "tls.crt")
    )
    if cluster.secure:
        channel = grpc.secure_channel(cluster.server, grpc.ssl_channel_credentials(*pems))
    else:
        channel = grpc.insecure_channel(cluster.server)
    stub = search_pb2_grpc.SearchServiceStub(channel)

    def time_search(probe: bytes) -> tuple[float, float]:
        request = search_pb2.IdentifyRequest(samples=[{"data": probe}])
        start_cpu_seconds, start = cluster.get_cpu_seconds(), time.perf_counter()
        stub.Identify(request)
        return time.perf_counter() - start, cluster.get_cpu_seconds() - start_cpu_seconds

    return time_search


def print_overhead(name: str, plaintext: list[float], secure: list[float]) -> None:
    overhead_percentages = [100 * (b / a - 1) for a, b in zip(plaintext, secure, strict=True)]
    resamples = (
        random.choices(overhead_percentages, k=len(overhead_percentages))
        for _ in range(BOOTSTRAP_RESAMPLE_COUNT)
    )
    low, *_, high = statistics.quantiles(map(statistics.median, resamples), n=40)
    print(
        f"{name}: median {1000 * statistics.median(plaintext):.2f} ms plain; secure"
        f" {statistics.median(overhead_percentages):+.1f}%"
        f" (95%: {low:+.1f} to {high:+.1f}; {len(overhead_percentages)} pairs)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prints", type=int, default=20_000)
    parser.add_argument("--workers", type=int, default=0, help="0 for one process")
    parser.add_argument("--seconds", type=float, default=60, help="duration of the measurement")
    args = parser.parse_args()
    with Cluster(args.workers, secure=False) as plaintext, Cluster(args.workers) as secure:
        sys.path.append(str(plaintext.generate_stubs()))
        for cluster in (plaintext, secure):
            cluster.start_cluster()
            cluster.run_client("synth", "--subjects", args.prints)
            cluster.run_client("galleries", "create", "probes")
            cluster.run_client("synth", "--subjects", PROBE_COUNT, "--seed=2", "--gallery=probes")
            cluster.restart_nodes()  # Moves the templates from memory into encrypted files.
        plaintext.run_client("export", plaintext.directory / "probes", "--gallery=probes")
        probes = [path.read_bytes() for path in (plaintext.directory / "probes").rglob("*.iso")]
        searches = {cluster: make_search_function(cluster) for cluster in (plaintext, secure)}
        times: dict[Cluster, list[tuple[float, float]]] = {plaintext: [], secure: []}
        deadline = time.monotonic() + args.seconds
        for probe in itertools.takewhile(
            lambda _: time.monotonic() < deadline, itertools.cycle(probes)
        ):
            for cluster in random.sample([plaintext, secure], 2):
                times[cluster].append(searches[cluster](probe))
    for index, name in enumerate(("latency", "server CPU")):
        print_overhead(
            name, *([pair[index] for pair in times[cluster]] for cluster in (plaintext, secure))
        )


if __name__ == "__main__":
    main()
