"""Real processes on loopback, for the operational checks, end-to-end tests and timings."""

import json
import math
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
WHORL = Path(os.environ.get("WHORL_PROGRAM") or ROOT / "bazel-bin/services/cli/whorl")
# The directory with the docs and ops/ of that binary: its unpacked tarball, or this checkout.
DISTRIBUTION_ROOT = next(
    (directory for directory in WHORL.parents[:2] if (directory / "VERSION").exists()), ROOT
)
TIMEOUT_SECONDS = 180

Argument = str | int | Path


def run_command(*command: Argument, status: int = 0, stdin: str = "") -> str:
    """Returns standard output, or standard error if that is empty. Asserts the exit `status`."""
    result = subprocess.run(
        list(map(str, command)), input=stdin, capture_output=True, text=True, timeout=1800
    )
    if result.returncode != status:
        raise AssertionError(
            f"{command} exited with {result.returncode}:\n{result.stdout}{result.stderr}"
        )
    return result.stdout or result.stderr


def fetch_url(url: str) -> str:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        url, timeout=30
    ) as response:
        return response.read().decode()


class TestDeployment(ExitStack):
    """A temporary directory with certificates and a key. Its processes are killed on exit."""

    def __init__(self) -> None:
        super().__init__()
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.certs, self.key = self.directory / "certs", self.directory / "key"
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.process_commands: dict[str, tuple[Argument, ...]] = {}
        run_command(WHORL, "certs", self.certs)
        run_command(WHORL, "key", "add", self.key)

    def grant_gallery_access(self, gallery: str) -> None:
        """Changes the reviewer's and terminal's grants from the default gallery to `gallery`."""
        policy = self.certs / "policy.txtpb"
        policy.write_text(policy.read_text().replace('"default"', f'"{gallery}"'))

    def allocate_address(self) -> str:
        """Returns a loopback address whose port stays reserved against ephemeral allocation."""
        reserved_socket = self.enter_context(socket.socket())
        reserved_socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved_socket.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{reserved_socket.getsockname()[1]}"

    def start_process(self, name: str, *command: Argument) -> None:
        """Starts `command` as the process `name`. Without `command`, repeats its last one."""
        command = self.process_commands[name] = command or self.process_commands[name]
        with (
            open(self.directory / f"{name}.out", "a") as stdout,
            open(self.get_log_path(name), "a") as log,
        ):
            process = subprocess.Popen(list(map(str, command)), stdout=stdout, stderr=log)
        self.processes[name] = process
        self.callback(process.wait)
        self.callback(process.kill)

    def stop_process(self, name: str, stop_signal: signal.Signals = signal.SIGTERM) -> int:
        self.processes[name].send_signal(stop_signal)
        return self.processes.pop(name).wait(TIMEOUT_SECONDS)

    def retry_until_success[Result](self, operation: Callable[[], Result]) -> Result:
        """Retries `operation` until it succeeds, a process exits or TIMEOUT_SECONDS elapse."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            try:
                return operation()
            except (AssertionError, OSError):
                for name, process in list(self.processes.items()):
                    assert process.poll() is None, self.get_log_path(name).read_text()[-2000:]
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.3)

    def generate_stubs(self) -> Path:
        """Generates the API's Python modules, and returns their directory."""
        stubs = self.directory / "stubs"
        stubs.mkdir()
        outputs = [f"--python_out={stubs}", f"--grpc_python_out={stubs}"]
        protos = (ROOT / "proto/whorl/v1").glob("*.proto")
        run_command(
            sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT / 'proto'}", *outputs, *protos
        )
        return stubs

    def get_log_path(self, name: str) -> Path:
        return self.directory / f"{name}.log"

    def start_etcd(self, name: str = "etcd", secure: bool = True) -> str:
        address, certificate_directory = self.allocate_address(), self.certs / "etcd"
        url = f"{'https' if secure else 'http'}://{address}"
        options = [
            f"--data-dir={self.directory / name}",
            f"--listen-client-urls={url}",
            f"--advertise-client-urls={url}",
            f"--listen-peer-urls=http://{self.allocate_address()}",
        ]
        if secure:
            options += [
                f"--cert-file={certificate_directory}/tls.crt",
                f"--key-file={certificate_directory}/tls.key",
            ]
            options += [f"--trusted-ca-file={certificate_directory}/ca.crt", "--client-cert-auth"]
        self.start_process(name, "etcd", *options)
        return address


class Cluster(TestDeployment):
    """Workers and a gateway, or one standalone process if `worker_count` is 0.

    `secure` enables TLS, the policy, encryption and the audit log.
    """

    def __init__(
        self, worker_count: int, secure: bool = True, options: tuple[str, ...] = ()
    ) -> None:
        super().__init__()
        self.secure, self.worker_count, self.server = secure, worker_count, self.allocate_address()
        self.binary = WHORL  # The binary of the nodes.
        self.commands: dict[str, list[Argument]] = {}
        self.addresses: dict[str, str] = {}
        self.metrics_addresses: dict[str, str] = {}
        self.options: list[Argument] = [*options]
        if secure:
            self.options += ["--tls", self.certs / "node", "--policy", self.certs / "policy.txtpb"]

    def start_cluster(self) -> None:
        if self.worker_count:
            self.etcd: list[Argument] = ["--etcd", self.start_etcd(secure=self.secure)]
            if self.secure:
                self.etcd += ["--etcd-tls", self.certs / "etcd-client"]
            layout_options = ["--shards=4", f"--replicas={min(self.worker_count, 3)}"]
            self.retry_until_success(
                lambda: run_command(WHORL, "cluster", "init", *self.etcd, *layout_options)
            )
            for name in (f"worker{worker_index}" for worker_index in range(self.worker_count)):
                self.add_worker(name)
            self.add_gateway("gateway", self.server)
        else:
            self.add_node("gateway", self.server, *self.get_storage_options("data"))
        self.restart_nodes()

    def get_storage_options(self, name: str) -> list[Argument]:
        key_options: list[Argument] = ["--key-file", self.key] if self.secure else []
        return ["--data", self.directory / name, *key_options]

    def add_worker(self, name: str) -> None:
        self.add_node(
            name,
            self.allocate_address(),
            "--role=worker",
            *self.etcd,
            *self.get_storage_options(name),
        )

    def add_gateway(self, name: str, address: str) -> None:
        self.add_node(name, address, "--role=enrollment,coordinator", *self.etcd)

    def add_node(self, name: str, address: str, *options: Argument) -> None:
        self.addresses[name], self.metrics_addresses[name] = address, self.allocate_address()
        self.commands[name] = [self.binary, "serve", "--listen", address, *options, *self.options]
        self.commands[name] += ["--metrics-listen", self.metrics_addresses[name]]
        if self.secure:
            self.commands[name] += ["--audit-log", self.directory / f"{name}.audit"]

    def restart_nodes(self) -> None:
        for name in self.commands.keys() & self.processes.keys():
            assert self.stop_process(name) == 0, self.get_log_path(name).read_text()
        for name, command in self.commands.items():
            self.start_process(name, *command)
        self.wait_until_healthy()

    def wait_until_healthy(self) -> None:
        self.retry_until_success(
            lambda: self.run_client("cluster", "status", "--wait", "--timeout=10")
        )

    def get_cpu_seconds(self) -> float:
        """Returns the total CPU time of the running nodes."""
        # This is Linux's encoding of a process's CPU clock ID. Python lacks clock_getcpuclockid(3).
        nodes = self.commands.keys() & self.processes.keys()
        return sum(time.clock_gettime(~self.processes[name].pid << 3 | 2) for name in nodes)

    def run_client(
        self,
        *command: Argument,
        identity: str = "admin",
        status: int = 0,
        node_name: str = "gateway",
    ) -> str:
        tls_options: list[Argument] = ["--tls", self.certs / identity] if self.secure else []
        return run_command(
            WHORL, *command, "--server", self.addresses[node_name], *tls_options, status=status
        )

    def run_client_json(self, *command: Argument, identity: str = "admin", status: int = 0) -> Any:
        """Runs a client command with --json, and returns its parsed output."""
        return json.loads(self.run_client(*command, "--json", identity=identity, status=status))


class Prometheus:
    """Scrapes a cluster's nodes every second."""

    def __init__(self, cluster: Cluster, rules: Path) -> None:
        self.address, config_path = cluster.allocate_address(), cluster.directory / "prometheus.yml"
        job = {
            "job_name": "whorl",
            "static_configs": [{"targets": [*cluster.metrics_addresses.values()]}],
        }
        intervals = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config_path.write_text(
            json.dumps({"global": intervals, "rule_files": [str(rules)], "scrape_configs": [job]})
        )
        cluster.start_process(
            "prometheus",
            "prometheus",
            f"--config.file={config_path}",
            f"--storage.tsdb.path={cluster.directory / 'tsdb'}",
            f"--web.listen-address={self.address}",
        )

    def call_api(self, path: str, **parameters: str) -> Any:
        url = f"http://{self.address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        return json.loads(fetch_url(url))["data"]

    def has_data(self, query: str) -> bool:
        query = query.replace("$job", "whorl").replace("$__rate_interval", "5m")
        series = self.call_api("query", query=query)["result"]
        return any(math.isfinite(float(sample["value"][1])) for sample in series)


def list_dashboard_queries() -> list[str]:
    return [
        target["expr"]
        for path in (DISTRIBUTION_ROOT / "ops/grafana").glob("*.json")
        for panel in json.loads(path.read_text())["panels"]
        for target in panel["targets"]
    ]
