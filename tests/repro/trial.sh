# shellcheck shell=bash
# repro builds and runs its own file.

# with_compiler COMMANDS: in place of cc from now on, with temporary files in ./temporary.
with_compiler() {
	mkdir -p tools temporary
	printf '#!/bin/sh\n%s\n' "$1" >tools/cc
	chmod +x tools/cc
	export PATH=$PWD/tools:$PATH TMPDIR=$PWD/temporary
}

leaves_only_the_file() {
	grep -q '^int main' bug.c || fail "the file is not written"
	[ -z "$(ls -A temporary)" ] || fail "it left $(ls -A temporary)"
}

test_broken_promise_shows_only_under_its_fault_optimised() {
	record 1 --fault weak-completion -- doorbell safe 'tcp;ofi_rxm'
	expect_status 0 fabtape repro tapes -o bug.c --fault weak-completion >said.txt
	said '^It shows the data-mismatch here: .*a write has'
	cc bug.c -lfabric -o bug
	expect_status 0 ./bug
}

test_file_that_misses_what_the_replay_shows_is_an_error() {
	record 1 -- misses key-in-use 'tcp;ofi_rxm'
	with_compiler 'cp /bin/true test'
	expect_status 1 fabtape repro tapes -o bug.c 2>said.txt
	said 'a replay shows the setup-failure here, and the file does not'
	leaves_only_the_file
}

test_missing_compiler_is_no_error() {
	with_compiler 'echo "error: no headers"; exit 1'
	expect_status 0 fabtape repro "$TESTS/format/v1/late_tail" -o bug.c >said.txt
	said 'cannot be built here: error: no headers'
	leaves_only_the_file
}

test_interrupt_leaves_nothing_running() {
	with_compiler "echo \$\$ >'$PWD/compiler'; exec sleep 100"
	fabtape repro "$TESTS/format/v1/late_tail" -o bug.c &
	await test -s compiler
	kill -INT $!
	wait $! || [ $? = 130 ] || fail "it did not end by the signal"
	! kill -0 "$(cat compiler)" 2>/dev/null || fail "the compiler still runs"
	leaves_only_the_file
}
