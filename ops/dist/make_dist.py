"""Packs the whorl binary, its libraries and their notices. Run it through `./dev dist`."""

import json
import os
import platform
import re
import shutil
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PREFIX = Path(os.environ["DEPS_PREFIX"])
BINARY = ROOT / "bazel-bin/services/cli/whorl"
# Compiled into the binary, so ldd does not list them.
HEADER_ONLY_PACKAGES = ["cli11", "eigen", "inja", "nlohmann_json"]
DISTRIBUTED_PATHS = [
    "README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "docs",
    "proto/whorl/v1",
    "ops/local-cluster.sh",
] + [f"ops/{directory}" for directory in ("examples", "grafana", "helm", "prometheus", "systemd")]


@dataclass(frozen=True, order=True)
class Package:
    name: str
    version: str
    license: str
    directory: Path  # In the installer's cache, which unlike the prefix has the license files.


def run_command(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=ROOT).stdout


def list_loaded_libraries() -> dict[str, Path]:
    """Returns the shared libraries that the binary loads from the prefix, by soname."""
    matches = re.findall(r"^\s*(\S+) => (/.*) \(0x", run_command("ldd", BINARY), re.MULTILINE)
    paths = {name: Path(path).resolve() for name, path in matches}
    return {name: path for name, path in paths.items() if path.is_relative_to(PREFIX.resolve())}


def list_installed_packages() -> dict[Package, list[str]]:
    """Returns each package of the prefix, with its files."""
    records = (json.loads(path.read_text()) for path in (PREFIX / "conda-meta").glob("*.json"))
    return {
        Package(
            record["name"],
            record["version"],
            record["license"],
            Path(record["extracted_package_dir"]),
        ): record["files"]
        for record in records
    }


def find_owning_packages(libraries: list[Path]) -> list[Package]:
    unowned_paths = {str(path.relative_to(PREFIX.resolve())) for path in libraries}
    packages = []
    for package, files in list_installed_packages().items():
        if package.name in HEADER_ONLY_PACKAGES or not unowned_paths.isdisjoint(files):
            unowned_paths.difference_update(files)
            packages.append(package)
    if unowned_paths:
        raise SystemExit(f"dist: no package owns {', '.join(sorted(unowned_paths))}")
    return sorted(packages)


def format_notice(package: Package) -> str:
    license_paths = sorted(
        path for path in package.directory.glob("*/licenses/**/*") if path.is_file()
    )
    if not license_paths:
        raise SystemExit(f"dist: {package.directory} contains no license file for {package.name}")
    if package.license.startswith("GPL-3.0"):
        # GCC's run-time libraries come with their exception, but not the license that it amends.
        binutils = next(
            package for package in list_installed_packages() if package.name == "binutils"
        )
        license_paths.append(binutils.directory / "info/licenses/COPYING3")
    home_url = json.loads((package.directory / "info/about.json").read_text()).get("home", "")
    heading = f"{'=' * 78}\n{package.name} {package.version} ({package.license})\n{home_url}\n"
    return "\n".join([heading, *(path.read_text(errors="replace") for path in license_paths)])


def write_notices(packages: list[Package], path: Path) -> None:
    listing = "".join(
        f"  {package.name} {package.version}: {package.license}\n" for package in packages
    )
    path.write_text(
        "This archive holds software by others, as built by conda-forge, whose recipes name the\n"
        "sources. Only the libraries' search paths were changed.\n\n"
        f"{listing}\n" + "\n".join(map(format_notice, packages))
    )


def copy_relocatable(source: Path, target: Path, library_path: str) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(0o755)
    # Unlike DT_RUNPATH, DT_RPATH is not overridden by LD_LIBRARY_PATH.
    run_command("patchelf", "--force-rpath", "--set-rpath", library_path, target)


def normalize_permissions(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = "root"
    entry.mode = 0o755 if entry.mode & 0o100 else 0o644
    return entry


def main() -> None:
    libraries = list_loaded_libraries()
    archive = ROOT / "dist" / f"whorl-linux-{platform.machine()}.tar.gz"
    archive.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary_directory:
        staging_directory = Path(temporary_directory)
        write_notices(
            find_owning_packages(list(libraries.values())),
            staging_directory / "THIRD_PARTY_NOTICES.txt",
        )
        copy_relocatable(BINARY, staging_directory / "bin/whorl", "$ORIGIN/../lib")
        (staging_directory / "whorl").symlink_to(
            "bin/whorl"
        )  # So the docs' commands work as in a checkout.
        for name, path in libraries.items():
            copy_relocatable(path, staging_directory / "lib" / name, "$ORIGIN")
        for name in run_command(
            "git", "ls-files", "--", "LICENSE*", *DISTRIBUTED_PATHS
        ).splitlines():
            (staging_directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, staging_directory / name)
        (staging_directory / "VERSION").write_text(
            run_command("git", "describe", "--always", "--dirty")
        )
        with tarfile.open(archive, "w:gz", compresslevel=6) as tar:
            tar.add(staging_directory, "whorl", filter=normalize_permissions)
    print(archive.relative_to(ROOT))


if __name__ == "__main__":
    main()
