# shellcheck shell=bash

# On 1.17 the header overtakes the write. On 2.6 it is lucky.
test_early_doorbell_on_both() {
	need_known_version
	record '0|1' -- doorbell early 'tcp;ofi_rxm' >said.txt
	check '0|1'
	expect 'finding("ordering-hazard") | .count == 6 and .severity == "warning"'
	expect ".payloads.mismatched <= $(wc -l <said.txt) + 1"
	if on_1_17; then
		expect 'finding("data-mismatch") | .nature == "stale" and .blame == "application" and
			says("in its place stand (zeros|the bytes of)")'
		replay reproduced --repeat 3
	fi
	replay reproduced --finding ordering-hazard
}

test_safe_doorbell_on_both() {
	record 0 -- doorbell safe 'tcp;ofi_rxm'
	check 0
	expect 'steady_findings == []'
	expect_payloads 13 0 0
	replay clean
	replay different --fault late-tail:offset=8880,ms=500
	expect '.findings[0] | .kind == "data-mismatch" and .offset == 8880 and .nature == "stale" and
		.blame == "provider" and says("FI_DELIVERY_COMPLETE and its completion had been read")'
}

test_tape_moves_to_other_providers() {
	record 0 -- doorbell safe sockets
	for provider in shm tcp; do
		replay clean --provider $provider
		expect_payloads 13 0 0
	done
}

test_late_tail_is_found_from_the_evidence() {
	record 1 --fault late-tail:offset=8880,ms=500 -- doorbell safe 'tcp;ofi_rxm'
	check 1
	expect '.findings[0] | .kind == "data-mismatch" and .nature == "stale" and
		.offset <= 8880 and .offset > 8880 - 512'
	replay clean
	expect '.caveat | test("--fault late-tail:offset=")'
	replay reproduced --fault late-tail:offset=8880,ms=500
}

# Neither zeros nor an earlier write explain the bytes; only the second look shows them stale.
test_range_that_the_target_filled_itself() {
	record '0|1' --fault late-tail:offset=8880 -- doorbell refilled 'tcp;ofi_rxm'
	check 1
	expect 'any(.findings[]; .nature == "stale" and says("the right bytes were there"))'
}

test_weak_completion() {
	on_1_17 || skip "only libfabric 1.17 is known to lose this race"
	record 1 --fault weak-completion -- doorbell safe 'tcp;ofi_rxm'
	check 1
	expect 'kinds_but_bandwidth("warning") - ["early-completion"] == [] and
		(finding("data-mismatch") | .nature == "stale" and .blame == "provider")'
	replay reproduced --fault weak-completion --repeat 3
}

test_corrupt_write() {
	record 1 --fault corrupt:call=fi_write,nth=3,offset=30000 -- doorbell safe 'tcp;ofi_rxm'
	check 1
	expect '.payloads.mismatched == 1 and (.findings[0] | .nature == "corrupt" and
		.offset <= 30000 and .offset > 30000 - 512)'
}

test_replay_verifies_writes_that_nothing_announced() {
	record 0 -- one_sided rma sockets
	replay different --fault corrupt:call=fi_writev,offset=77
	expect 'any(.findings[]; .offset == 77 and says("fi_writev"))'
	expect 'any(.findings[]; says("in a read of 4096 B"))'
}
