"""Lists the names that a `whorl` binary exposes to scripts and monitoring systems."""

import json
import re
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from deployment import allocate_address, run_command, start_server


def list_command_names(binary: Path, *command: str) -> Iterator[str]:
    """Yields each option and subcommand below `command`, recursively, as in "serve --data"."""
    help_text, _, subcommand_section = run_command(binary, *command, "--help").partition(
        "SUBCOMMANDS:"
    )
    for declaration in re.findall(r"^ {2,10}(-[^\s,]+(?:,\s+-[^\s,]+)*)", help_text, re.MULTILINE):
        for option in re.findall(r"--?[\w-]+", declaration):
            yield " ".join([*command, option])
    for aliases in re.findall(r"^  ([\w-]+(?:, [\w-]+)*)", subcommand_section, re.MULTILINE):
        for name in aliases.split(", "):
            yield " ".join([*command, name])
            yield from list_command_names(binary, *command, name)


def list_key_paths(value: Any, prefix: str = "") -> Iterator[str]:
    """Yields the dotted path of each key in a JSON value. Array indexes are omitted."""
    if isinstance(value, list):
        for element in value:
            yield from list_key_paths(element, prefix)
    elif isinstance(value, dict):
        for key, member in value.items():
            yield prefix + key
            yield from list_key_paths(member, f"{prefix}{key}.")


def list_json_names(command: list[object], json_lines: str) -> Iterator[str]:
    """Yields each key path in the output of `command`, prefixed with the command's name."""
    source = " ".join(word for word in command if isinstance(word, str) and word[0] != "-")
    for line in json_lines.splitlines():
        for path in list_key_paths(json.loads(line)):
            yield f"{source}: {path}"


def list_metric_names(address: str) -> Iterator[str]:
    """Yields each metric's name, and each of its labels with its value."""
    with urllib.request.urlopen(f"http://{address}/metrics", timeout=10) as response:
        exposition = response.read().decode()
    for name, labels in re.findall(r"^((?:whorl|process)_\w+)(\S*)", exposition, re.MULTILINE):
        yield name
        for label, value in re.findall(r'(\w+)="([^"]*)"', labels):
            yield f"{name} {label}" if label in ("le", "version") else f"{name} {label}={value}"


def list_public_names(binary: Path, directory: Path) -> dict[str, list[str]]:
    """Exercises `binary` in the empty `directory`, and returns its sorted names by category."""
    for impression in (1, 2):
        output_directory = directory / f"impression{impression}"
        run_command(
            binary, "synth", "--subjects=3", f"--impression={impression}", "--out", output_directory
        )
    references = sorted(directory.glob("impression1/*.png"))
    probes = sorted(directory.glob("impression2/*.png"))
    (directory / "prints").mkdir()
    for finger_index, paths in enumerate(zip(references, probes, strict=True)):
        for impression, path in enumerate(paths):
            (directory / f"prints/{finger_index}_{impression}.png").write_bytes(path.read_bytes())

    json_names: set[str] = set()
    local_commands: list[list[object]] = [
        ["inspect", references[0]],
        ["compare", references[0], probes[0]],
        ["evaluate", directory / "prints"],
        ["model", "minutiae", "--cells=25", "--features=ending=4"],
        ["model", "pores", "--count=20", "--squares=1,2,3,1"],
        ["model", "errors", "--subjects=1000"],
        ["scanner", "measure", directory / "prints"],
        ["scanner", "check", "--spec=piv", directory / "prints"],
    ]
    for command in local_commands:
        output = run_command(binary, *command, "--json", allowed_statuses=(0, 1))
        json_names.update(list_json_names(command, output))

    server_commands: list[list[object]] = [
        ["galleries", "create", "staff"],
        ["import", directory / "impression1"],
        ["enroll", "--subject=duplicate", "--dedup", probes[0]],
        ["enroll", "--subject=alice", probes[0]],
        ["galleries"],
        ["subjects"],
        ["identify", probes[1]],
        ["verify", "--subject=alice", references[0]],
        ["duplicates"],
        ["export", directory / "export"],
        ["backup", directory / "backups"],
        ["restore", directory / "backups"],
        ["erase", "--subject=alice", "--wait"],
        ["cluster", "status"],
    ]
    metrics_address = allocate_address()
    with start_server(
        binary,
        f"--data={directory / 'data'}",
        f"--audit-log={directory / 'audit.log'}",
        f"--metrics-listen={metrics_address}",
        "--purge-interval=1",
    ) as server:
        for command in server_commands:
            output = server.run_command(*command, "--json", allowed_statuses=(0, 1))
            json_names.update(list_json_names(command, output))
        metric_names = set(list_metric_names(metrics_address))
    json_names.update(list_json_names(["audit log"], (directory / "audit.log").read_text()))
    return {
        "commands": sorted(set(list_command_names(binary))),
        "json": sorted(json_names),
        # Calls that fail while the server starts are not reproducible.
        "metrics": sorted(name for name in metric_names if not re.search("(code|reason)=", name)),
    }
