"""Assertions and background load for the end-to-end tests."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from harness import TIMEOUT_SECONDS

START_TIME = time.monotonic()


def log_step(description: str) -> None:
    print(f"{time.monotonic() - START_TIME:5.1f} s  {description}", flush=True)


def expect_equal[Value](actual: Value, expected: Value) -> None:
    if actual != expected:
        raise AssertionError(f"expected {expected!r}, actual {actual!r}")


def expect_contains(substring: str, text: str) -> None:
    if substring not in text:
        raise AssertionError(f"{substring!r} is not in {text!r}")


def list_matched_ids(response: Any) -> list[str]:
    return [candidate["subjectId"] for candidate in response["candidates"] if candidate["matched"]]


class BackgroundCaller:
    """Repeats a call on a dedicated thread until it is stopped or a call fails."""

    def __init__(self, name: str, call: Callable[[int], object], interval_seconds: float) -> None:
        self.name, self.call, self.interval_seconds = name, call, interval_seconds
        self.latencies: list[float] = []
        self.failure: Exception | None = None
        self.stop_event = threading.Event()

    def run_loop(self) -> None:
        while not self.stop_event.wait(self.interval_seconds) and not self.failure:
            start = time.monotonic()
            try:
                self.call(len(self.latencies))
                self.latencies.append(time.monotonic() - start)
            except Exception as failure:
                self.failure = failure

    def wait_for_calls(self, call_count: int) -> None:
        target_count, deadline = (
            len(self.latencies) + call_count,
            time.monotonic() + TIMEOUT_SECONDS,
        )
        while len(self.latencies) < target_count:
            if self.failure or time.monotonic() > deadline:
                raise self.failure or TimeoutError(
                    f"{self.name}: no progress in {TIMEOUT_SECONDS} s"
                )
            time.sleep(0.05)


@contextmanager
def call_in_background(
    name: str, call: Callable[[int], object], interval_seconds: float = 0.1
) -> Iterator[BackgroundCaller]:
    """Repeats `call` with consecutive indexes while the context is active. Raises if one fails."""
    caller = BackgroundCaller(name, call, interval_seconds)
    thread = threading.Thread(target=caller.run_loop)
    thread.start()
    try:
        caller.wait_for_calls(2)
        yield caller
        caller.wait_for_calls(2)
    finally:
        caller.stop_event.set()
        thread.join()
    if caller.failure:
        raise caller.failure
    log_step(
        f"  {len(caller.latencies)} {name}, none failed; max latency {max(caller.latencies):.2f} s"
    )
