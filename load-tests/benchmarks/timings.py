"""Times every call and server command on small and large inputs. Galleries are synthetic."""

import argparse
import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from e2e_support import expect_equal
from harness import WHORL, TestDeployment, fetch_url, run_command
from sample_files import (
    compose_right_slap,
    find_real_sample,
    make_dense_record,
    synthesize_images,
    synthesize_records,
)
from timed_cluster import MAX_REPETITIONS, Fields, TimedCluster

Samples = dict[str, list[Fields]]

GALLERY_COUNT = 999
REGISTER_SUBJECT_COUNT = 2000
LARGE_SUBJECT_COUNT = 100_000
WHORL_TEMPLATE, ISO_2005 = "TEMPLATE_FORMAT_WHORL", "TEMPLATE_FORMAT_ISO_19794_2_2005"


def read_samples(*paths: Path) -> list[Fields]:
    return [{"data": path.read_bytes()} for path in paths]


def make_samples(directory: Path) -> Samples:
    (person,) = synthesize_images(directory / "person", 1, "--seed=7")
    run_command(
        WHORL, "synth", "--subjects=1", "--seed=8", "--ppi=1000", "--out", directory / "fine"
    )
    run_command(WHORL, "convert", person / "right-index.png", directory / "finger.iso")
    samples = {
        "ISO template": read_samples(directory / "finger.iso"),
        "200 minutiae": [{"data": make_dense_record(200)}],
        "flat PNG": read_samples(person / "right-index.png"),
        "1000 ppi PNG": read_samples(*(directory / "fine").iterdir()),
        "slap": read_samples(compose_right_slap(person)),
        "ten PNGs": read_samples(*person.iterdir()),
    }
    for input_label, name in (
        ("real rolled, 1000 ppi JPEG 2000", "images/rolled-1000ppi.jp2"),
        ("real ten-print card", "nist-itl/type-4-tpcard.an2"),
    ):
        if path := find_real_sample(name):
            samples[input_label] = read_samples(path)
    return samples


def format_subject_id(number: int) -> str:
    return f"synth-1-{number:07}"


def fetch_templates(cluster: TimedCluster, subject: str, gallery: str = "") -> list[Fields]:
    response = cluster.call_method(
        "GetSubject", gallery=gallery, subject_id=subject, template_format=WHORL_TEMPLATE
    )
    return [
        {"whorl_template": entry.template_data} for entry in response.subject.encounters[0].prints
    ]


def time_writes(cluster: TimedCluster, input_label: str, samples: list[Fields]) -> None:
    entry: Fields = {"subject_id": "one", "samples": samples, "encounter_id": "first"}
    indexes = range(MAX_REPETITIONS)
    cluster.call_method("Enroll", **entry)
    cluster.time_repeated_request(
        "Enroll", f"{input_label}, a duplicate", **entry | {"subject_id": "x", "deduplicate": True}
    )
    cluster.time_repeated_request(
        "Enroll", f"{input_label}, replacing", **entry, mode="MODE_REPLACE"
    )
    cluster.time_requests(
        "Enroll", input_label, (entry | {"subject_id": f"new{n}"} for n in indexes)
    )
    added_encounters: list[Fields] = [
        {"subject_id": "one", "encounter_id": f"e{n}"} for n in indexes
    ]
    for number, fields in enumerate(added_encounters):
        # Identical samples would be rejected as ALREADY_ENROLLED.
        modified_samples = {
            "samples": [{**sample, "ppi": 500 + number / 100} for sample in samples]
        }
        cluster.call_method(
            "Enroll", **entry | fields | modified_samples, mode="MODE_ADD", allow_mismatch=True
        )
    encounters_label = f"{input_label}, {len(added_encounters) + 1} encounters"
    cluster.time_repeated_request("Verify", encounters_label, subject_id="one", samples=samples)
    cluster.time_requests("EraseEncounter", "", added_encounters)
    cluster.time_requests(
        "EraseSubject", "", ({"subject_id": format_subject_id(n + 1)} for n in range(5))
    )
    cluster.time_repeated_request("GetErasure", "", subject_id=format_subject_id(1))


def time_small_gallery(samples: Samples) -> None:
    with TimedCluster("Ten subjects of ten fingers") as cluster:
        cluster.start_cluster()
        cluster.run_client("synth", "--subjects=10", "--fingers=10")
        cluster.time_idle()
        for method in ("Extract", "Identify"):
            for input_label, probe in samples.items():
                cluster.time_repeated_request(method, input_label, samples=probe)
        templates = fetch_templates(cluster, format_subject_id(1))
        cluster.time_repeated_request("Identify", "ten templates", samples=templates)
        cluster.time_repeated_request(
            "Identify", "ten templates, exhaustive", samples=templates, exhaustive=True
        )
        cluster.time_repeated_request(
            "Verify", "ten templates", subject_id=format_subject_id(1), samples=templates
        )
        cluster.time_repeated_request(
            "Verify", "slap", subject_id=format_subject_id(1), samples=samples["slap"]
        )
        for input_label in ("ISO template", "200 minutiae", "flat PNG"):
            compare_fields = {
                "probe_samples": samples[input_label],
                "reference_samples": samples[input_label],
            }
            cluster.time_repeated_request("Compare", f"{input_label}, twice", **compare_fields)
        cluster.time_repeated_request("GetSubject", "", subject_id=format_subject_id(1))
        cluster.time_repeated_request(
            "GetSubject", "as ISO", subject_id=format_subject_id(1), template_format=ISO_2005
        )
        for method in ("ListSubjects", "ListDuplicates", "GetClusterStatus"):
            cluster.time_repeated_request(method, "")
        cluster.time_command("", "subjects")
        time_writes(cluster, "ten templates", templates)


def time_many_galleries(samples: Samples) -> None:
    with TimedCluster(f"{GALLERY_COUNT} galleries of ten subjects") as cluster:
        cluster.start_cluster()
        cluster.run_client("synth", "--subjects=10")
        templates = {
            format_subject_id(n): fetch_templates(cluster, format_subject_id(n))
            for n in range(1, 11)
        }
        names = [f"g{number}" for number in range(GALLERY_COUNT)]
        sampled_names = names[:MAX_REPETITIONS]

        def create_galleries() -> None:
            for name in names:
                cluster.call_method("CreateGallery", gallery={"name": name})

        def fill_galleries() -> None:
            call, message = cluster.methods["BulkEnroll"]
            items = [{"subject_id": key, "samples": value} for key, value in templates.items()]
            stream = (message(requests=[{"gallery": n, **i} for i in items]) for n in names)
            expect_equal(
                {entry.error.code for reply in call(stream) for entry in reply.results}, {0}
            )

        cluster.time_actions("CreateGallery", f"all {GALLERY_COUNT}", [create_galleries])
        cluster.time_actions(
            "BulkEnroll", f"{GALLERY_COUNT} messages of ten templates", [fill_galleries]
        )
        cluster.time_idle()
        probe = samples["ISO template"]
        cluster.time_repeated_request(
            "Identify", "ISO template, one gallery", samples=probe, galleries=names[:1]
        )
        cluster.time_repeated_request(
            "Identify", "ISO template, 32 galleries", samples=probe, galleries=names[:32]
        )
        cluster.time_repeated_request("GetGallery", "", name=names[-1])
        cluster.time_repeated_request("ListGalleries", "")
        cluster.time_requests(
            "UpdateGallery", "", ({"gallery": {"name": n, "min_quality": 9}} for n in sampled_names)
        )
        scrape = partial(fetch_url, f"http://{cluster.metrics_addresses['gateway']}/metrics")
        cluster.time_actions("/metrics", "", [scrape] * MAX_REPETITIONS)
        cluster.time_requests(
            "DeleteGallery", "", ({"name": name, "force": True} for name in sampled_names)
        )


def time_register(samples: Samples) -> None:
    subject_count = REGISTER_SUBJECT_COUNT
    with TimedCluster(f"{subject_count:,} subjects of ten fingers, with attributes") as cluster:
        cluster.start_cluster()
        people = synthesize_records(cluster, cluster.directory / "records", subject_count + 100)
        rows = [
            "".join(f"{entry.name},{path},r{number % 100}\n" for path in entry.iterdir())
            for number, entry in enumerate(people)
        ]
        initial_list, additional_list, ids = (
            cluster.directory / name for name in ("most.csv", "rest.csv", "ids.txt")
        )
        initial_list.write_text("subject,file,region\n" + "".join(rows[:subject_count]))
        additional_list.write_text("subject,file,region\n" + "".join(rows[subject_count:]))
        cluster.run_client("galleries", "create", "register", "--filter-attribute=region")
        gallery_option = "--gallery=register"
        cluster.time_command(
            f"{10 * subject_count:,} ISO records", "import", initial_list, gallery_option
        )
        cluster.time_command("the same again", "import", initial_list, gallery_option)
        cluster.time_command(
            "100 more subjects", "import", "--dedup", additional_list, gallery_option
        )
        for input_label in ("ISO template", "200 minutiae", "slap"):
            cluster.time_repeated_request(
                "Identify", input_label, galleries=["register"], samples=samples[input_label]
            )
        templates = {
            "galleries": ["register"],
            "samples": fetch_templates(cluster, format_subject_id(1), "register"),
        }
        cluster.time_repeated_request("Identify", "ten templates", **templates)
        cluster.time_repeated_request("Identify", "the same, top 100", **templates, top=100)
        cluster.time_repeated_request(
            "Identify", "the same, 1% by filter", **templates, attribute_filter={"region": "r0"}
        )
        cluster.time_repeated_request("ListDuplicates", "a page of 100", gallery="register")
        cluster.time_command("", "export", cluster.directory / "export", gallery_option)
        cluster.time_command("", "backup", cluster.directory / "backups")
        ids.write_text("".join(f"{entry.name}\n" for entry in people[::2]))
        cluster.time_command(
            "every other subject", "erase", "--wait", "--list", ids, gallery_option
        )
        cluster.time_repeated_request("Identify", "ten templates, afterwards", **templates)
        cluster.stop_process("gateway")
        shutil.rmtree(cluster.directory / "data")
        cluster.restart_nodes()
        cluster.time_command("into an empty server", "restore", cluster.directory / "backups")


def link_or_copy(source: str, target: str) -> None:
    """Hard-links RocksDB tables, which are immutable, and copies other files."""
    if source.endswith(".sst") and os.stat(source).st_dev == Path(target).parent.stat().st_dev:
        os.link(source, target)
    else:
        shutil.copy(source, target)


def time_large_gallery(samples: Samples, data: Path | None) -> None:
    with TimedCluster("A large gallery") as cluster:
        if data:
            shutil.copytree(data, cluster.directory / "data", copy_function=link_or_copy)
        cluster.start_cluster()
        if not data:
            cluster.time_command(
                f"{LARGE_SUBJECT_COUNT:,} subjects", "synth", f"--subjects={LARGE_SUBJECT_COUNT}"
            )
        cluster.stop_process("gateway")
        cluster.time_actions("`serve`", "until it answers", [cluster.restart_nodes])
        cluster.connect_stubs()
        subject_count = cluster.call_method("GetGallery").gallery.subject_count
        cluster.time_repeated_request("GetGallery", f"{subject_count:,} subjects")
        for input_label in ("ISO template", "200 minutiae", "flat PNG", "slap"):
            cluster.time_repeated_request("Identify", input_label, samples=samples[input_label])
        stored_probe = {"stored_subject": {"subject_id": format_subject_id(9)}}
        cluster.time_repeated_request("Identify", "a stored subject", **stored_probe)
        cluster.time_repeated_request("Identify", "the same, top 100", **stored_probe, top=100)
        for id_count in (10, 10_000):
            ids = [
                format_subject_id(n)
                for n in range(1, subject_count, max(subject_count // id_count, 1))
            ][:id_count]
            cluster.time_repeated_request(
                "Identify", f"the same, among {id_count:,} ids", **stored_probe, subject_ids=ids
            )
        cluster.call_method(
            "UpdateGallery", gallery={"name": "default", "filter_attributes": ["region"]}
        )
        cluster.time_repeated_request(
            "Identify", "the same, filtered", **stored_probe, attribute_filter={"region": "r0"}
        )
        cluster.time_repeated_request("ListDuplicates", "a page of 8", page_size=8)
        cluster.time_repeated_request("ListSubjects", "a page of 1,000", page_size=1000)
        cluster.time_command("all", "subjects")
        cluster.time_command("full", "backup", cluster.directory / "backups")
        cluster.time_command("", "restore", "--check", cluster.directory / "backups")
        id_list = cluster.directory / "ids.txt"
        for first, input_label in ((100, "ten scattered subjects"), (101, "ten next to those")):
            id_list.write_text(
                "\n".join(format_subject_id(first + n * (subject_count // 11)) for n in range(10))
            )
            cluster.time_command(input_label, "erase", "--wait", "--list", id_list)
        cluster.time_command("20 changes", "backup", cluster.directory / "backups")
        time_writes(cluster, "ISO template", samples["ISO template"])


def time_replicated_cluster(samples: Samples) -> None:
    with TimedCluster("Three workers, three replicas, 20,000 subjects", worker_count=3) as cluster:
        cluster.start_cluster()
        cluster.time_command("", "synth", "--subjects=20000")
        cluster.time_idle()
        cluster.time_repeated_request("Identify", "ISO template", samples=samples["ISO template"])
        cluster.time_repeated_request("GetSubject", "", subject_id=format_subject_id(1))
        cluster.time_repeated_request("GetClusterStatus", "")
        cluster.time_command("all", "subjects")
        time_writes(cluster, "ISO template", samples["ISO template"])
        cluster.add_worker("worker3")
        cluster.start_process("worker3", *cluster.commands["worker3"])
        cluster.retry_until_success(
            lambda: expect_equal(len(cluster.call_method("GetClusterStatus").workers), 4)
        )
        cluster.time_command("after a fourth worker starts", "cluster", "status", "--wait")
        cluster.time_command("", "cluster", "drain", "--timeout=60", cluster.addresses["worker0"])


def main() -> None:
    names = ["small", "galleries", "register", "large", "cluster"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--large",
        type=Path,
        metavar="DATA_DIRECTORY",
        help="a data directory that `load-tests/run scale` filled; it is copied, not modified",
    )
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    args = parser.parse_args()
    with TestDeployment() as deployment:
        samples = make_samples(deployment.directory)
    sections: list[Callable[[Samples], None]] = [
        time_small_gallery,
        time_many_galleries,
        time_register,
        partial(time_large_gallery, data=args.large),
        time_replicated_cluster,
    ]
    for name, section in zip(names, sections, strict=True):
        if name in args.only:
            section(samples)


if __name__ == "__main__":
    main()
