# shellcheck shell=bash

# hang SCENARIO [PROVIDER]: records it, lets it wait, and kills it.
hang() {
	rm -rf tapes
	: >said.txt
	fabtape record -o tapes -- hangs "$1" "${2:-tcp}" >said.txt &
	await grep -q waiting said.txt
	sleep 2
	kill -TERM $!
	await all_gone
	check 1
	expect 'kinds("error") == ["stall"]'
}

test_cycle() {
	hang ring
	expect '.findings[0] | .count == 5 and (.summary | test("^deadlock: rank 0 waits for rank 1, .* cycle of 5"))'
	expect '[.standstill[] | [.state, .waits_for]] == ([1, 2, 3, 4, 0] | map(["blocked", .]))'
	replay reproduced
}

test_root_of_64_processes_leads_one_screen() {
	FI_OFI_RXM_RX_SIZE=8 FI_OFI_RXM_TX_SIZE=8 FI_OFI_RXM_MSG_RX_SIZE=8 hang tree
	fits_a_screen fabtape check tapes
	head -n 1 said.txt | grep -q 'error: stall (63 times): .* for rank 37, which was \(asleep\|away\)' || fail "$(cat said.txt)"
	fabtape check --all tapes >said.txt || true
	said '^rank 63: blocked; waits for a message for fi_recv .* await_message_from \(hangs.c'
}

test_no_receive_posted() {
	hang no_receive 'tcp;ofi_rxm'
	expect '.findings[0] | .blame == "application" and says("rank 1 has no receive posted")'
	replay reproduced
}

test_receiver_that_does_not_poll() {
	hang computing_receiver 'tcp;ofi_rxm'
	expect '.findings[0] | says("rank 1 hardly polled") and says("for rank 1, which was (computing|away|asleep)")'
	replay reproduced
}

test_queue_that_nobody_polls() {
	hang wrong_queue
	expect '.findings[0] | .blame == "application" and says("a CQ that nobody polls")'
}

test_error_that_nobody_read() {
	hang unread_error
	expect '.findings[0] | .blame == "application" and says("nobody read it")'
}
