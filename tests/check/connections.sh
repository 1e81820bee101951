# shellcheck shell=bash
# libfabric's connections.

# leads_with KIND CAUSE ARGUMENT...
leads_with() {
	record 1 -- connections "${@:3}"
	check 1
	expect ".runs == 1 and (.findings[0] | .kind == \"$1\" and .cause == \"$2\" and .blame == \"application\")"
}

test_request_without_an_answer_on_both() {
	leads_with stall request-unanswered tcp unanswered
	expect '.findings[0] | says("it read FI_CONNREQ, in gets")'
	fits_a_screen fabtape check tapes
	leads_with stall request-unread sockets unread poll
	record 0 -- connections tcp healthy
	check 0
	expect '.findings == []'
}

test_rejection_and_refusal_on_both() {
	for provider in tcp sockets; do
		leads_with setup-failure no-listener $provider refused
		leads_with setup-failure rejected $provider rejected
	done
	expect '.findings[0] | says("fi_reject, in rejects")'
}

test_shutdown_that_needs_a_poll() {
	on_1_17 || skip "only the tcp provider of 1.17 needs that"
	record 1 -- connections tcp shutdown
	check 1
	expect '.findings[0] | .cause == "shutdown-untold" and (.advice | test("CQ too"))'
}

test_idle_server_is_no_error() {
	record 0 -- connections tcp idle
	check 0
	expect 'kinds("error") == []'
}
