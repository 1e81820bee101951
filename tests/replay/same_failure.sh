# shellcheck shell=bash
# A replay makes the recorded failure happen, and mends nothing that this machine allows.

# comes_back CAUSE: of ./tapes, with nothing adapted.
comes_back() {
	check 1
	expect ".findings[0].cause == \"$1\""
	replay reproduced
	expect ".findings[0].cause == \"$1\" and .adapted == null"
}

# misses_again CAUSE PROVIDER
misses_again() {
	record 1 -- misses "$@"
	comes_back "$1"
}

is_clean_on_2() {
	[ ! -e "${LIBFABRIC2:-}/libfabric.so.1" ] || LD_LIBRARY_PATH=$LIBFABRIC2 replay clean
}

test_bad_key_stays_bad() {
	for cause in unknown-key other-domain region-closed right-missing; do
		misses_again $cause sockets
	done
}

test_bad_address_stays_bad() {
	for cause in past-the-end outside-region address-for-offset offset-for-address; do
		misses_again $cause sockets
	done
}

test_requested_keys_are_kept() {
	misses_again key-in-use 'tcp;ofi_rxm'
	expect '.findings[0] | says("asked for key 0x1234") and .roles.setup == "fi_mr_regattr"'
}

test_connection_that_is_refused_at_once() {
	record 1 -- connections sockets refused
	comes_back no-listener
}

test_peer_that_left_leaves_again() {
	record 1 -- hangs peer_gone 'tcp;ofi_rxm'
	comes_back peer-gone
}

test_wait_without_a_call_keeps_its_length() {
	misses_again no-progress 'tcp;ofi_rxm'
}

test_counter_is_awaited_for_the_same_value() {
	misses_again too-few-operations 'tcp;ofi_rxm'
}

test_counter_that_lacks_a_message() {
	record 1 -- misses starved_counter 'tcp;ofi_rxm'
	comes_back too-few-operations
	expect '.findings[0].roles.receive == "fi_recv"'
	build_reproducer tapes
	grep -q 'await(., 3' bug.c || fail "it does not await 3: $(grep await bug.c)"
}

test_error_that_the_program_left_stays_unread() {
	misses_again error-unread 'tcp;ofi_rxm'
}

test_wait_for_an_event_is_the_programs_own() {
	on_1_17 || skip "only the tcp provider of 1.17 needs a poll to see a shutdown"
	record 1 -- connections tcp shutdown
	comes_back shutdown-untold
	is_clean_on_2
}

test_wait_ends_when_what_was_owed_comes() {
	on_1_17 || skip "this is a bug of shm in 1.17"
	misses_again no-completion shm
	is_clean_on_2
}

# with_mishap crash|hang|kill FUNCTION COMMAND...
with_mishap() {
	LD_PRELOAD=$BUILD/tests/libmishap.so IPATH_NO_BACKTRACE=1 MISHAP=$1 MISHAP_IN=$2 "${@:3}"
}

test_call_that_crashed_is_made_again_optimised() {
	for place in bind:fi_endpoint sendto:fi_send recvmsg:fi_cq_read close:fi_close; do
		with_mishap crash "${place%:*}" record 134 -- misses whole_life udp
		with_mishap crash "${place%:*}" replay reproduced
		expect ".findings[0] | .cause == \"in-call\" and says(\"inside ${place#*:}\")"
	done
	replay clean
}

test_call_that_hung_is_made_again_optimised() {
	with_mishap kill close record 137 -- misses whole_life udp
	with_mishap hang close comes_back call-blocked
	expect '(.stopped | test("never returned")) and (.findings[0] | says("fi_close"))'
	replay clean
}

with_descriptors() {
	(
		ulimit -n "$1"
		"${@:2}"
	)
}

test_limit_that_strikes_earlier_ends_the_replay_alike() {
	with_descriptors 32 record 1 -- setups many_endpoints udp
	with_descriptors 28 comes_back file-limit
}
