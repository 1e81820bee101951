# shellcheck shell=bash

test_every_form_on_both() {
	for provider in 'tcp;ofi_rxm' shm sockets; do
		healthy 20 0 messages tagged_format "$provider"
	done
	stat_of
	expect '.operations == 40 and all(.calls["fi_" + ("", "t") + ("send", "sendv", "sendmsg",
		"senddata", "inject", "injectdata", "recv", "recvv", "recvmsg")]; . > 0)'
}

test_every_queue_format_on_both() {
	for format in context msg data; do
		healthy 20 0 messages ${format}_format tcp
	done
}

test_blocking_reads_on_both() {
	healthy 20 0 messages blocking tcp
	stat_of
	expect '.calls.fi_cq_sread >= 36'
}

# From 2.0 on, tcp knows such a domain by the address of its table.
test_thread_completion_domain_on_both() {
	healthy 20 0 messages thread_completion tcp
}

test_datagrams_on_both() {
	healthy 3 0 messages datagrams udp
}

test_multi_receive_on_both() {
	healthy 200 0 messages multi_receive 'tcp;ofi_rxm'
	replay clean --provider sockets
	expect_payloads 200 0 0
}

test_peek_claim_and_cancel_on_both() {
	healthy 2 1 messages probing sockets
}

test_four_threads_on_one_endpoint_on_both() {
	healthy 400 0 messages threads tcp
	dump_of --call fi_tsend
	expect 'map(select(.result == 0)) | length == 400 and (map(.thread) | unique | length) > 1'
}

test_pingpong_on_both() {
	local setups=('tcp -e msg' 'tcp -e rdm' 'sockets -e rdm' 'shm -e rdm')
	# On 2.6 this one cannot connect, traced or not.
	! on_1_17 || setups=('sockets -e msg' "${setups[@]}")
	for setup in "${setups[@]}"; do
		# shellcheck disable=SC2086
		record_pingpong -p $setup -S 4096 -I 25
		check 0
		expect '.processes == 2 and steady_findings == []'
		expect_payloads 50 0 2
		replay clean
	done
	replay clean --provider tcp
	expect '.recorded_on.provider == "shm" and (.replayed_on.provider | startswith("tcp"))'
	expect_payloads 50 0 2
}

test_payload_modes() {
	record 0 --payload none -- traffic stream tcp
	check 0
	expect_payloads 0 0 21
	replay clean
	expect_payloads 21 0 0

	record 0 --payload full -- traffic stream tcp
	dump_of --call payload
	local recorded
	recorded=$(jq -c 'map(.bytes) | unique' report.json)
	replay clean
	fabtape dump replayed --json --call payload | jq -s . >report.json
	[ "$(jq -c 'map(.bytes) | unique' report.json)" = "$recorded" ] || fail "other bytes were sent"
	expect 'length >= 42'
}

test_stack_modes() {
	for mode in site all; do
		record 0 --stacks $mode -- traffic stream tcp
		dump_of --call fi_tsend
		expect 'length > 0 and all(.[]; .site | test("^stream \\(traffic.c:[0-9]+\\)"))'
	done
	record 0 --stacks none -- traffic stream tcp
	dump_of
	expect 'length > 0 and all(.[]; has("site") | not)'
}

test_changed_binary_is_not_misread() {
	cp "$(command -v traffic)" program
	record 0 -- ./program stream tcp
	cp "$(command -v messages)" program
	dump_of --call fi_tsend
	expect '.[0].site | test("^\\? \\(program\\+0x")'
}
