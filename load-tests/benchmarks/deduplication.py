"""Compares the speed of `import --dedup` in this build with that in another binary.

Each server opens a copy of one gallery and imports the same ten-print minutiae records, of which
every 20th is another impression of an earlier one. Both must reject the same subjects.
"""

import argparse
import json
import shutil
import time
from pathlib import Path

import harness
from baseline import Server
from harness import WHORL, Cluster, run_command

DUPLICATE_INTERVAL = 20
FIRST_IMPORTED_NUMBER = 10**9  # Beyond the subjects of any gallery.
START_TIMEOUT_SECONDS = 3600  # A server reindexes the data of an earlier release when it starts.


def create_gallery(binary: Path, data_directory: Path, subject_count: int) -> None:
    """Fills `data_directory` with `binary`, because a later release may have a newer format."""
    with Cluster(worker_count=0, secure=False) as server:
        server.binary = binary
        server.start_cluster()
        server.run_client("synth", "--subjects", subject_count, "--fingers=10")
        assert server.stop_process("gateway") == 0
        shutil.move(server.directory / "data", data_directory)


def export_records(server: Cluster, subject_count: int, impression: int) -> list[Path]:
    """Returns a directory of ten minutiae records for each of `subject_count` new people."""
    name = f"impression{impression}"
    server.run_client("galleries", "create", name)
    options = [f"--first={FIRST_IMPORTED_NUMBER}", f"--impression={impression}", "--fingers=10"]
    server.run_client("synth", "--gallery", name, "--subjects", subject_count, *options)
    server.run_client("export", "--gallery", name, server.directory / name)
    return sorted(path for path in (server.directory / name).iterdir() if path.is_dir())


def write_import_list(server: Cluster, subject_count: int) -> Path:
    """Writes a CSV list of `subject_count` subjects into the directory of `server`."""
    duplicate_count = subject_count // DUPLICATE_INTERVAL
    directories = export_records(server, subject_count - duplicate_count, impression=1)
    for i, duplicate in enumerate(export_records(server, duplicate_count, impression=2), 1):
        directories.insert(i * DUPLICATE_INTERVAL - 1, duplicate)
    rows = [
        f"line-{index:07},{path.relative_to(server.directory)}\n"
        for index, directory in enumerate(directories)
        for path in sorted(directory.iterdir())
    ]
    list_path = server.directory / "list.csv"
    list_path.write_text("subject,file\n" + "".join(rows))
    return list_path


def measure_import(
    name: str, binary: Path, data_directory: Path, list_path: Path
) -> tuple[float, list[str]]:
    """Prints a table row. Returns the subjects per second and the IDs of the duplicates."""
    with Server(binary, data_directory) as server:
        server.start_cluster()
        start_cpu_seconds, start_time = server.get_cpu_seconds(), time.monotonic()
        output = run_command(
            binary, "import", "--dedup", "--json", "--server", server.server, list_path, status=1
        )
        seconds = time.monotonic() - start_time
        cpu_seconds = server.get_cpu_seconds() - start_cpu_seconds
    responses = [json.loads(line)["response"] for line in output.splitlines()]
    duplicate_ids = [item["subjectId"] for item in responses if item.get("duplicates")]
    rate, cpu_ms = len(responses) / seconds, 1000 * cpu_seconds / len(responses)
    print(f"| {name} | {rate:.1f} | {cpu_ms:.2f} | {len(duplicate_ids)} |", flush=True)
    return rate, duplicate_ids


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", type=Path, help="the other binary")
    parser.add_argument("data", type=Path, help="a data directory; created if it does not exist")
    parser.add_argument("--gallery-subjects", type=int, default=100_000, help="if it is created")
    parser.add_argument("--subjects", type=int, default=2000, help="the number to import")
    args = parser.parse_args()
    if args.subjects < DUPLICATE_INTERVAL:
        parser.error(f"--subjects is {args.subjects}; the minimum is {DUPLICATE_INTERVAL}")
    harness.TIMEOUT_SECONDS = START_TIMEOUT_SECONDS
    baseline = args.baseline.resolve()
    if not args.data.exists():
        create_gallery(baseline, args.data, args.gallery_subjects)
    with Cluster(worker_count=0, secure=False) as source:
        source.start_cluster()
        list_path = write_import_list(source, args.subjects)
        print("| Binary | Subjects per second | Server CPU per subject, ms | Duplicates |")
        print("|---|--:|--:|--:|")
        baseline_rate, expected_ids = measure_import("Baseline", baseline, args.data, list_path)
        rate, duplicate_ids = measure_import("This build", WHORL, args.data, list_path)
    print(f"\nThis build is {rate / baseline_rate:.1f} times as fast.")
    assert duplicate_ids == expected_ids, sorted(set(duplicate_ids) ^ set(expected_ids))


if __name__ == "__main__":
    main()
