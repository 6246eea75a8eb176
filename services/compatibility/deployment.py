"""Runs a `whorl` binary and etcd on loopback, and reads a server's complete state."""

import base64
import contextlib
import json
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

STARTUP_TIMEOUT_SECONDS = 60


def allocate_address() -> str:
    """Returns a loopback HOST:PORT that is currently unused."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def wait_until(condition: Callable[[], bool], description: str) -> None:
    """Polls `condition`, and raises TimeoutError if it stays false."""
    deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"timed out after {STARTUP_TIMEOUT_SECONDS} s: {description}")
        time.sleep(0.05)


def run_command(*command: object, allowed_statuses: tuple[int, ...] = (0,), stdin: str = "") -> str:
    """Returns the standard output of `command`, or raises RuntimeError for another exit status."""
    arguments = [str(argument) for argument in command]
    result = subprocess.run(arguments, input=stdin, capture_output=True, text=True, timeout=120)
    if result.returncode not in allowed_statuses:
        raise RuntimeError(f"{arguments} exited with {result.returncode}: {result.stderr}")
    return result.stdout


@contextlib.contextmanager
def start_process(*command: object, quiet: bool = False) -> Iterator[subprocess.Popen[bytes]]:
    """Runs `command` until the context exits, then sends SIGKILL."""
    stderr = subprocess.DEVNULL if quiet else None
    with subprocess.Popen([str(argument) for argument in command], stderr=stderr) as process:
        try:
            yield process
        finally:
            process.kill()


class Etcd:
    """A client of etcd's JSON gateway. Keys and values are base64 strings."""

    def __init__(self, address: str) -> None:
        self.address = address

    def call_method(self, method: str, request: dict[str, str]) -> Any:
        url = f"http://{self.address}/v3/kv/{method}"
        with urllib.request.urlopen(url, json.dumps(request).encode(), timeout=10) as response:
            return json.load(response)

    def read_records(self) -> dict[str, str]:
        """Returns every record that is not attached to a lease."""
        all_keys = base64.b64encode(b"\0").decode()
        records = self.call_method("range", {"key": all_keys, "range_end": all_keys}).get("kvs", [])
        return {
            record["key"]: record.get("value", "") for record in records if "lease" not in record
        }

    def is_ready(self) -> bool:
        try:
            self.read_records()
        except OSError:
            return False
        return True


@contextlib.contextmanager
def start_etcd(data_directory: Path) -> Iterator[Etcd]:
    etcd = Etcd(allocate_address())
    peer_url = f"http://{allocate_address()}"
    with start_process(
        "etcd",
        f"--data-dir={data_directory}",
        f"--listen-client-urls=http://{etcd.address}",
        f"--advertise-client-urls=http://{etcd.address}",
        f"--listen-peer-urls={peer_url}",
        f"--initial-advertise-peer-urls={peer_url}",
        f"--initial-cluster=default={peer_url}",
        quiet=True,
    ):
        wait_until(etcd.is_ready, "etcd did not start")
        yield etcd


class Server:
    """A client of one running `whorl serve`."""

    def __init__(self, binary: Path, address: str) -> None:
        self.binary = binary
        self.address = address

    def run_command(self, *arguments: object, allowed_statuses: tuple[int, ...] = (0,)) -> str:
        return run_command(
            self.binary, *arguments, "--server", self.address, allowed_statuses=allowed_statuses
        )

    def call_method(self, method: str, **request: object) -> Any:
        """Calls `method`, such as "SearchService/Identify", and returns its response as JSON."""
        options = ["-plaintext", "-d", "@", self.address, f"whorl.v1.{method}"]
        return json.loads(run_command("grpcurl", *options, stdin=json.dumps(request)))

    def is_healthy(self) -> bool:
        status = self.run_command("cluster", "status", "--json", allowed_statuses=(0, 1, 2))
        return bool(status and json.loads(status)["healthy"])

    def read_subjects(self, gallery: str, template_format: str) -> list[Any]:
        """Returns every subject of `gallery`, with its templates in `template_format`."""
        return [
            self.call_method(
                "EnrollmentService/GetSubject",
                gallery=gallery,
                subject_id=subject_id,
                template_format=f"TEMPLATE_FORMAT_{template_format}",
            )["subject"]
            for subject_id in self.run_command("subjects", "--gallery", gallery).splitlines()
        ]

    def read_state(self) -> dict[str, Any]:
        """Returns every gallery with its policy and subjects, by gallery name."""
        return {
            gallery["name"]: gallery | {"subjects": self.read_subjects(gallery["name"], "WHORL")}
            for gallery in self.call_method("GalleryService/ListGalleries")["galleries"]
        }


@contextlib.contextmanager
def start_server(binary: Path, *options: object) -> Iterator[Server]:
    """Runs `whorl serve` with `options`, and yields once every shard is available."""
    server = Server(binary, allocate_address())
    with start_process(binary, "serve", "--listen", server.address, *options) as process:
        wait_until(lambda: process.poll() is not None or server.is_healthy(), "no healthy server")
        if process.returncode is not None:
            raise RuntimeError(f"whorl serve exited with {process.returncode}")
        yield server
