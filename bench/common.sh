# shellcheck shell=bash
# What the benchmarks share. Each prints a table for docs/performance.md.
set -euo pipefail

# fi_pingpong listens on every interface, so a benchmark gets a network with loopback only.
if [ "$$" != 1 ]; then
	(
		cd "$(dirname "$0")/.."
		. scripts/common.sh
		need_packages libfabric-bin iproute2 jq time openmpi-bin libopenmpi-dev
		build build -DBUILD_TESTING=ON
	)
	isolate=(unshare --net --pid --fork --kill-child --mount-proc)
	[ "$(id -u)" = 0 ] || isolate+=(--map-root-user)
	exec "${isolate[@]}" "$0" "$@"
fi
ip link set lo up
top=$(realpath "$(dirname "$0")/..")
PATH=$top/build/bin:$top/build/bench:$top/build/tests:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
tapes=$scratch/tapes

# runs COMMAND...: its output from each of RUNS runs
runs() {
	for _ in $(seq "${RUNS:-9}"); do
		"$@"
	done
}

heading() {
	printf '| %s ' "$@"
	printf '|\n%s|\n' "$(printf '|---%.0s' "$@")"
}

# row LABEL FIGURE...: each figure is a jq filter of one run's JSON, and is shown with its spread.
row() {
	local IFS=,
	jq -rs --arg name "$1" '
		def short: if fabs >= 100 then round else (if fabs >= 10 then 10 else 100 end) as $by | . * $by | round / $by end;
		def spread: sort | "\(.[length / 2 | floor] | short) (\(first | short) to \(last | short))";
		"| \([$name] + (map(['"${*:2}"']) | transpose | map(spread)) | join(" | ")) |"'
}

# latency COMMAND...: runs it as fi_pingpong's server and client, and gives microseconds per transfer
latency() {
	rm -rf "$tapes"
	timeout 120 "$@" >/dev/null 2>"$scratch/server.log" &
	for _ in $(seq 1000); do
		[ -z "$(ss -Hltn 'sport = 47592')" ] || break
		sleep 0.01
	done
	timeout 120 "$@" 127.0.0.1 2>"$scratch/client.log" | awk 'END { print $7 }'
	wait $!
}
