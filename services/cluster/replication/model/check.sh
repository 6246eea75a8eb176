#!/usr/bin/env bash
# Checks the protocol's models exhaustively, and that each fails with a safety check disabled.
# Needs Spin and a C compiler: apt-get install spin gcc
set -euo pipefail
models="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"
temporary_directory="$(mktemp -d)"
trap 'rm -rf "$temporary_directory"' EXIT
cd "$temporary_directory"

# check_model holds|fails MODEL [DEFINITION...]
check_model() {
  local definitions=("${@:3}") result=holds
  cp "$models/$2.pml" .
  spin "${definitions[@]/#/-D}" -a "$2.pml" >&2
  cc -O1 -w -DSAFETY -DNOFAIR -DCOLLAPSE -DMEMLIM=4096 -o pan pan.c
  ./pan -E -n -m2000000 -w24 >report
  if grep -q 'assertion violated' report; then
    result=fails
  elif grep -qE 'not completed|too small' report || ! grep -q 'errors: 0' report; then
    result=unfinished
  fi
  printf '%s %10s states  %s\n' "$result" "$(awk '/states, stored/ {print $1}' report)" "${*:2}"
  [[ "$result" == "$1" ]]
}

three_replicas=(replication MEMBERS=3 FIRST_SET=7)
two_and_a_spare=(replication MEMBERS=3 FIRST_SET=3)

check_model holds "${three_replicas[@]}" EPOCHS=4 WRITES=3 RECOVERY
check_model holds "${two_and_a_spare[@]}" EPOCHS=4 WRITES=3 RECOVERY
check_model holds "${three_replicas[@]}" EPOCHS=3 WRITES=3 SEARCH
check_model holds "${two_and_a_spare[@]}" EPOCHS=3 WRITES=3 SEARCH
check_model holds deduplication
check_model holds resize VERSIONS=5 WRITES=2
check_model fails "${three_replicas[@]}" EPOCHS=3 WRITES=3 NO_FSYNC
check_model fails "${three_replicas[@]}" EPOCHS=3 WRITES=3 NO_EPOCH_CHECK
check_model fails deduplication NO_WAIT
for check in NO_VERSION_CHECK NO_SEQUENCE_CHECK NO_READ_CHECK; do
  check_model fails resize VERSIONS=5 WRITES=2 "$check"
done
