#!/bin/bash
# run_guest.sh BUILD SCRIPT [PATTERN]
# Runs the tests of a script, or those that match, in one boot of a guest with Soft-RoCE.
set -euo pipefail

build=$(realpath "$1")
script=$(realpath "$2")
tests=$(dirname "$(realpath "$0")")

if [ -z "${IN_GUEST:-}" ]; then
	if ! command -v qemu-system-x86_64 >/dev/null || [ "$(uname -m)" != x86_64 ]; then
		echo "skipped: the guest needs qemu-system-x86 on an x86-64 Debian"
		exit 77
	fi
	scratch=$(mktemp -d)
	trap 'rm -rf "$scratch"' EXIT
	cd "$scratch"
	"$tests/rdma-vm" -m 3072 -t 560 -- env IN_GUEST=1 "$tests/run_guest.sh" "$build" "$script" "${3:-}"
	exit
fi

failures=0
while read -r name; do
	start=$SECONDS
	if "$tests/run_case.sh" "$build" "$script" "$name" guest >/dev/shm/log 2>&1 </dev/null; then
		echo "passed: $name ($((SECONDS - start)) s)"
	else
		cat /dev/shm/log
		echo "FAILED: $name"
		failures=$((failures + 1))
	fi
done < <(grep -Eo "^test_[a-z0-9_]+" "$script" | grep -E "${3:-.}")
[ $failures = 0 ]
