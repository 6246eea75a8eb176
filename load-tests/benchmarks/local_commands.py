"""Times each command that needs no server, and prints a Markdown table.

usage: load-tests/run local_commands WHORL DATA [FILTER]

DATA is the directory of real prints. FILTER selects the rows whose command contains it.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from sample_files import make_dense_record

MAX_REPETITIONS = 5
MAX_SECONDS = 1

# {prints} and {formats} are in DATA; the other files are made by `write_input_files`.
COMMANDS_BY_INPUT = {
    "The program's start": "--help",
    "Flat finger, PNG": "inspect {prints}/minex/001_02_a.png",
    "Flat finger, WSQ": "inspect {formats}/wsq/cmp00010-075.wsq",
    "Flat finger, lossless JPEG 2000 in ISO 19794-4": (
        "inspect {formats}/image-records/registration-Left_Index.iso"
    ),
    "Rolled finger, WSQ": "inspect {formats}/wsq/cmp00017-225.wsq",
    "Rolled finger, JPEG 2000, 1000 ppi": "inspect {formats}/images/rolled-1000ppi.jp2",
    "Four-finger slap, WSQ": "inspect {formats}/slaps/a001.wsq",
    "The same, with a picture": "inspect {formats}/slaps/a001.wsq --picture out.png",
    "Ten-print card, WSQ, 20 prints": "inspect {formats}/nist-itl/type-4-tpcard.an2",
    "Ten rolled fingers, JPEG 2000, 1000 ppi": "inspect fine.an2",
    "Two flat fingers": "compare {prints}/minex/001_02_a.png {prints}/minex/001_02_b.png",
    "Two templates of 200 minutiae": "compare dense.iso dense.iso",
    "A card and its 20 templates": "compare {formats}/nist-itl/type-4-tpcard.an2 card.iso",
    "Slap to PNG": "convert {formats}/slaps/a001.wsq out.png",
    "Slap to ISO 19794-2": "convert {formats}/slaps/a001.wsq out.iso",
    "80 images, all pairs, with a report": (
        "evaluate {prints}/fvc2002-db1b --pairs all --report out.html"
    ),
    "408 images, all 83,028 pairs": "evaluate {prints}/crossmatch --pairs all --scores out.tsv",
    "Ten fingers": "synth --subjects 1 --fingers 10 --out drawn",
    "One finger, 1000 ppi": "synth --subjects 1 --ppi 1000 --out drawn-fine",
    "408 images": "scanner check --spec piv {prints}/crossmatch",
    "80 images, four steps": "scanner simulate --quick --only response 500={prints}/fvc2002-db1b",
    "The paper's figure 22": "model errors --report out.html",
    "Ten fingers of 50,000 cells": "model errors --cells 50000 --enrolled 3000 --fingers 10",
    "Errors measured on 80 images": "model errors --prints {prints}/fvc2004-db1b --pairs all",
    "Minutiae counted on 80 images": "model minutiae --prints {prints}/fvc2004-db1b",
}


def make_tagged_record(record_type: int, fields: dict[int, bytes]) -> bytes:
    body = b"".join(b"\x1d%d.%03d:%s" % (record_type, *field) for field in fields.items())
    tag = b"%d.001:" % record_type
    return b"%s%09d%s\x1c" % (tag, len(tag) + 9 + len(body) + 1, body)


def make_ten_print_transaction(image: bytes) -> bytes:
    """Returns an ANSI/NIST-ITL transaction with one 1000 ppi image as each of ten fingers."""
    contents = b"\x1e".join([b"1\x1f10", *(b"14\x1f%d" % finger for finger in range(1, 11))])
    return make_tagged_record(1, {2: b"0500", 3: contents}) + b"".join(
        make_tagged_record(14, {8: b"1", 9: b"1000", 11: b"JP2", 13: b"%d" % finger, 999: image})
        for finger in range(1, 11)
    )


def write_input_files(whorl: Path, formats: Path) -> None:
    Path("dense.iso").write_bytes(make_dense_record(200))
    Path("fine.an2").write_bytes(
        make_ten_print_transaction((formats / "images/rolled-1000ppi.jp2").read_bytes())
    )
    subprocess.run(
        [whorl, "convert", formats / "nist-itl/type-4-tpcard.an2", "card.iso"], check=True
    )


def measure_command(command: list[str]) -> tuple[float, float]:
    """Returns the minimum CPU time of a few runs in seconds, and the peak memory in MB."""
    cpu_times: list[float] = []
    while len(cpu_times) < MAX_REPETITIONS and sum(cpu_times) < MAX_SECONDS:
        with tempfile.TemporaryFile() as output:
            child = subprocess.Popen(command, stdout=output, stderr=output)
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
            if child.returncode not in (0, 1):  # 1 is "no match" or a failed requirement.
                output.seek(0)
                sys.exit(f"{shlex.join(command)}: {output.read().decode()}")
        cpu_times.append(usage.ru_utime + usage.ru_stime)
    return min(cpu_times), usage.ru_maxrss / 1000


def main(whorl: Path, data: Path, command_filter: str) -> None:
    directories = {name: data / name for name in ("prints", "formats")}
    print("| Command | Input | CPU, ms | Memory, MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.chdir(temporary_directory)
        write_input_files(whorl, directories["formats"])
        for title, line in COMMANDS_BY_INPUT.items():
            if command_filter not in line:
                continue
            arguments = [part.format(**directories) for part in line.split()]
            seconds, memory = measure_command([str(whorl), *arguments])
            name = " ".join(arguments[: 2 if arguments[0] in ("scanner", "model") else 1])
            print(f"| `{name}` | {title} | {seconds * 1000:,.0f} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), "".join(sys.argv[3:]))
