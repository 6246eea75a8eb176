"""Enrolls, identifies and erases people, as a registry's backend would. See docs/clients.md."""

import argparse
import json
import uuid
from pathlib import Path

import grpc
from whorl.v1 import enrollment_pb2, enrollment_pb2_grpc, resources_pb2, search_pb2, search_pb2_grpc

TIMEOUT_SECONDS = 30

# gRPC retries these codes automatically. Searches only read, and writes carry a request ID.
SERVICE_CONFIG = {
    "methodConfig": [
        {
            "name": [{}],
            "retryPolicy": {
                "maxAttempts": 5,
                "initialBackoff": "0.2s",
                "maxBackoff": "3s",
                "backoffMultiplier": 2,
                "retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED"],
            },
        }
    ]
}


def create_channel(server: str, tls_directory: Path) -> grpc.Channel:
    credentials = grpc.ssl_channel_credentials(
        root_certificates=(tls_directory / "ca.crt").read_bytes(),
        private_key=(tls_directory / "tls.key").read_bytes(),
        certificate_chain=(tls_directory / "tls.crt").read_bytes(),
    )
    options = [("grpc.service_config", json.dumps(SERVICE_CONFIG))]
    return grpc.secure_channel(server, credentials, options)


def read_samples(files: list[Path]) -> list[resources_pb2.Sample]:
    return [resources_pb2.Sample(data=file.read_bytes()) for file in files]


def enroll_subject(channel: grpc.Channel, subject_id: str, files: list[Path]) -> str:
    request = enrollment_pb2.EnrollRequest(
        subject_id=subject_id,
        samples=read_samples(files),
        deduplicate=True,
        request_id=str(uuid.uuid4()),
    )
    response = enrollment_pb2_grpc.EnrollmentServiceStub(channel).Enroll(request, TIMEOUT_SECONDS)
    if response.outcome == enrollment_pb2.EnrollResponse.OUTCOME_DUPLICATE:
        return f"already enrolled as {response.duplicates[0].subject_id}"
    return f"enrolled {subject_id}"


def identify_subject(channel: grpc.Channel, files: list[Path]) -> str:
    request = search_pb2.IdentifyRequest(samples=read_samples(files))
    response = search_pb2_grpc.SearchServiceStub(channel).Identify(request, TIMEOUT_SECONDS)
    matches = [
        f"{candidate.subject_id} (score {candidate.score:.0f})"
        for candidate in response.candidates
        if candidate.matched
    ]
    return ", ".join(matches) or "no match"


def erase_subject(channel: grpc.Channel, subject_id: str) -> str:
    request = enrollment_pb2.EraseSubjectRequest(
        subject_id=subject_id, request_id=str(uuid.uuid4())
    )
    enrollment_pb2_grpc.EnrollmentServiceStub(channel).EraseSubject(request, TIMEOUT_SECONDS)
    return f"erased {subject_id}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", required=True, metavar="HOST:PORT")
    parser.add_argument("--tls", required=True, type=Path, metavar="DIR")
    parser.add_argument("--subject", default="", metavar="ID")
    parser.add_argument("action", choices=["enroll", "identify", "erase"])
    parser.add_argument("files", nargs="*", type=Path)
    args = parser.parse_intermixed_args()
    try:
        with create_channel(args.server, args.tls) as channel:
            if args.action == "enroll":
                print(enroll_subject(channel, args.subject, args.files))
            elif args.action == "identify":
                print(identify_subject(channel, args.files))
            else:
                print(erase_subject(channel, args.subject))
    except grpc.RpcError as error:
        # An error is never "no match": the gallery may not have been searched.
        reason = dict(error.trailing_metadata() or ()).get("whorl-reason", error.code().name)
        raise SystemExit(f"{reason}: {error.details()}") from error


if __name__ == "__main__":
    main()
