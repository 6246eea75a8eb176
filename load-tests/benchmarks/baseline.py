"""Compares the server CPU time of this build with that of another binary, such as a release.

Both servers open copies of one data directory. Each request goes to both in immediate succession,
so that both see the same machine noise. Probes are real prints from $WHORL_DATA/prints.
"""

import argparse
import os
import random
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import grpc
from harness import WHORL, Cluster

RPC_TIMEOUT_SECONDS = 600


class Server(Cluster):
    """A standalone server of `binary` on a copy of `data_directory`."""

    def __init__(self, binary: Path, data_directory: Path) -> None:
        super().__init__(worker_count=0, secure=False)
        self.binary = binary
        shutil.copytree(data_directory, self.directory / "data")


def compare_cpu_time(
    name: str,
    servers: Sequence[Server],
    call: Callable[[grpc.Channel, Any], Any],
    requests: list[Any],
) -> list[Any]:
    """Prints each server's mean CPU time per request, and returns the first server's responses."""
    cpu_seconds = dict.fromkeys(servers, 0.0)
    channels = {
        server: server.enter_context(grpc.insecure_channel(server.server)) for server in servers
    }
    responses = []
    for request in requests:
        for server in random.sample(servers, len(servers)):
            start_seconds = server.get_cpu_seconds()
            response = call(channels[server], request)
            cpu_seconds[server] += server.get_cpu_seconds() - start_seconds
            if server is servers[0]:
                responses.append(response)
    baseline, current = (1000 * seconds / len(requests) for seconds in cpu_seconds.values())
    print(f"| {name} | {baseline:.2f} | {current:.2f} | {current / baseline:.2f} |", flush=True)
    return responses


def run_comparisons(servers: Sequence[Server], probe_count: int) -> None:
    from whorl.v1 import enrollment_pb2, enrollment_pb2_grpc, search_pb2, search_pb2_grpc

    def extract_templates(channel: grpc.Channel, paths: list[Path]) -> list[bytes]:
        request = enrollment_pb2.ExtractRequest(
            samples=[{"data": path.read_bytes()} for path in paths]
        )
        response = enrollment_pb2_grpc.EnrollmentServiceStub(channel).Extract(
            request, RPC_TIMEOUT_SECONDS
        )
        return [finger.template_data for finger in response.prints]

    def identify_subject(channel: grpc.Channel, samples: list[dict[str, object]]) -> None:
        request = search_pb2.IdentifyRequest(samples=samples)
        search_pb2_grpc.SearchServiceStub(channel).Identify(request, RPC_TIMEOUT_SECONDS)

    images = sorted(Path(os.environ["WHORL_DATA"], "prints").glob("crossmatch/*"))
    probes = [[image] for image in random.Random(1).sample(images, probe_count)]
    print("| Call | Baseline, ms | This build, ms | Ratio |\n|---|--:|--:|--:|")
    templates = [
        finger
        for (finger,) in compare_cpu_time(
            "Extract a flat finger", servers, extract_templates, probes
        )
    ]
    single_fingers = [[{"whorl_template": template}] for template in templates]
    compare_cpu_time("Identify one template", servers, identify_subject, single_fingers)
    ten_prints = [
        [
            {"whorl_template": template, "position": position}
            for position, template in enumerate(templates[start : start + 10], 1)
        ]
        for start in range(0, len(templates) - 9, 10)
    ]
    compare_cpu_time("Identify ten labeled templates", servers, identify_subject, ten_prints)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", type=Path, help="the other binary")
    parser.add_argument("data", type=Path, help="a data directory that `scale` filled")
    parser.add_argument("--probes", type=int, default=200)
    args = parser.parse_args()
    with (
        Server(args.baseline.resolve(), args.data) as baseline,
        Server(WHORL, args.data) as current,
    ):
        sys.path.append(str(current.generate_stubs()))
        for server in (baseline, current):
            server.start_cluster()
        run_comparisons([baseline, current], args.probes)


if __name__ == "__main__":
    main()
