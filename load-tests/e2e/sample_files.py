"""Sample files for tests and benchmarks, in the forms that scanners and other systems produce."""

import os
import random
import struct
from pathlib import Path

from harness import WHORL, Argument, Cluster, run_command

# The fingers of a right hand from left to right, with their vertical offsets in pixels.
RIGHT_HAND = {"right-index": 150, "right-middle": 0, "right-ring": 100, "right-little": 330}
PLATEN_WIDTH, PLATEN_HEIGHT, FINGER_SPACING = 1600, 1000, 390


def find_real_sample(name: str) -> Path | None:
    """Returns the path of `name` below $WHORL_DATA/formats, or None if WHORL_DATA is not set."""
    directory = os.environ.get("WHORL_DATA")
    return Path(directory, "formats", name) if directory else None


def synthesize_images(output_directory: Path, subject_count: int, *options: Argument) -> list[Path]:
    """Writes a directory of ten images for each person, and returns those directories."""
    run_command(
        WHORL,
        "synth",
        "--subjects",
        subject_count,
        "--fingers=10",
        "--out",
        output_directory,
        *options,
    )
    return sorted(output_directory.iterdir())


def synthesize_records(
    cluster: Cluster, output_directory: Path, subject_count: int, *options: Argument
) -> list[Path]:
    """Writes and returns a directory of ten ISO minutiae records for each person."""
    cluster.run_client("galleries", "create", output_directory.name)
    cluster.run_client(
        "synth",
        "--subjects",
        subject_count,
        "--fingers=10",
        "--gallery",
        output_directory.name,
        *options,
    )
    cluster.run_client("export", output_directory, "--gallery", output_directory.name)
    cluster.run_client("galleries", "delete", output_directory.name, "--force")
    return sorted(path for path in output_directory.iterdir() if path.is_dir())


def make_dense_record(minutia_count: int) -> bytes:
    """Returns an ISO 19794-2:2005 record of random minutiae, as dense as a rolled print's."""
    generator, width, height = random.Random(1), 640, 720
    grid = [(x, y) for x in range(20, width - 20, 24) for y in range(20, height - 20, 24)]
    body = struct.pack(">4B", 0, 0, 80, minutia_count)
    for x, y in generator.sample(grid, minutia_count):
        coordinates = (1 << 14 | x + generator.randrange(-8, 8), y + generator.randrange(-8, 8))
        body += struct.pack(">2H2B", *coordinates, generator.randrange(256), 60)
    header = struct.pack(">I5H2B", 24 + len(body) + 2, 0, width, height, 197, 197, 1, 0)
    return b"FMR\0 20\0" + header + body + b"\0\0"


def compose_right_slap(person_directory: Path) -> Path:
    """Composes a slap from four of a person's images, and returns its path."""
    platen = bytearray(b"\xff" * (PLATEN_WIDTH * PLATEN_HEIGHT))
    pgm_path, slap = (
        person_directory.parent.with_name(f"slap-{person_directory.name}{suffix}")
        for suffix in (".pgm", "")
    )
    for column, (finger, vertical_offset) in enumerate(RIGHT_HAND.items()):
        run_command(WHORL, "convert", person_directory / f"{finger}.png", pgm_path)
        _, size, _, pixels = pgm_path.read_bytes().split(b"\n", 3)
        width, height = map(int, size.split())
        for y in range(height):
            offset = (vertical_offset + y + 50) * PLATEN_WIDTH + column * FINGER_SPACING
            platen[offset : offset + width] = pixels[y * width : (y + 1) * width]
    pgm_path.write_bytes(b"P5\n%d %d\n255\n" % (PLATEN_WIDTH, PLATEN_HEIGHT) + platen)
    slap = slap.with_name(f"{person_directory.parent.name}-{slap.name}.png")
    run_command(WHORL, "convert", pgm_path, slap)
    return slap
