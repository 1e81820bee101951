# shellcheck shell=bash

# hang SCENARIO PROVIDER: records it, lets it wait, and kills it.
hang() {
	rm -rf tapes
	: >said.txt
	fabtape record -o tapes -- hangs "$@" >said.txt &
	await grep -q waiting said.txt
	sleep 2
	kill -TERM $!
	await all_gone
	check 1
	expect 'kinds("error") == ["stall"]'
}

test_root_of_64_processes_leads_one_screen() {
	expect_status 0 "$BUILD/tests/synthetic/synthetic_test" stall root_of_64_processes tapes
	fits_a_screen fabtape check tapes
	head -n 1 said.txt | grep -q 'error: stall (63 processes): .* for rank 37, which was away' || fail "$(cat said.txt)"
	fabtape check --all tapes >said.txt || true
	said '^rank 63: blocked in line [0-9]+; waits for a message for fi_recv'
}

test_no_receive_posted() {
	hang no_receive 'tcp;ofi_rxm'
	expect '.findings[0] | .blame == "application" and says("rank 1 has no receive posted")'
	replay reproduced
}

test_receiver_that_does_not_poll() {
	hang computing_receiver 'tcp;ofi_rxm'
	expect '.findings[0] | says("rank 1 made no call after the post") and says("for rank 1, which was (computing|away|asleep)")'
	replay reproduced
}
