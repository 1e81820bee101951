# shellcheck shell=bash
# A replay keeps the recorded order, whatever it does to be quick.

# Each sends to itself under its own tag, so the tags show the order in which the threads ran.
test_thousand_threads_take_their_turns_optimised() {
	record 0 -- crowd threads shm
	replay clean
	expect '.payloads == {verified: 10000, mismatched: 0, unverified: 0}'
	jq -e '.order_given_up == 0' report.json >/dev/null || skip "the machine was too busy to keep the order"
	for run in tapes replayed; do
		fabtape dump $run --call fi_tsend --json | jq 'select(.result == 0).tag' >$run.txt
	done
	# Two calls of one instant have no order.
	[ "$(diff tapes.txt replayed.txt | grep -c '^<')" -lt 100 ] || fail "the threads sent in another order"
}

posts_of_rank_0() {
	fabtape dump replayed --process 0 --call fi_send --call fi_write --call fi_recv --json | jq -s . >report.json
}

test_first_transmit_is_tried_when_the_program_first_did() {
	for call in send write; do
		record 0 -- crowd first_$call 'tcp;ofi_rxm'
		replay clean
		expect_payloads 1 0 0
		posts_of_rank_0
		expect ".[0].call == \"fi_$call\" and .[0].result == \"FI_EAGAIN\" and
			(map(select(.result == 0).call) == [\"fi_recv\", \"fi_$call\"])"
		# This provider takes it at once, and must not get it twice.
		replay clean --provider sockets
		expect_payloads 1 0 0
		posts_of_rank_0
		expect "map(.call) == [\"fi_$call\", \"fi_recv\"]"
	done
}

# The header is the first transmit of its endpoint, and this provider takes it at the first try.
test_first_transmit_keeps_its_pointer() {
	record 0 -- doorbell safe 'tcp;ofi_rxm'
	replay clean --provider sockets
	expect_payloads 13 0 0
	# The bytes of those headers are on the new tapes, and are no payloads of a program.
	rm -r tapes
	mv replayed tapes
	replay clean
	expect_payloads 13 0 0
	[ "$(cat replayed/* | wc -c)" -lt 100000 ] || fail "the second replay recorded whole payloads"
}

test_receives_from_anybody_name_their_recorded_senders() {
	record 0 -- crowd anybody 'tcp;ofi_rxm'
	replay clean
	fabtape dump replayed --process 0 --call fi_av_insert --call fi_recv --json | jq -s . >report.json
	expect 'map(select(.call == "fi_recv").peer) == (map(select(.call == "fi_av_insert").peer) | [.[-1], .[-2]])'
}

test_writes_that_are_checked_early_are_all_verified() {
	ROUNDS=20 record 0 -- marathon writes tcp
	replay clean
	expect_payloads 1000 0 0
	replay different --fault corrupt:nth=500,offset=5
	expect '.payloads.mismatched == 1 and (.findings[0] | .kind == "data-mismatch" and .offset == 5)'
}
