#!/usr/bin/env bash
# Runs etcd, some workers and a gateway on loopback until interrupted. Data and logs stay in DIR.
#   ops/local-cluster.sh DIR [--workers 3] [--replicas 3] [--shards 12] [--port 7420]
# The gateway takes PORT, etcd the next two ports, and the workers those that follow.
set -euo pipefail
root="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
print_usage() {
  sed -n '2,4s/^# //p' "${BASH_SOURCE[0]}" >&2
  exit 2
}

dir="" workers=3 replicas="" shards=12 port=7420
while (($#)); do
  case "$1" in
    --workers | --replicas | --shards | --port)
      [[ "${2:-}" =~ ^[1-9][0-9]*$ ]] || print_usage
      declare "${1#--}=$2"
      shift
      ;;
    -*) print_usage ;;
    *) [[ -z "$dir" ]] || print_usage; dir="$1" ;;
  esac
  shift
done
[[ -n "$dir" ]] || print_usage
: "${replicas:=$((workers < 3 ? workers : 3))}"
((replicas <= workers)) || { echo "--replicas $replicas exceeds --workers $workers" >&2; exit 2; }

whorl="$root/whorl"
"$whorl" --version  # In a checkout, this builds it if need be.
if [[ -x "$root/dev" ]]; then
  etcd_program="$("$root/dev" exec bash -c 'type -P etcd')"
else
  etcd_program="$(type -P etcd)" || { echo "put etcd on PATH" >&2; exit 2; }
fi
gateway="127.0.0.1:$port" etcd="127.0.0.1:$((port + 1))" peers="http://127.0.0.1:$((port + 2))"
mkdir -p "$dir"

pids=()
stop_processes() {
  for ((i = ${#pids[@]} - 1; i >= 0; i--)); do
    kill "${pids[i]}" 2>/dev/null || true
    wait "${pids[i]}" 2>/dev/null || true
  done
}
trap stop_processes EXIT
trap 'exit 0' INT TERM

# start_process NAME READY COMMAND...: runs the command, and waits until its log contains the text READY.
start_process() {
  local log="$dir/$1.log"
  : >"$log"
  "${@:3}" >>"$log" 2>&1 &
  pids+=($!)
  until grep -q "$2" "$log"; do
    kill -0 $! 2>/dev/null || { tail -n 5 "$log" >&2; echo "$1 did not start" >&2; exit 2; }
    sleep 0.1
  done
  echo "$1: process $!"
}

start_process etcd "ready to serve client requests" "$etcd_program" --data-dir "$dir/etcd" \
  --listen-client-urls "http://$etcd" --advertise-client-urls "http://$etcd" \
  --listen-peer-urls "$peers" --initial-advertise-peer-urls "$peers" \
  --initial-cluster "default=$peers"
"$whorl" cluster init --etcd "$etcd" --shards "$shards" --replicas "$replicas"
for ((n = 1; n <= workers; n++)); do
  start_process "worker$n" listening "$whorl" serve --role worker --etcd "$etcd" --data "$dir/worker$n" \
    --listen "127.0.0.1:$((port + 2 + n))"
done
start_process gateway listening "$whorl" serve --role enrollment,coordinator --etcd "$etcd" \
  --listen "$gateway"
"$whorl" cluster status --server "$gateway" --wait
echo "Serving on $gateway, with etcd on $etcd. Press Ctrl-C to stop."
wait
