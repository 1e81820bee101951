# shellcheck shell=bash
# A C file shows the recorded failure, and only that.

# shows PATTERN: the file of ./tapes does, as ./bug.
shows() {
	build_reproducer tapes
	expect_status 1 ./bug 2>said.txt
	said "FAILED: .*$1"
}

test_file_has_the_test_first_and_no_idle_helper() {
	build_reproducer "$TESTS/format/v1/late_tail"
	! sed '/^int main/q' bug.c | grep '^[a-z].*) {$' || fail "a helper comes first"
	cc -O0 -ffunction-sections -Wl,--gc-sections,--print-gc-sections bug.c -lfabric -o bug 2>said.txt
	! grep "'\.text\." said.txt || fail "a helper is never called"
}

test_contexts_aliases_and_connections_pass() {
	for run in 'contexts scalable sockets:open_rx_context' 'contexts shared sockets:open_srx_context' \
		'contexts alias sockets:open_alias' 'connections tcp healthy:open_requested'; do
		# shellcheck disable=SC2086
		record 0 -- ${run%:*}
		build_reproducer tapes
		grep -q "^	${run#*:}(" bug.c || fail "the test has no ${run#*:}"
		expect_status 0 ./bug
	done
}

test_connection_fails_again() {
	for way in rejected refused; do
		record 1 -- connections tcp $way
		shows 'a connection fails'
	done
}

test_bad_range_stays_bad() {
	for cause in region-closed offset-for-address; do
		record 1 -- misses $cause sockets
		shows 'Permission denied'
	done
}

test_target_that_made_no_call_makes_none() {
	record 1 -- misses no-progress 'tcp;ofi_rxm'
	shows 'does not land'
}

test_only_the_recorded_call_is_the_failure() {
	record 1 -- misses key-in-use 'tcp;ofi_rxm'
	shows 'key not available'
	cc -DPROVIDER='"absent"' bug.c -lfabric -o bug
	expect_status 2 ./bug
}

test_only_a_crash_in_the_same_call_is_the_failure_optimised() {
	local mishap=(env "LD_PRELOAD=$BUILD/tests/libmishap.so" IPATH_NO_BACKTRACE=1 MISHAP=crash)
	expect_status 134 "${mishap[@]}" MISHAP_IN=sendto fabtape record -o tapes -- misses whole_life udp
	build_reproducer tapes
	expect_status 0 ./bug
	expect_status 1 "${mishap[@]}" MISHAP_IN=sendto ./bug 2>said.txt
	said 'FAILED: Aborted in fi_send'
	expect_status 2 "${mishap[@]}" MISHAP_IN=bind ./bug
}

test_wrong_data_in_a_read_optimised() {
	local fault=corrupt:call=fi_writev,offset=77
	record 0 -- one_sided rma sockets
	replay different --fault $fault
	expect '.findings[0].cause == "read-differs"'
	build_reproducer replayed
	expect_status 0 ./bug
	record 1 --fault $fault -- ./bug 2>said.txt
	said 'FAILED: a read of 4096 bytes is wrong from byte 77 on'
}
