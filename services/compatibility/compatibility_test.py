"""Checks the binary in $WHORL against the stored data and public names of release 0.1.0."""

import json
import os
import tarfile
import tempfile
import unittest
from pathlib import Path

from deployment import start_etcd, start_server
from public_names import list_public_names

BINARY = Path(os.environ["WHORL"]).absolute()
TESTDATA_DIRECTORY = Path(__file__).parent / "testdata"


class StoredDataTest(unittest.TestCase):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        with tarfile.open(TESTDATA_DIRECTORY / "0.1.0.tar.xz") as archive:
            archive.extractall(self.directory, filter="tar")
        self.key_option = f"--key-file={self.directory / 'key'}"

    def read_json(self, name):
        return json.loads((self.directory / f"{name}.json").read_text())

    def start_server(self, data_name, *options):
        return start_server(BINARY, "--data", self.directory / data_name, *options)

    def identify_subjects(self, server, gallery, probe):
        samples = [{"whorl_template": finger["template_data"]} for finger in probe["prints"]]
        response = server.call_method(
            "SearchService/Identify", galleries=[gallery], samples=samples
        )
        return [candidate["subject_id"] for candidate in response.get("candidates", [])]

    def assert_search_results(self, server, galleries):
        for probe in self.read_json("probes"):
            for gallery in galleries:
                is_enrolled = probe["gallery"] == gallery and probe["subject_id"] != "erased"
                self.assertEqual(
                    self.identify_subjects(server, gallery, probe),
                    [probe["subject_id"]] if is_enrolled else [],
                )

    def assert_state(self, server, name):
        expected_state = self.read_json(name)
        self.assertEqual([len(gallery["subjects"]) for gallery in expected_state.values()], [2, 2])
        self.assertEqual(server.read_state(), expected_state)
        self.assert_search_results(server, expected_state)
        erasure = server.call_method("EnrollmentService/GetErasure", subject_id="erased")
        self.assertIn("erase_time", erasure)

    def test_data_directory_opens_with_all_records(self):
        with self.start_server("plaintext") as server:
            self.assert_state(server, "plaintext")

    def test_encrypted_data_directory_opens_with_all_records(self):
        with self.start_server("encrypted", self.key_option) as server:
            self.assert_state(server, "encrypted")

    def test_worker_directory_opens_with_its_etcd_records(self):
        with start_etcd(self.directory / "etcd") as etcd:
            for key, value in self.read_json("etcd").items():
                etcd.call_method("put", {"key": key, "value": value})
            with self.start_server("worker", "--etcd", etcd.address) as server:
                self.assert_state(server, "worker")

    def test_data_directory_accepts_writes_that_survive_a_restart(self):
        with self.start_server("plaintext") as server:
            server.run_command("synth", "--subjects=1", "--seed=2")
            expected_state = server.read_state()
        self.assertEqual(expected_state["default"]["subject_count"], "3")
        with self.start_server("plaintext") as server:
            self.assertEqual(server.read_state(), expected_state)

    def test_backup_chain_restores_all_records(self):
        with self.start_server("empty") as server:
            server.run_command("restore", self.directory / "plaintext_backups")
            self.assert_state(server, "plaintext")

    def test_encrypted_backup_chain_restores_all_records(self):
        with self.start_server("empty") as server:
            server.run_command("restore", self.directory / "encrypted_backups", self.key_option)
            self.assert_state(server, "encrypted")

    def test_backup_chain_accepts_an_increment(self):
        backup_directory = self.directory / "plaintext_backups"
        with self.start_server("plaintext") as server:
            server.run_command("synth", "--subjects=1", "--seed=2")
            server.run_command("backup", backup_directory)
            expected_state = server.read_state()
        with self.start_server("empty") as server:
            server.run_command("restore", backup_directory)
            self.assertEqual(server.read_state(), expected_state)

    def test_export_imports_with_ids_attributes_and_encounters(self):
        def summarize_subject(subject):
            print_counts = {
                encounter["encounter_id"]: len(encounter["prints"])
                for encounter in subject["encounters"]
            }
            return subject["subject_id"], subject["attributes"], print_counts

        expected_subjects = self.read_json("plaintext")["default"]["subjects"]
        with self.start_server("empty") as server:
            server.run_command("import", self.directory / "export")
            self.assertEqual(
                list(map(summarize_subject, server.read_subjects("default", "WHORL"))),
                list(map(summarize_subject, expected_subjects)),
            )
            self.assert_search_results(server, ["default"])

    def test_extracted_templates_are_enrolled_unchanged(self):
        templates = [finger["template_data"] for finger in self.read_json("probes")[0]["prints"]]
        with self.start_server("empty") as server:
            samples = [{"whorl_template": template} for template in templates]
            server.call_method("EnrollmentService/Enroll", subject_id="alice", samples=samples)
            prints = server.read_subjects("default", "WHORL")[0]["encounters"][0]["prints"]
        self.assertEqual([finger["template_data"] for finger in prints], templates)


class PublicNamesTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.released_names = json.loads((TESTDATA_DIRECTORY / "0.1.0_names.json").read_text())
        with tempfile.TemporaryDirectory() as directory:
            cls.current_names = list_public_names(BINARY, Path(directory))

    def assert_names_exist(self, category):
        self.assertGreater(len(self.released_names[category]), 100)
        missing_names = set(self.released_names[category]) - set(self.current_names[category])
        self.assertEqual(sorted(missing_names), [])

    def test_released_commands_and_options_exist(self):
        self.assert_names_exist("commands")

    def test_released_json_keys_exist(self):
        self.assert_names_exist("json")

    def test_released_metrics_and_labels_exist(self):
        self.assert_names_exist("metrics")


if __name__ == "__main__":
    unittest.main(verbosity=2)
