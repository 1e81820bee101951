# shellcheck shell=bash
# `reproduced` is for the same failure: its kind, its cause, and its calls in their roles.

test_same_kind_with_another_cause_is_different() {
	record 1 --fault late-tail:offset=8880,ms=500 -- doorbell safe 'tcp;ofi_rxm'
	replay different --fault corrupt:call=fi_senddata,offset=9
	expect '.caveat | test("recording has a data-mismatch .write-differs. .* replay a data-mismatch .message-differs.")'
	replay reproduced --fault corrupt:call=fi_senddata,offset=9 --finding data-mismatch
}

# shm crashes on an option that is set before the endpoint is enabled.
test_crash_that_comes_back_is_the_providers_optimised() {
	on_1_17 || skip "only libfabric 1.17 has this crash"
	record '1|139' -- messages multi_receive shm
	check 1
	expect '.findings[0] | .kind == "crash" and .roles.setup == "fi_setopt" and .blame == "unknown"'
	replay reproduced
	expect '.findings[0] | .blame == "provider" and says("own buffers")'
	expect_status 0 fabtape shrink tapes -o small >said.txt
	said 'it is clean on tcp'

	record 0 -- messages multi_receive 'tcp;ofi_rxm'
	replay different --provider shm
	expect 'kinds("error") == ["crash"] and .findings[0].blame == "unknown"'
}

test_crash_that_stays_away_points_at_the_programs_buffers_optimised() {
	record 1 -- crashes faults_in_a_call shm
	replay clean
	expect '.caveat | test("pointers")'
}
