# shellcheck shell=bash
# Real faults of libfabric 1.17, from the recording to a C file.

need_1_17() {
	on_1_17 || skip "these are faults of libfabric 1.17"
}

# on_2 STATUS
on_2() {
	[ ! -e "${LIBFABRIC2:-}/libfabric.so.1" ] || LD_LIBRARY_PATH=$LIBFABRIC2 expect_status "$1" ./bug
}

# fails_with PATTERN
fails_with() {
	expect_status 1 ./bug 2>said.txt
	said "FAILED: .*$1"
}

test_two_senders() {
	need_1_17
	record 1 -- env FI_OFI_RXM_USE_RNDV_WRITE=1 provider_bugs two_senders 'tcp;ofi_rxm'
	build_reproducer tapes
	fails_with 'wrong bytes of 1048576'
	on_2 0
	# On a busy machine a short pause can pass without a poll. The first sender must still lie idle.
	sed -E '/meet\(500,/,/finish\(/ { /meet\(500,/! s/meet\(.*\)/meet(0, 0)/; /polling =/d }
		/POST\(fi_tsend\(ep\[1\]/ a meet(0, 0);
		/meet\(500, Q/ a meet(0, 0);' bug.c >hurried.c
	cc hurried.c -lfabric -o bug
	fails_with 'wrong bytes of 1048576'
}

test_lost_send() {
	need_1_17
	record 1 -- provider_bugs lost_send 'udp;ofi_rxd'
	build_reproducer tapes
	grep -Eq 'for \(uint64_t i = 0; i < [0-9]{3,};' bug.c || fail "the sends are not in loops"
	grep -q 'In the failure: .*fi_send' bug.c || fail "no comment marks the lost send"
	fails_with '1025 of 1501 completions'
	on_2 0
}

test_empty_send() {
	need_1_17
	record 1 -- provider_bugs empty_send shm
	journey stall
	expect '.operations == 2'
	grep -q 'op_flags = FI_DELIVERY_COMPLETE' bug.c || fail "the flag is not there by name"
	fails_with '0 of 1 completions'
	on_2 0
}

test_inject_data() {
	need_1_17
	record 1 -- provider_bugs inject_data 'udp;ofi_rxd'
	journey completion-mismatch
	fails_with 'CQ data is 0, not 0xabc'
	on_2 1
	# A rank at a time, as on two machines, and with another provider.
	cc -DPROVIDER='"tcp"' bug.c -lfabric -o bug
	timeout 60 ./bug 1 127.0.0.1 &
	expect_status 0 ./bug 0 127.0.0.1
	wait $!
}

test_early_doorbell() {
	need_1_17
	record 1 -- doorbell early 'tcp;ofi_rxm'
	build_reproducer tapes
	fails_with 'a write has'
}

test_healthy_runs_pass() {
	for run in 'doorbell safe sockets' 'traffic all_to_all tcp' 'one_sided rma sockets' 'traffic truncation_survived tcp'; do
		# shellcheck disable=SC2086
		record 0 -- $run
		build_reproducer tapes
		expect_status 0 ./bug
	done
}

test_failed_setup() {
	record 1 -- setups impossible_hint udp
	build_reproducer tapes
	grep -q 'hints->caps = FI_MSG | FI_RMA | FI_RMA_PMEM' bug.c || fail "the hints are not there"
	fails_with 'No data available'
}

test_text_never_becomes_code() {
	local program='evil*?\ #error ??'
	# Without debug information, a call site is named after its file.
	strip -o "$program" "$BUILD/tests/traffic"
	record 1 -- env 'FI_EVIL=");abort();("' "./$program" wrong_tag tcp
	build_reproducer tapes
	grep -q 'evil___ #error __' bug.c || fail "the site is not in a comment"
	! grep -qF -e '"FI_EVIL' -e ');abort' bug.c || fail "an unsafe variable is in the program"
	fails_with '1 of 2 completions'
}

test_what_a_c_file_cannot_check() {
	record 0 --recheck -- traffic changed_source sockets
	refuses 'cannot check for a buffer-reuse' fabtape repro tapes -o bug.c
	[ -z "$(find . -name 'bug.c*')" ] || fail "it left a file"
}

test_each_call_stays_itself() {
	record 0 -- one_sided atomics sockets
	build_reproducer tapes
	for call in fi_{,fetch_,compare_}atomic{,v,msg} fi_inject_atomic; do
		grep -q "POST($call(" bug.c || fail "$call is not in the program"
	done
	expect_status 0 ./bug
}

test_call_without_words_is_refused() {
	record 0 -- contexts deferred sockets
	expect_status 2 fabtape repro tapes -o bug.c 2>said.txt
	said 'a C file cannot have fi_queue_work'
	[ -z "$(find . -name 'bug.c*')" ] || fail "it left a file"
}

test_long_statement_is_whole() {
	local statement
	record 1 -- unusual every_flag udp
	expect_status 0 fabtape repro tapes -o bug.c --no-trial
	statement=$(tr -d '\t\n' <bug.c | grep -o 'hints->caps = FI_[^;]*;')
	[ ${#statement} -gt 512 ] || fail "it is short: $statement"
	[[ $statement =~ ^hints-\>caps\ =\ (FI_[A-Z_]+\ \|\ ?|0x[0-9a-f]+\ \|\ ?)+(FI_[A-Z_]+|0x[0-9a-f]+)\;$ ]] ||
		fail "it is cut: $statement"
}

test_message_still_comes_before_its_receive() {
	record 0 -- unusual late_receive tcp
	build_reproducer tapes
	# The meetings of one rank are those of the other, so their numbers give the order.
	awk '/^static void rank_/ { met = 0 } /^\tmeet\(/ { met++ }
		/POST\(fi_inject\(/ { sent = met } /POST\(fi_recv\(/ { received = met }
		END { exit !(sent && sent < received) }' bug.c || fail "no meeting keeps the order"
	expect_status 0 ./bug
}

# Its own send may complete before the message that announces the write.
test_messages_are_awaited_apart_from_transmits() {
	record 1 --fault late-tail:offset=8880,ms=500 -- doorbell safe 'tcp;ofi_rxm'
	build_reproducer tapes
	grep -B1 'expect_written(memory' bug.c | grep -q 'await(.*, MESSAGES);' || fail "a check follows no message"
	grep -q 'await(.*, TRANSMITS);' bug.c || fail "no transmit is awaited"
	expect_status 0 ./bug
}
