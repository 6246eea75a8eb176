"""A national ID backend: imports, deduplicates, reviews, replaces, erases, backs up, restores."""

import csv
import json
from pathlib import Path

from e2e_support import expect_contains, expect_equal, list_matched_ids, log_step
from harness import WHORL, Argument, Cluster, run_command
from sample_files import find_real_sample, synthesize_images, synthesize_records

SUBJECT_COUNT = 100
GALLERY_OPTION = "--gallery=citizens"
ERASED_ATTRIBUTE_VALUE = "Marked For Erasure"


def write_import_list(path: Path, people: dict[str, Path]) -> Path:
    with open(path, "w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["subject", "file", "region"])
        for subject, directory in people.items():
            region = "north" if int(subject) % 2 else "south"
            rows.writerows([subject, file, region] for file in sorted(directory.iterdir()))
    return path


def import_register(deployment: Cluster) -> None:
    log_step(f"import {SUBJECT_COUNT} ten-print records, one person among them twice")
    people = synthesize_records(deployment, deployment.directory / "old-system", SUBJECT_COUNT)
    recaptures = synthesize_records(
        deployment, deployment.directory / "recaptured", 2, "--impression=2"
    )
    register = {f"{number:06}": person for number, person in enumerate([*people, recaptures[0]], 1)}
    first_capture = write_import_list(deployment.directory / "register.csv", register)
    deployment.run_client("galleries", "create", "citizens", "--filter-attribute=region")
    expect_contains(
        f"{SUBJECT_COUNT + 1} enrolled",
        deployment.run_client("import", first_capture, GALLERY_OPTION, identity="backend"),
    )
    expect_contains(
        f"{SUBJECT_COUNT + 1} already",
        deployment.run_client("import", first_capture, GALLERY_OPTION, identity="backend"),
    )

    log_step("deduplicate what was imported, and erase the second identity")
    lines = deployment.run_client("duplicates", GALLERY_OPTION, identity="reviewer").splitlines()
    duplicate_id = f"{SUBJECT_COUNT + 1:06}"
    expect_equal(
        {frozenset(line.split("\t")[:2]) for line in lines}, {frozenset(["000001", duplicate_id])}
    )
    (deployment.directory / "twins.txt").write_text(duplicate_id + "\n")
    deployment.run_client(
        "erase", "--list", deployment.directory / "twins.txt", GALLERY_OPTION, identity="backend"
    )

    log_step("from now on the gallery rejects duplicates")
    deployment.run_client("galleries", "update", "citizens", "--dedup")
    late_list = write_import_list(deployment.directory / "late.csv", {"900001": recaptures[1]})
    line = json.loads(
        deployment.run_client(
            "import", late_list, GALLERY_OPTION, "--json", identity="backend", status=1
        )
    )
    expect_equal([entry["subjectId"] for entry in line["response"]["duplicates"]], ["000002"])

    if card := find_real_sample("nist-itl/type-4-tpcard.an2"):
        log_step("enroll a real ten-print card, and find it by its slaps")
        deployment.run_client("enroll", "--subject=card", card, GALLERY_OPTION, identity="backend")
        slaps = card.with_name("type-4-14-slaps.an2")
        expect_equal(
            list_matched_ids(
                deployment.run_client_json("identify", slaps, GALLERY_OPTION, identity="backend")
            ),
            ["card"],
        )
    else:
        log_step("skipped without WHORL_DATA: a real ten-print card")


def review_duplicate(
    deployment: Cluster, ann: list[Path], ann_recapture: list[Path], bob: list[Path]
) -> None:
    log_step("review a duplicate: Bob's record holds one of Ann's fingers")
    deployment.run_client(
        "enroll", "--subject=ann", "--encounter=2019", *ann, GALLERY_OPTION, identity="backend"
    )
    mixed_enrollment: list[Argument] = [
        "--subject=bob",
        "--encounter=2019",
        ann_recapture[0],
        *bob[1:],
        GALLERY_OPTION,
    ]
    mixed_enrollment += ["--attribute", f"name={ERASED_ATTRIBUTE_VALUE}"]
    expect_contains(
        "1 of 10", deployment.run_client("enroll", *mixed_enrollment, identity="backend", status=1)
    )
    verification = deployment.run_client(
        "verify", "--subject=ann", ann_recapture[0], *bob[1:], GALLERY_OPTION, identity="reviewer"
    )
    expect_equal(
        [line.split()[0] for line in verification.splitlines() if "yes" in line], [ann[0].stem]
    )
    expect_contains(
        "review",
        deployment.run_client(
            "enroll", *mixed_enrollment, "--reviewed=ann", identity="backend", status=2
        ),
    )
    deployment.run_client("enroll", *mixed_enrollment, "--reviewed=ann")


def replace_encounter(deployment: Cluster, ann: list[Path], bob_recapture: list[Path]) -> None:
    log_step("replace Bob's encounter; another person's fingers are rejected")
    replace = ["enroll", "--replace", "--encounter=2019", GALLERY_OPTION]
    error = deployment.run_client(
        *replace, "--subject=ann", *bob_recapture[1:], identity="backend", status=2
    )
    expect_contains("do not match", error)
    deployment.run_client(*replace, "--subject=bob", *bob_recapture, identity="backend")
    expect_equal(
        list_matched_ids(
            deployment.run_client_json("identify", ann[0], GALLERY_OPTION, identity="backend")
        ),
        ["ann"],
    )
    expect_equal(
        list_matched_ids(
            deployment.run_client_json(
                "identify", bob_recapture[0], GALLERY_OPTION, identity="backend"
            )
        ),
        ["bob"],
    )


def erase_and_restore(deployment: Cluster, ann: list[Path], bob: list[Path]) -> None:
    log_step("back up, erase Bob from every disk, and back up again")
    backups: list[Argument] = [deployment.directory / "backups", "--key-file", deployment.key]
    expect_contains("full backup", deployment.run_client("backup", *backups))
    expect_contains(
        "purged",
        deployment.run_client(
            "erase", "--subject=bob", "--wait", GALLERY_OPTION, identity="backend"
        ),
    )
    expect_equal(
        list_matched_ids(
            deployment.run_client_json(
                "identify", *bob, GALLERY_OPTION, identity="backend", status=1
            )
        ),
        [],
    )
    expect_contains("incremental backup 2: 1 record", deployment.run_client("backup", *backups))
    expect_contains("2 backups intact", run_command(WHORL, "restore", *backups, "--check"))

    log_step("restore into one unencrypted process: every subject is restored except Bob")
    with Cluster(worker_count=0, secure=False) as restore_target:
        restore_target.start_cluster()
        restore_target.run_client("restore", *backups)
        expect_equal(
            restore_target.run_client("subjects", GALLERY_OPTION),
            deployment.run_client("subjects", GALLERY_OPTION),
        )
        expect_equal(restore_target.run_client("galleries"), deployment.run_client("galleries"))
        expect_equal(
            list_matched_ids(restore_target.run_client_json("identify", *ann, GALLERY_OPTION)),
            ["ann"],
        )
        expect_equal(
            list_matched_ids(
                restore_target.run_client_json("identify", *bob, GALLERY_OPTION, status=1)
            ),
            [],
        )
        stored_bytes = b"".join(
            path.read_bytes() for path in restore_target.directory.glob("data/shards/*/*")
        )
        expect_equal(
            (b"north" in stored_bytes, ERASED_ATTRIBUTE_VALUE.encode() in stored_bytes),
            (True, False),
        )


def main() -> None:
    log_step("start three workers and a gateway, with TLS, a policy and encryption")
    with Cluster(worker_count=3) as deployment:
        deployment.grant_gallery_access("citizens")
        deployment.start_cluster()
        import_register(deployment)
        first_capture, second_capture = (
            [
                sorted(person.iterdir())
                for person in synthesize_images(
                    deployment.directory / f"visit{visit_index}", 2, *options
                )
            ]
            for visit_index, options in enumerate((["--seed=7"], ["--seed=7", "--impression=2"]))
        )
        review_duplicate(deployment, first_capture[0], second_capture[0], first_capture[1])
        replace_encounter(deployment, first_capture[0], second_capture[1])
        erase_and_restore(deployment, second_capture[0], first_capture[1])
    log_step("done")


if __name__ == "__main__":
    main()
