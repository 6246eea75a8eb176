#!/usr/bin/env bash
# Bazel's entry point: runs compatibility_test.py with the pinned Python, etcd and grpcurl.
set -euo pipefail
export PATH="$PWD/../deps/tools:$PATH" WHORL=services/cli/whorl PYTHONDONTWRITEBYTECODE=1
exec python3 services/compatibility/compatibility_test.py "$@"
