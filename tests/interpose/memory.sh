# shellcheck shell=bash
# The recorder reads the program's memory, and the program never finds out.

looks() {
	dump_of --call look
	jq '[.[] | select(.round == 0)]' report.json >first.json
	mv first.json report.json
}

test_buffer_that_a_counter_gave_back_on_both() {
	record 0 -- shifting_memory counted 'tcp;ofi_rxm'
	check 0
	expect 'steady_findings == []'
	expect_payloads 3 0 3
	fabtape check tapes >said.txt
	said 'knew that it was over'
}

test_write_that_a_counter_showed() {
	record 0 -- shifting_memory counted_write sockets
	check 0
	expect_payloads 1 0 1
}

test_pages_that_a_message_did_not_need_stay_out() {
	record 0 -- shifting_memory short_message tcp
	check 0
	expect_payloads 1 0 0
}

test_looks_bring_no_page_in() {
	record 0 -- shifting_memory untouched tcp
	looks
	expect 'length == 110 and all(.len <= 65536)'
	record 0 -- shifting_memory file_on_disk tcp
	looks
	expect 'length == 0'
}

test_look_behind_an_empty_message_ends_with_the_head() {
	record 0 -- doorbell mostly_empty 'tcp;ofi_rxm'
	check 0
	expect_payloads 8 0 0
	looks
	expect 'map(.len == 65536) == [true, false, false, true, false, false] and all(.len == 65536 or .len <= 1024)'
}

test_recorder_does_not_wait_for_a_pager() {
	local status=0
	shifting_memory paged_on_demand tcp || status=$?
	[ $status != 77 ] || skip "userfaultfd is not allowed here"
	record 0 -- shifting_memory paged_on_demand tcp
	looks
	expect 'length == 0'
	record 0 -- shifting_memory missing_tail tcp
	check 0
	expect '.payloads.verified >= 1'
}

test_page_that_a_message_did_not_need_never_faults() {
	record 0 -- shifting_memory protected_tail tcp
	check 0
	expect_payloads 10 0 10
}

# The bound is by the tape's own clock, and so holds however slow the machine is.
test_cq_data_is_a_length_only_on_trial() {
	record 0 -- shifting_memory serial_numbers tcp
	looks
	expect '.[0].len == 16777216 and (map(select(.len > 65536).len) | add) <= 2 * 16777216 + (.[-1].time - .[0].time) * 1e9 / 4'
}

test_looks_keep_to_their_budget() {
	record 0 -- shifting_memory long_lengths tcp
	looks
	expect 'length == 200 and .[0].len == 16777216 and any(.len == 0)'
}

test_late_tail_in_untouched_shared_memory() {
	[ "$(awk '$1 ~ /^Swap(Total|Free):/ { print $2 }' /proc/meminfo | uniq | wc -l)" = 1 ] || skip "swap is in use"
	record 1 --fault late-tail:offset=200000,ms=5000 -- shifting_memory first_write 'tcp;ofi_rxm'
	check 1
	expect '.findings[0] | .kind == "data-mismatch" and .nature == "stale" and .offset <= 200000 and .offset > 197000'
}

unreadable() {
	dump_of --call fi_cq_read
	expect "map(select(.sum == \"unreadable\")) | length == $1"
	check 0
}

test_memory_that_is_taken_away() {
	record 0 -- own_faults taken_away tcp
	unreadable 3
	expect_payloads 3 0 3
	record 0 --payload full -- own_faults taken_away tcp
	unreadable 3
}

test_memory_that_is_taken_away_where_a_fault_would_kill_optimised() {
	record 0 -- own_faults blocked tcp
	unreadable 3
	expect_payloads 4 0 3
	record 0 -- own_faults blocked_by_syscall tcp
	unreadable 3
	for scenario in ignored handler_set_by_syscall handler_set_unseen; do
		record 0 -- own_faults $scenario tcp
		unreadable 1
	done
}

test_programs_own_handler_optimised() {
	record 0 -- own_faults own_handler tcp
	unreadable 3
}

test_programs_own_crashes_optimised() {
	ulimit -c 0
	for scenario in crashes:139 killed:139 handles_once:139 overflows:42; do
		expect_status "${scenario#*:}" own_faults "${scenario%:*}" tcp >untraced.txt
		record "${scenario#*:}" -- own_faults "${scenario%:*}" tcp >said.txt
		diff untraced.txt said.txt
		dump_of --call fi_cq_read
		expect 'any(.sum == "unreadable")'
	done
}

test_valgrind_finds_nothing_in_the_shim_optimised() {
	for program in 'traffic stream' 'shifting_memory unset'; do
		# shellcheck disable=SC2086
		record 0 -- valgrind -q --num-callers=1 --fullpath-after= $program sockets 2>said.txt
		! grep -E 'libfabtape|xxhash|/(runtime|interpose|format)/' said.txt || fail "valgrind blames the shim"
		check 0
		expect '.payloads.verified > 0'
	done
}

# The program leaves its objects open.
test_valgrind_finds_no_leak_in_the_shim_optimised() {
	record 0 -- valgrind -q --leak-check=full --num-callers=2 --fullpath-after= shifting_memory unset sockets 2>said.txt
	! grep -E 'libfabtape|/(runtime|interpose|format)/' said.txt || fail "valgrind blames the shim"
}

with_cache() {
	ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 LD_PRELOAD=$BUILD/tests/libregion_cache.so "$@"
}

test_region_that_is_opened_twice_on_both() {
	with_cache record 0 -- shared_regions outlives_first_close tcp
	check 0
	expect 'steady_findings == []'
	expect_payloads 3 0 0
	replay clean
	expect_payloads 3 0 0
	build_reproducer tapes
	expect_status 0 ./bug
}

test_region_that_threads_open_at_once() {
	with_cache record 0 -- shared_regions threads tcp
	stat_of
	expect '.calls.fi_mr_reg == 60000 and .calls.fi_close == 60000'
	check 0
	expect 'steady_findings == []'
	replay clean --pace fast
}
