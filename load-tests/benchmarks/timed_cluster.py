"""Times calls and commands, and prints a row of a Markdown table for each."""

import importlib
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from itertools import takewhile
from typing import Any

import grpc
from harness import Argument, Cluster

SERVICES = {
    "enrollment": ("EnrollmentService", "GalleryService"),
    "search": ("SearchService",),
    "cluster": ("ClusterService",),
}
# A call is repeated until it reaches either limit.
MAX_REPETITIONS, MAX_SECONDS = 20, 0.25

Fields = dict[str, Any]


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def format_milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.{1 if seconds < 0.1 else 0}f}"


class TimedCluster(Cluster):
    """A server without TLS, and an open connection to it."""

    def __init__(self, title: str, worker_count: int = 0) -> None:
        super().__init__(worker_count, secure=False, options=("--purge-interval=1",))
        print(f"\n### {title}\n")
        print("| Call or command | Input | Wall, ms | Server's CPU, ms | Command's CPU, ms |")
        print("|---|---|--:|--:|--:|")
        sys.path.append(str(self.generate_stubs()))
        self.methods: dict[str, tuple[Any, Any]] = {}

    def connect_stubs(self) -> None:
        channel = self.enter_context(grpc.insecure_channel(self.server))
        for file, services in SERVICES.items():
            messages = importlib.import_module(f"whorl.v1.{file}_pb2")
            stubs = importlib.import_module(f"whorl.v1.{file}_pb2_grpc")
            for service in services:
                for name, method in vars(getattr(stubs, f"{service}Stub")(channel)).items():
                    self.methods[name] = (method, getattr(messages, f"{name}Request"))

    def start_cluster(self) -> None:
        super().start_cluster()
        self.connect_stubs()

    def call_method(self, method: str, **fields: Any) -> Any:
        stub_method, request = self.methods[method]
        return stub_method(request(**fields), timeout=600)

    def time_actions(
        self, name: str, input_label: str, actions: Iterable[Callable[[], object]]
    ) -> None:
        """Prints the median of the actions' wall times, and the mean of their CPU times."""
        wall_times: list[float] = []
        server_cpu, command_cpu = self.get_cpu_seconds(), get_child_cpu_seconds()
        for action in actions:
            start = time.perf_counter()
            action()
            wall_times.append(time.perf_counter() - start)
            if sum(wall_times) > MAX_SECONDS:
                break
        server_cpu, command_cpu = (
            self.get_cpu_seconds() - server_cpu,
            get_child_cpu_seconds() - command_cpu,
        )
        cells = [name, input_label, format_milliseconds(statistics.median(wall_times))]
        cells += [format_milliseconds(server_cpu / len(wall_times))]
        cells += [
            format_milliseconds(command_cpu / len(wall_times)) if name.startswith("`") else ""
        ]
        print(f"| {' | '.join(cells)} |", flush=True)

    def time_repeated_request(self, method: str, input_label: str, **fields: Any) -> None:
        self.time_requests(method, input_label, [fields] * MAX_REPETITIONS)

    def time_requests(self, method: str, input_label: str, requests: Iterable[Fields]) -> None:
        """Times the requests in order, until MAX_SECONDS have elapsed."""
        stub_method, request = self.methods[method]
        messages = [request(**fields) for fields in requests]
        self.time_actions(
            method,
            input_label,
            (partial(stub_method, message, timeout=600) for message in messages),
        )

    def time_command(self, input_label: str, *words: Argument) -> None:
        """Times one run. The row shows the words before the first path or option with a value."""
        displayed_words = takewhile(lambda word: isinstance(word, str) and "=" not in word, words)
        self.time_actions(
            f"`{' '.join(map(str, displayed_words))}`",
            input_label,
            [partial(self.run_client, *words)],
        )

    def time_idle(self) -> None:
        self.time_actions("None", "idle", [partial(time.sleep, 2)])
