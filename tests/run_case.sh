#!/bin/bash
# run_case.sh BUILD SCRIPT FUNCTION system|second|guest [FOLDER-OF-LIBFABRIC-2]
# Runs one test in a scratch folder, with its own loopback, processes and /dev/shm.
set -euo pipefail

if [ "$$" != 1 ]; then
	isolate=(unshare --mount --pid --fork --kill-child --mount-proc)
	# The guest is a network of its own, and its devices are on it.
	[ "$4" = guest ] || isolate+=(--net)
	[ "$(id -u)" = 0 ] || isolate+=(--map-root-user)
	if ! "${isolate[@]}" true; then
		echo "skipped: this machine does not allow namespaces"
		exit 77
	fi
	exec "${isolate[@]}" "$0" "$@"
fi

build=$(realpath "$1")
script=$(realpath "$2")
tests=$(dirname "$(realpath "$0")")
scratch=$(mktemp -d)
FAILURES=$scratch/failures
trap '[ ! -e "$FAILURES" ] || cat "$FAILURES" >&2; rm -rf "$scratch"' EXIT
cd "$scratch"
ip link set lo up
mount -t tmpfs tmpfs /dev/shm
# The verbs provider searches it for GPU support in every process, which takes longer than most tests.
[ ! -e /proc/kallsyms ] || mount --bind /dev/null /proc/kallsyms

# shellcheck source=tests/harness.sh
. "$tests/harness.sh"
if [ "$4" = second ]; then
	[ -e "${5:-}/libfabric.so.1" ] || skip "libfabric 2.x is not installed"
	export LD_LIBRARY_PATH=$5
fi
export LIBFABRIC2=${5:-} BUILD=$build TESTS=$tests TMPDIR=$scratch PATH=$build/bin:$build/tests:$PATH
export ASAN_OPTIONS=handle_segv=0:exitcode=99 UBSAN_OPTIONS=exitcode=99
export LSAN_OPTIONS=suppressions=$tests/leaks.supp:print_suppressions=0

# shellcheck disable=SC1090
. "$script"
# In a subshell, so that the trap does not inherit a redirection from a failing test.
("$3")
