# shellcheck shell=bash
# Our own programs: the corners of the API, real mistakes, and faults.

test_every_kind_of_request() {
	for piece in everything built shared_receives; do
		healthy 9 0 verbs_healthy $piece
	done
	record 0 --recheck --payload full -- verbs_healthy built
	check 0
	expect_payloads 9 0 0
	dump_of --call 'ibv_wr_*'
	expect 'any(.[]; .call == "ibv_wr_send_imm" and .data == "0xabc" and .send_flags == "IBV_SEND_SIGNALED" and
		(.site | test("send_all_kinds")))'
}

test_readback() {
	record 0 --readback -- verbs_healthy long_chain
	check 0
	expect_payloads 1500 0 0
	record 0 --readback -- verbs_healthy built
	record 1 --readback --fault corrupt:nth=700 -- verbs_healthy long_chain
	check 0
	expect 'steady_findings | map(.cause) == ["write-differs", "failed"]'
}

like_mlx5() {
	DRIVER=$BUILD/tests/liblike_mlx5.so LD_PRELOAD=$BUILD/tests/liblike_mlx5.so "$@"
}

test_xrc() {
	like_mlx5 record 0 -- verbs_healthy xrc
	check 0
	expect 'steady_findings == [] and .payloads.verified == 3'
	replay clean
	expect '.payloads.verified == 3 and .adapted == "XRC to RC with an SRQ"'
	HAS_XRC=1 like_mlx5 replay clean
	expect '.payloads.verified == 3 and .adapted == null'
	fabtape dump replayed --json | jq -s . >report.json
	expect 'any(.[]; .type == "IBV_QPT_XRC_RECV") and any(.[]; .sl == 3) and any(.[]; .pkey == "0xffff")'
}

test_registration_by_the_driver() {
	like_mlx5 record 0 -- verbs_healthy dmabuf
	dump_of --process 0 --call mlx5dv_reg_dmabuf_mr --call ibv_set_ece
	expect 'map(.call) == ["ibv_set_ece", "mlx5dv_reg_dmabuf_mr"] and .[0].value == 5'
	replay clean
	expect '.payloads.verified == 1'
}

test_datagrams_and_displaced_regions() {
	healthy 3 0 verbs_healthy datagrams
	healthy 3 0 verbs_healthy terse_completions
	healthy 1 0 verbs_healthy displaced_region
	healthy 0 0 verbs_healthy drained
}

test_memory_that_only_the_adapter_can_read() {
	record 0 -- verbs_healthy pinned_only
	check 0
	expect 'steady_findings == []'
	expect_payloads 1 0 2
}

test_chains() {
	healthy 2 0 verbs_healthy half_a_chain
	dump_of --call ibv_post_send
	expect '[.[].result] == [0, 0, "EINVAL", "ECANCELED"]'
	healthy 0 1500 verbs_healthy long_chain
	expect '.payloads.verified == 1500'
}

test_what_is_only_recorded() {
	record 0 -- verbs_healthy memory_window
	check 0
	replay diverged
	expect '.stopped | test("ibv_bind_mw cannot be replayed")'
	record 0 -- verbs_healthy direct_verbs
	check 0
	expect 'steady_findings | length == 1 and (.[0] | .kind == "incomplete-tape" and .count == 1 and says("mlx5dv_qp_ex_from"))'
}

# fails PIECE KIND TEXT: it is the only error, and comes back.
fails() {
	echo "fails: $1"
	record 1 -- verbs_failing "$1"
	check 1
	expect "kinds(\"error\") == [\"$2\"] and (.findings[0] | .count == 1 and says(\"$3\"))"
	replay reproduced
	expect ".findings[0] | says(\"$3\")"
}

test_wrong_keys_and_ranges() {
	fails wrong_rkey rma-range 'no region there has its key'
	expect 'finding("error-completion") | .count == 1 and says("flushed 3 requests")'
	fails past_the_region rma-range 'ends 96 B past its region'
	fails wrong_lkey rma-range 'is in no region with lkey'
}

test_receiver_not_ready() {
	fails no_receive receiver-not-ready IBV_WC_RNR_RETRY_EXC_ERR
	record 0 -- verbs_failing late_receive
	check 0
	expect 'kinds_but_bandwidth("warning") == ["receiver-not-ready"]'
	replay reproduced --finding receiver-not-ready
}

test_qp_mismatch() {
	fails wrong_psn qp-mismatch 'sq_psn is 0x1298, and the receiver.s rq_psn is 0x1234'
	fails wrong_qpn qp-mismatch 'which is connected to it'
	fails wrong_qkey qp-mismatch 'Q_Key 0x11111111, and its target has 0x11111112'
	record 0 -- verbs_failing harmless_mtu
	check 0
	expect 'kinds_but_bandwidth("warning") == ["qp-mismatch"]'
}

test_first_error_of_a_short_receive() {
	record 1 -- verbs_failing short_receive
	check 1
	expect 'kinds("error") == ["error-completion"]'
	replay reproduced
}

test_real_fault_of_the_driver() {
	if verbs_failing uneven_elements; then
		healthy 1 0 verbs_failing uneven_elements
	else
		fails uneven_elements completion-mismatch 'length 3100 as 200'
	fi
}

test_completion_that_was_never_signalled() {
	fails never_signalled stall 'IBV_SEND_SIGNALED'
}

test_small_cq() {
	record 1 -- verbs_failing small_cq
	check 1
	expect '.findings[0] | .kind == "queue-overflow" and says("was owed up to 12 completions")'
	replay reproduced
}

test_buffer_that_changes_in_flight() {
	record 1 -- verbs_failing changed_in_flight
	check 1
	expect 'kinds("error") == ["buffer-reuse"]'
	record 1 --recheck -- verbs_failing changed_in_flight
	check 1
	expect 'kinds("error") == ["buffer-reuse"]'
	replay reproduced
}

test_hang_in_a_completion_channel() {
	fabtape record -o tapes -- verbs_failing asleep >said.txt &
	await grep -q waiting said.txt
	sleep 2
	kill -TERM $!
	await all_gone
	check 1
	expect '.findings[0].kind == "stall" and [.standstill[].state] == ["blocked", "blocked"]'
	replay reproduced
}

# only_cause PIECE STATUS CAUSE TEXT
only_cause() {
	record "$2" -- verbs_failing "$1"
	check 1
	expect "[.findings[].cause] == [\"$3\"] and (.findings[0] | .blame == \"application\" and
		any(.evidence[], .advice; test(\"$4\")))"
}

test_full_send_queue() {
	only_cause full_send_queue 1 send-queue-full 'max_send_wr from 7 to at least 10'
	replay reproduced
	fabtape repro tapes -o bug.c >said.txt
	said 'It shows the queue-overflow here'
}

test_misused_completion_events() {
	only_cause armed_late 142 armed-late 'no poll followed'
	only_cause unacknowledged 142 events-unacknowledged '3 events taken with ibv_get_cq_event, and 2 given'
	replay reproduced
}

test_values_over_a_limit_stay_so() {
	record 1 -- verbs_failing large_mtu
	replay reproduced
	expect '.findings[0].cause == "mtu-too-large" and .adapted == null'
	record 2 -- verbs_failing deep_reads
	replay reproduced
	expect '(.findings[0] | says("max_rd_atomic 200 is over")) and .adapted == null'
}

test_route_without_a_grh() {
	only_cause route_without_grh 1 grh-missing 'sgid_index 1 .::ffff:192.0.2'
	replay reproduced
	expect '.adapted == null'
}

test_locked_memory_limit() {
	(
		ulimit -l 8192
		local unprivileged=(setpriv --bounding-set -ipc_lock)
		record 1 -- "${unprivileged[@]}" verbs_failing too_much_memory
		check 1
		expect '.findings[0] | .kind == "setup-failure" and .blame == "system" and
			says("locked-memory limit of 8 MiB") and says("1 MiB registered, and asked for 16 MiB more")'
		report_of 1 "${unprivileged[@]}" fabtape replay tapes -o limited
		expect '.verdict == "reproduced"'
		mv tapes failed
		record 0 -- "${unprivileged[@]}" verbs_failing probes_memory
		check 0
		expect 'steady_findings == []'
	)
	report_of 0 fabtape replay failed -o unlimited
}

# faulty FAULT STATUS PIECE KIND
faulty() {
	echo "faulty: $1"
	record "$2" --fault "$1" -- verbs_healthy "$3"
	check 1
	expect ".findings[0] | .kind == \"$4\" and .blame == \"provider\""
	replay reproduced --fault "$1"
}

test_faults() {
	faulty corrupt:size=3000,offset=2500 1 everything data-mismatch
	expect '.findings[0] | .offset == 2500 and .nature == "corrupt"'
	faulty late-tail:size=20000,offset=8880,ms=5000 1 built data-mismatch
	expect '.findings[0] | .offset == 8880 and .nature == "stale"'
	record 0 -- verbs_healthy everything
	replay different --fault duplicate:size=3000
	expect 'kinds("error") == ["duplicate-completion"]'
	replay different --fault drop:size=1
	expect '.findings[0].kind == "lost-message"'
	replay diverged --fault fail:call=ibv_post_send,nth=2,error=EINVAL
	expect '.stopped | test("ibv_post_send failed with EINVAL")'
}

test_tape_from_infiniband() {
	record 0 -- verbs_healthy everything
	for tape in tapes/*.tape; do
		to_infiniband "$tape"
	done
	check 0
	expect_payloads 9 0 0
	replay clean --device rxe1 --port 1 --gid-index 1
	expect '.recorded_on.link == "InfiniBand" and .replayed_on.device == "rxe1" and .payloads.verified == 9 and
		.adapted == "addressing by LID to GID index 1; path MTU 4096 to 1024; read depth 200 to 128"'
	replay diverged --device mlx5_9
	expect '.stopped | test("no active port on mlx5_9; this machine has rxe")'
}

test_replay_on_two_nodes() {
	record 0 -- verbs_healthy everything
	export PMI_SIZE=2 FABTAPE_TOKEN=shared
	PMI_RANK=1 timeout 100 fabtape replay --rendezvous 192.0.2.1:7700 --device rxe1 &
	PMI_RANK=0 replay clean --rendezvous 192.0.2.1:7700 --device rxe0
	wait $!
	expect_payloads 9 0 0
}

test_replay_without_a_device() {
	record 0 -- verbs_healthy datagrams
	mount -t tmpfs none /dev/infiniband
	replay diverged
	expect '.stopped | test("no RDMA device.*rdma link add")'
}

test_journey_of_a_failure() {
	record 1 -- verbs_failing past_the_region
	SHRINK_SECONDS=25 journey rma-range
	expect_status 1 ./bug 2>said.txt
	said 'FAILED: .*remote access error'
}
