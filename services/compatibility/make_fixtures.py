"""Records what a released `whorl` binary stores and exposes, from synthetic prints.

usage: make_fixtures.py WHORL VERSION

Writes testdata/VERSION.tar.xz and testdata/VERSION_names.json. Needs etcd and grpcurl on PATH.
"""

import base64
import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from deployment import Server, run_command, start_etcd, start_server
from public_names import list_public_names

# The gallery and subject ID of each synthetic person, in the generator's order.
SUBJECTS = [
    ("default", "alice"),
    ("default", "Zoë, 李/2"),
    ("default", "erased"),
    ("staff", "bob"),
    ("deleted", "carol"),
    ("staff", "late"),
]


def list_images(directory: Path, person_index: int, impression: int) -> list[Path]:
    person_directory = sorted((directory / f"impression{impression}").iterdir())[person_index]
    return sorted(person_directory.iterdir())


def populate_server(server: Server, image_directory: Path, backup_command: list[object]) -> None:
    """Stores every kind of record. Runs `backup_command`, if any, halfway and at the end."""

    def enroll_person(person_index: int, impression: int, *options: str) -> None:
        gallery, subject_id = SUBJECTS[person_index]
        images = list_images(image_directory, person_index, impression)
        server.run_command(
            "enroll", "--gallery", gallery, "--subject", subject_id, *options, *images
        )

    policy = ["--dedup", "--fpir=0.0005", "--min-quality=5", "--filter-attribute=region"]
    server.run_command("galleries", "create", "staff", "--description=Employees", *policy)
    server.run_command("galleries", "create", "deleted")
    for person_index in range(len(SUBJECTS) - 1):
        enroll_person(person_index, 1, "--encounter=first", f"--attribute=region=é{person_index}")
    enroll_person(1, 2, "--add", "--encounter=erased")
    if backup_command:
        server.run_command(*backup_command)
    server.run_command("galleries", "delete", "deleted", "--force")
    server.run_command("erase", "--subject", SUBJECTS[1][1], "--encounter=erased", "--wait")
    server.run_command("erase", "--subject=erased", "--wait")
    # The purge flushed the earlier writes to tables. These remain in the write-ahead log.
    enroll_person(0, 2, "--add", "--encounter=second", "--attribute=note=added")
    enroll_person(len(SUBJECTS) - 1, 1)
    if backup_command:
        server.run_command(*backup_command)


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def extract_probes(server: Server, image_directory: Path) -> list[dict[str, object]]:
    """Returns the templates of a third impression of each person."""
    probes: list[dict[str, object]] = []
    for person_index, (gallery, subject_id) in enumerate(SUBJECTS):
        samples = [
            {"data": base64.b64encode(image.read_bytes()).decode()}
            for image in list_images(image_directory, person_index, 3)
        ]
        prints = server.call_method("EnrollmentService/Extract", samples=samples)["prints"]
        probes.append({"gallery": gallery, "subject_id": subject_id, "prints": prints})
    return probes


def make_stored_data(binary: Path, temporary_directory: Path, output_directory: Path) -> None:
    for impression in (1, 2, 3):
        options = [f"--subjects={len(SUBJECTS)}", "--fingers=2", f"--impression={impression}"]
        run_command(
            binary, "synth", *options, "--out", temporary_directory / f"impression{impression}"
        )

    def record_server(name: str, backup_command: list[object], *options: object) -> None:
        data_option = f"--data={output_directory / name}"
        with start_server(binary, data_option, "--purge-interval=1", *options) as server:
            populate_server(server, temporary_directory, backup_command)
            write_json(output_directory / f"{name}.json", server.read_state())

    key_file = output_directory / "key"
    run_command(binary, "key", "add", key_file)
    key_option = f"--key-file={key_file}"
    record_server("plaintext", ["backup", output_directory / "plaintext_backups"])
    record_server(
        "encrypted", ["backup", output_directory / "encrypted_backups", key_option], key_option
    )
    with start_etcd(temporary_directory / "etcd") as etcd:
        run_command(binary, "cluster", "init", "--etcd", etcd.address, "--shards=3", "--replicas=1")
        record_server("worker", [], "--etcd", etcd.address)
        write_json(output_directory / "etcd.json", etcd.read_records())

    # Opening a data directory flushes its write-ahead log, so the export is made from a copy.
    shutil.copytree(output_directory / "plaintext", temporary_directory / "copy")
    with start_server(binary, "--data", temporary_directory / "copy") as server:
        server.run_command("export", output_directory / "export")
        write_json(output_directory / "probes.json", extract_probes(server, temporary_directory))


def main() -> None:
    binary, version = Path(sys.argv[1]).resolve(), sys.argv[2]
    testdata_directory = Path(__file__).parent / "testdata"
    with tempfile.TemporaryDirectory() as temporary_directory:
        output_directory = Path(temporary_directory) / "output"
        output_directory.mkdir()
        make_stored_data(binary, Path(temporary_directory), output_directory)
        with tarfile.open(testdata_directory / f"{version}.tar.xz", "w:xz") as archive:
            archive.add(output_directory, ".")
    with tempfile.TemporaryDirectory() as temporary_directory:
        names = list_public_names(binary, Path(temporary_directory))
        write_json(testdata_directory / f"{version}_names.json", names)


if __name__ == "__main__":
    main()
