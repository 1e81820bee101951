# shellcheck shell=bash

# Small injected writes leave evidence only where the completion gives their place, as on sockets.
# A replay verifies them all.
test_reads_and_writes_on_both() {
	healthy 7 2 one_sided rma 'tcp;ofi_rxm'
	expect_payloads 9 0 0
	healthy 8 1 one_sided rma sockets
	expect_payloads 9 0 0
}

test_every_mr_mode() {
	healthy 8 1 one_sided rma_basic sockets
	healthy 8 1 one_sided rma_scalable sockets
}

test_several_remote_ranges() {
	record 0 -- one_sided scattered sockets
	check 0
	expect 'steady_findings == []'
	expect_payloads 1 0 2
	replay clean
	fabtape dump replayed --json --call fi_writemsg >report.json
	expect '.targets | length == 6'
}

test_atomics_on_both() {
	healthy 0 0 one_sided atomics 'tcp;ofi_rxm'
	expect '.operations == 10'
	stat_of replayed
	expect '[.calls | keys[] | select(test("atomic"))] | length == 10'
}

test_counters_and_selective_completion_on_both() {
	healthy 9 0 one_sided counted sockets
	expect_payloads 9 0 0
}

test_fence_is_a_promise() {
	healthy 2 0 one_sided fenced sockets
}

test_wild_pointers_do_no_harm_on_both() {
	healthy 2 0 one_sided wild_pointers sockets
}

test_contexts_aliases_and_sets() {
	for scenario in scalable shared alias sets; do
		healthy 2 0 contexts $scenario sockets
	done
}

test_triggered_operation_is_recorded_and_not_replayed() {
	record 0 -- contexts triggered sockets
	check 0
	expect_payloads 0 0 1
	dump_of --call fi_sendmsg
	expect '.[0].flags | test("FI_TRIGGER")'
	replay diverged
	expect '.stopped | test("triggered")'
}

test_deferred_work_is_recorded_and_not_replayed() {
	record 0 -- contexts deferred sockets
	check 0
	expect 'steady_findings == []'
	replay diverged
	expect '.stopped | test("fi_queue_work cannot be replayed")'
}

test_collectives_are_recorded_and_not_replayed() {
	record 0 -- contexts collectives 'tcp;ofi_rxm'
	check 0
	expect 'steady_findings == []'
	dump_of --process 0 --call fi_barrier --call fi_allreduce --call 'fi_t*'
	expect 'map(.call) == ["fi_barrier", "fi_allreduce"] and .[1].op == "FI_SUM"'
	replay diverged
	expect '.stopped | test("collectives")'
}

# Each slot of the installed headers has a wrapper, or is marked PASSED_THROUGH.
test_every_slot_is_classified() {
	local headers count=0
	headers=$(pkg-config --variable=includedir libfabric)/rdma
	while read -r table slot; do
		count=$((count + 1))
		sed -n "/const struct $table [a-z_]*wrappers/,/^};/p" "$TESTS"/../interpose/ofi/*.c >table.txt
		grep -q "\.$slot = " table.txt || fail "$table.$slot is neither recorded nor passed through"
	done < <(cat "$headers"/{fabric,fi_{atomic,cm,collective,domain,endpoint,eq,rma,tagged}}.h | awk '
		/^struct fi_ops[a-z_]* \{/ { table = $2 }
		/^\};/ { table = "" }
		table && match($0, /\(\*[a-z_0-9]+\)/) { print table, substr($0, RSTART + 2, RLENGTH - 3) }')
	[ $count -ge 129 ] || fail "found only $count slots"
}
