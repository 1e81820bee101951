# shellcheck shell=bash
# Snapshots, --readback and flags, on real providers.

test_snapshot_finds_a_damaged_put() {
	healthy 2 0 remote_memory one_put 'tcp;ofi_rxm'
	record 1 --fault corrupt:size=262144,offset=100000 -- remote_memory one_put 'tcp;ofi_rxm'
	check 0
	expect 'finding("data-mismatch") | .severity == "warning" and .offset <= 100000 and .offset > 97000'
	expect_status 0 fabtape bundle tapes -o bug.tgz
	report_of 0 fabtape check bug.tgz
	expect '.findings[0].cause == "write-differs"'
}

test_snapshot_of_a_sparse_segment_is_small() {
	record 0 -- remote_memory sparse_segment 'tcp;ofi_rxm'
	check 0
	expect_payloads 1 0 0
	[ "$(cat tapes/*.tape | wc -c)" -lt 100000 ] || fail "the tapes are large"
}

test_last_line_tells_of_unverified_traffic() {
	record 0 -- remote_memory rounds 'tcp;ofi_rxm'
	fabtape check tapes | tail -1 >said.txt
	said 'Most of the traffic was not verified: fabtape record --readback'
}

test_readback_verifies_all_and_is_not_replayed_on_both() {
	record 0 --readback -- remote_memory rounds 'tcp;ofi_rxm'
	check 0
	expect '.payloads == {verified: 17, mismatched: 0, unverified: 0} and .operations == 18'
	replay clean
	expect '.operations == 18'
}

test_readback_finds_damage_in_a_run_that_ends_well() {
	record 0 --readback --fault corrupt:call=fi_write,nth=3,offset=600 -- remote_memory rounds shm
	check 0
	expect 'steady_findings | length == 1 and .[0].cause == "write-differs" and .[0].count == 1'
}

test_readback_moves_no_counter() {
	record 0 --readback -- remote_memory counting_target sockets
	dump_of --call readback
	expect 'length == 0'
}

test_readback_gives_up_on_a_target_that_sleeps() {
	record 0 --readback -- remote_memory sleeping_target 'tcp;ofi_rxm'
	check 0
	expect '.unverified_reasons["it could not be read back safely, or in time"] >= 7'
}

test_flag_that_overtakes_is_reproduced() {
	on_1_17 || skip "this needs the shm of libfabric 1.17"
	record 1 -- remote_memory flag_behind_data shm
	check 0
	expect '.findings[0].cause == "flag-unordered"'
	replay reproduced --repeat 3
	expect '.findings[0] | .kind == "data-mismatch" and .blame == "application"'
	build_reproducer tapes
	expect_status 1 ./bug
}

test_races_on_the_same_bytes_are_reproduced() {
	for scenario in two_writes read_behind_write; do
		record 1 --fault delay:call=fi_write -- remote_memory $scenario 'tcp;ofi_rxm'
		replay reproduced --fault delay:call=fi_write --repeat 2
		expect '.findings[0] | .cause == "older-write" and .blame == "application"'
	done
	record 1 --fault delay:call=fi_write -- remote_memory ordered_writes 'tcp;ofi_rxm'
	replay reproduced --fault delay:call=fi_write --repeat 2
	expect '.findings[0].blame != "application"'
}

test_replay_tells_damage_from_lateness() {
	local fault=corrupt:call=fi_write,offset=1000
	record 1 --fault $fault -- remote_memory read_behind_write 'tcp;ofi_rxm'
	replay reproduced --fault $fault
	expect '.findings[0] | .nature == "corrupt" and .offset == 1000 and .blame == "provider"'
}

test_shared_memory_is_known_as_such() {
	record 0 --readback -- remote_memory sparse_segment 'tcp;ofi_rxm'
	dump_of --call end
	expect 'length == 2 and all(.[]; .stores_alone == 1)'
	record 0 --readback -- remote_memory shared_segment 'tcp;ofi_rxm'
	dump_of --call end
	expect 'length == 2 and all(.[]; .stores_alone != 1)'
}
