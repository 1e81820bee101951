# shellcheck shell=bash
# Faults on real providers, from the recording to its replay. The rules themselves are tested in synthetic/.

test_corrupt_message() {
	local fault=corrupt:call=fi_tsend,nth=4,offset=3000
	record 1 --fault $fault -- traffic stream tcp
	check 1
	expect_payloads 20 1 0
	expect '.findings[0] | .kind == "data-mismatch" and .offset == 2048 and .blame == "provider" and
		says("with tag 0x3 .* stream \\(traffic.c:[0-9]+\\)")'
	replay reproduced --fault $fault
	expect '.findings[0] | .offset == 3000 and .nature == "corrupt"'

	record 1 --payload full --fault $fault -- traffic stream tcp
	check 1
	expect '.findings[0].offset == 3000'
}

test_shared_buffers_are_no_mismatch_on_both() {
	for provider in tcp shm; do
		record 0 -- messages shared_buffers $provider
		check 0
		expect 'steady_findings == []'
		replay clean
		expect_payloads 16 0 0
	done
}

test_dropped_message() {
	record 1 --fault drop:call=fi_tsend,nth=5,count=2 -- traffic stream tcp
	check 1
	expect '[steady_findings[] | [.kind, .count]] == [["lost-message", 2]]'
	replay reproduced --fault drop:call=fi_tsend,nth=5,count=2
	replay clean
}

# The answer is on no tape, and its absence must not make a sound provider look guilty.
test_hang_behind_a_lost_message() {
	record 137 --fault drop -- traffic question_and_answer tcp
	await all_gone
	check 1
	expect '.findings[0].kind == "lost-message"'
	replay reproduced --fault drop
	replay clean
}

test_dropped_datagram_and_delayed_message_are_not_lost() {
	record 0 -- messages datagrams udp
	replay clean --fault drop:nth=3
	expect 'steady_findings == [] and .payloads.unverified == 1'
	record 0 --fault delay:call=fi_tsend,nth=2,ms=200 -- traffic stream tcp
	check 0
	expect_payloads 21 0 0
}

test_duplicate_completion() {
	record 0 --fault duplicate:call=fi_tsend,nth=2 -- traffic stream tcp
	check 1
	expect 'kinds("error") == ["duplicate-completion"]'
	replay reproduced --fault duplicate:call=fi_tsend,nth=2
	replay clean
}

test_failed_post() {
	record 0 -- traffic stream tcp
	replay diverged --fault fail:call=fi_tsend,nth=2,error=FI_ENOMEM
	expect '.stopped | test("fi_tsend failed with FI_ENOMEM")'
}

test_error_completion_on_both() {
	record 1 -- traffic truncation_fatal tcp
	check 1
	expect 'kinds("error") == ["error-completion"] and (.findings[0] | says("FI_ETRUNC"))'
	replay reproduced
	record 0 -- traffic truncation_survived tcp
	check 0
	expect 'kinds_but_bandwidth("note") == ["error-completion"]'
	replay clean
}

test_wrong_key() {
	record 1 -- one_sided wrong_key sockets
	check 1
	expect 'kinds("error") == ["rma-range"] and (.findings[0] | says("no region there has its key"))'
	replay reproduced
}

test_post_that_is_refused_for_ever() {
	record 1 -- one_sided refused 'tcp;ofi_rxm'
	check 1
	expect 'kinds("error") == ["stall"] and (.findings[0] | .cause == "no-progress" and says("refused with FI_EAGAIN"))'
	replay reproduced
	replay clean --provider sockets
	expect '.operations == 1'
}

test_near_miss() {
	record 1 -- traffic wrong_tag tcp
	check 1
	expect 'kinds("error") == ["stall"] and
		(.findings[0] | .blame == "application" and says("tag 0x13") and says("tag 0x11"))'
	replay reproduced --pace fast
}

test_hang_alive_and_killed() {
	fabtape record -o tapes -- traffic deadlock tcp >said.txt &
	await grep -q waiting said.txt
	sleep 1.5
	check 1
	expect '.findings[0] | .kind == "stall" and .count == 2 and says("still runs")'
	kill -TERM $!
	wait $! && fail "it survived"
	await all_gone
	check 1
	expect 'any(.findings[]; .kind == "stall" and says("killed"))'
	dump_of --call fi_cq_sread
	expect '.[-1].result == "unfinished"'
	replay reproduced
}

test_hang_that_is_killed_with_its_recorder() {
	fabtape record -o tapes -- traffic deadlock tcp >said.txt &
	await grep -q waiting said.txt
	sleep 2
	kill -KILL $!
	await all_gone
	check 1
	expect '.findings[0] | .kind == "stall" and says("was killed")'
}

test_replay_places_a_byte_in_a_short_message() {
	record 0 -- traffic stream tcp
	replay different --fault corrupt:size=8,offset=5
	expect '.findings[0] | .offset == 5 and .nature == "corrupt"'
	# The sender's bytes of a longer one are not on the tape, since its label gives them.
	record_pingpong -p shm -e rdm -S 100 -I 5
	replay different --fault corrupt:size=100,offset=70,nth=2
	expect '.findings[0] | .offset == 70 and .nature == "corrupt"'
}

test_changed_source_is_blamed_on_the_application_on_both() {
	record 0 -- traffic source_changed_early shm
	check 1
	expect 'kinds("error") == ["buffer-reuse"] and .findings[0].blame == "application"'
	replay reproduced
}

test_fault_in_heavy_traffic_is_blamed_on_the_provider() {
	record 0 --fault corrupt:size=1048576,nth=60,offset=500000 -- traffic flood shm
	check 1
	expect 'kinds("error") == ["data-mismatch"] and .findings[0].blame == "provider"'
}

test_source_that_is_gone_at_its_completion() {
	record 0 -- traffic source_unmapped_early tcp
	check 0
	expect_payloads 2 0 0
}

test_recheck_blames_the_application() {
	record 0 --recheck -- traffic changed_source tcp
	check 1
	expect 'kinds("error") == ["buffer-reuse"] and .findings[0].blame == "application"'
	replay reproduced
	record 0 --recheck -- traffic stream tcp
	check 0
}

# One tape is made to come from another host, whose clock is off.
test_replay_of_two_hosts() {
	record 0 -- doorbell safe sockets
	local tapes=(tapes/*.tape)
	shift_clock "${tapes[0]}" 40
	check 0
	expect_payloads 13 0 0
	replay clean
	expect_payloads 13 0 0
}
