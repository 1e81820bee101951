# shellcheck shell=bash

expect_calls() {
	stat_of
	expect ".calls.fi_cntr_add == $1 and all(.processes[]; .complete)"
	expect "[.processes[].ending] == $2"
}

no_rings() {
	! compgen -G 'tapes/*.ring' >/dev/null || fail "rings were left behind"
}

preloaded() {
	rm -rf tapes
	expect_status "$1" env FABTAPE_OUTPUT=tapes LD_PRELOAD="$BUILD/lib/fabtape/libfabtape.so" "${@:2}"
}

test_sigkill_loses_nothing() {
	record 137 -- endings killed sockets
	expect_calls 5000 '["signal 9"]'
	no_rings
	preloaded 137 endings killed sockets
	expect_calls 5000 '["killed"]'
}

test_exits_drain_the_rings() {
	preloaded 7 endings _exit sockets
	expect_calls 5000 '["exit 7"]'
	no_rings
	preloaded 0 endings exit sockets
	expect_calls 5000 '["exit 0"]'
	no_rings
}

test_exec_ends_the_tape_unless_it_fails() {
	record 5 -- endings execs sockets
	expect_calls 10000 '["exec"]'
}

test_forked_child_gets_its_own_tape() {
	record 0 -- endings forks sockets
	expect_calls 15000 '["exit 0", "exit 0"]'
	check 0
	expect 'steady_findings == []'
}

test_closed_descriptors_and_changed_directory() {
	record 0 -- endings closes_everything sockets
	expect_calls 10000 '["exit 0"]'
}

test_failed_getinfo_shows_its_hints_on_both() {
	record 1 -- endings no_provider psm9
	dump_of --call hints --call fi_getinfo
	expect '.[0].provider == "psm9" and .[0].caps == "FI_TAGGED|FI_ATOMIC"'
	expect 'length == 2 and .[1].result == "FI_ENODATA"'
}

test_trouble_is_told_once_and_does_no_harm() {
	touch tapes.file
	expect_status 7 env FABTAPE_OUTPUT=tapes.file/below LD_PRELOAD="$BUILD/lib/fabtape/libfabtape.so" \
		endings _exit sockets 2>error.txt
	[ "$(grep -c 'goes on unrecorded' error.txt)" = 1 ] || fail "$(cat error.txt)"

	mkdir small
	mount -t tmpfs -o size=264k tmpfs small
	expect_status 0 fabtape record -o small -- endings closes_everything sockets 2>error.txt
	report_of 0 fabtape check small
	umount small
	[ "$(grep -c 'No space left' error.txt)" = 1 ] || fail "$(cat error.txt)"
	expect 'kinds_but_bandwidth("warning") == ["incomplete-tape"]'
}

test_only_listed_variables_are_kept() {
	SLURM_JWT=hunter2 FI_AUTH_TOKEN=hunter2 FI_TCP_TX_SIZE=64 record 7 -- endings _exit sockets
	dump_of --call setting
	expect 'any(.[]; .name == "FI_TCP_TX_SIZE") and all(.[]; .value != "hunter2")'
}

test_shim_exports_only_what_it_intercepts() {
	local shim=$BUILD/lib/fabtape/libfabtape.so
	nm -D --defined-only "$shim" | awk '$2 != "A" { print $3 }' >symbols.txt
	grep -q '^fi_getinfo@FABRIC_1.3$' symbols.txt
	! grep -Ev '^(fi_(getinfo|fabric2?)@FABRIC|ibv_.*@IBVERBS|rdma_.*@RDMACM|(mlx[45]|efa)dv_.*@|f?exec|(_[eE]xit|dlclose|dlvsym|fi_prov_ini|__asan_default_options)$)' symbols.txt |
		grep -Ev '^(sig[a-z]+|.*signal|pthread_sigmask|syscall|ioctl|.*longjmp.*|(set|swap)context|P?MPI_Abort|shmem_global_exit)$' || fail "other exports"
	readelf -d "$shim" "$BUILD/bin/fabtape" >dynamic.txt
	! grep 'NEEDED.*\(fabric\|unwind\)' dynamic.txt || fail "libfabric or libunwind is linked"
}
