#!/usr/bin/env bash
# Runs the benchmarks that use a server, at a tiny size, and checks their results but not their timings.
set -euo pipefail
unset WHORL_DATA
cd "$TEST_TMPDIR"
tools="$TEST_SRCDIR/$TEST_WORKSPACE/load-tests/benchmarks"
expect_output() { grep -E -- "$1" out || { cat out; echo "missing: $1"; exit 1; }; }

"$tools/scale" --work scale --subjects 30 --fingers 10 --probes 3 >out
expect_output 'bulk enrollment: 300 prints'
expect_output '10 synthetic fingers.* 3 of 3 found'
"$tools/scale" --work scale --subjects 31 --fingers 10 --probes 1 >out
expect_output 'bulk enrollment: 10 prints'

"$tools/load" national-id --work load --prints 300 --rate 40 --times 1 --seconds 1 --timeout 60 \
  --seed 1 >out
expect_output 'deduplicate new +[1-9][0-9]*( +[0-9.]+){5} +0 +0 +0 +- +0 +0$'  # No errors.

"$tools/load" border --work scale --gallery default >out 2>&1 && exit 1
expect_output 'was not created by the load generator'
