# shellcheck shell=bash

silent() {
	record 0 -- misuse "$@"
	check 0
	expect 'steady_findings == []'
}

test_context_reuse() {
	record 0 -- misuse shared_context sockets
	check 1
	expect 'kinds("error") == ["context-reuse"] and .findings[0].blame == "application"'
	replay clean
	expect '.caveat | test("cannot show")'
}

test_source_is_freed_while_it_is_awaited() {
	record 1 -- misuse freed_source 'tcp;ofi_rxm'
	await all_gone
	check 1
	expect '.findings[0] | .cause == "source-freed" and .blame == "application"'
	record 1 -- misuse kept_source 'tcp;ofi_rxm'
	await all_gone
	fabtape dump tapes --call source --json | jq -s . >report.json
	expect 'length > 0 and all(.state == 1)'
}

test_write_past_its_region() {
	record 1 -- misuse past_the_region sockets
	check 1
	expect 'kinds("error") == ["rma-range"] and (.findings[0] | says("ends 40 B past its region"))'
	replay reproduced
}

test_thread_violation() {
	record 0 -- misuse threads_at_once tcp
	check 0
	expect 'kinds_but_bandwidth("warning") == ["thread-violation"] and (.findings[0] | says("FI_THREAD_DOMAIN forbids"))'
	fabtape dump tapes --call overlap --json | jq -s . >report.json
	expect 'length > 0 and all(.other_thread > 0 and .other_thread != .thread)'
	silent threads_in_turn tcp
	silent safe_threads tcp
}

test_early_completion() {
	record 0 --fault weak-completion -- misuse absent_target 'tcp;ofi_rxm'
	check 0
	expect 'kinds_but_bandwidth("warning") == ["early-completion"] and .findings[0].blame == "provider"'
	silent absent_target sockets
}

test_early_completion_just_before_a_poll() {
	record 0 --fault weak-completion -- misuse briefly_absent_target 'tcp;ofi_rxm'
	check 0
	expect 'finding("early-completion") | .count >= 5'
}
