# shellcheck shell=bash
# Connections through librdmacm.

# leads_with KIND CAUSE STATUS ARGUMENT...
leads_with() {
	record "$3" -- cm_connections "${@:4}"
	check 1
	expect ".findings[0] | .kind == \"$1\" and .cause == \"$2\""
}

# comes_back CAUSE
comes_back() {
	replay reproduced
	expect ".findings[0].cause == \"$1\" and .adapted == null"
}

test_healthy_connections() {
	healthy 1 0 cm_connections healthy
	healthy 1 0 cm_connections healthy synchronous
	dump_of
	expect 'any(.[]; .call == "rdma_connect" and .private_data_len == 17) and
		any(.[]; .event == "RDMA_CM_EVENT_DISCONNECTED")'
	build_reproducer tapes
	expect_status 0 ./bug
}

test_rejection() {
	leads_with setup-failure no-listener 1 wrong-port synchronous
	comes_back no-listener
	leads_with setup-failure rejected 1 rejected
	expect '.findings[0] | says("RDMA_CM_EVENT_REJECTED with status 28") and says("rdma_reject, in rejects")'
	comes_back rejected
	fabtape repro tapes -o bug.c >said.txt
	said 'It shows the setup-failure here: .*REJECTED with status 28'
	expect_status 0 fabtape bundle tapes -o bug.tgz --anonymize
	report_of 1 fabtape check bug.tgz
	expect '.findings[0].cause == "rejected"'
	fabtape dump tapes >said.txt
	said 'dst=192.0.2.1:'
	fabtape dump bug.tgz >said.txt
	! grep -F 192.0.2.1 said.txt || fail "an address is left"
}

test_calls_that_fail() {
	leads_with setup-failure address-unresolved 1 unrouted
	leads_with setup-failure over-limit 1 too-deep
	leads_with setup-failure address-in-use 1 port-in-use
}

test_waits() {
	leads_with stall request-unanswered 0 unanswered
	comes_back request-unanswered
	leads_with stall request-unread 1 unread
	leads_with stall cm-events-unacknowledged 0 unacknowledged
	leads_with stall shutdown-unnoticed 1 unnoticed
	record 0 -- cm_connections idle
	check 0
}
