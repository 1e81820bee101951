# shellcheck shell=bash
# Tapes that a release wrote. Every later one must read them whole, so they never change.

# kept NAME [VERSION]
kept() {
	rm -rf tapes
	cp -r "$TESTS/format/v${2:-1}/$1" tapes
}

test_version_1_recording() {
	kept late_tail
	check 1
	expect '.processes == 2 and kinds("warning") - ["early-completion"] == [] and
		(.findings[0] | .kind == "data-mismatch" and .nature == "stale" and .blame == "provider" and .offset == 8704)'
	replay clean
}

test_version_1_bundle() {
	kept late_tail.tgz
	check 1
	expect '.findings[0] | .kind == "data-mismatch" and says("send_long_message \\(doorbell.c")'
	replay reproduced --fault late-tail:offset=8880,ms=500
}

test_version_1_payloads() {
	kept full_payloads
	check 0
	expect '.findings == []'
	expect_payloads 10 0 0
	dump_of --call payload
	expect 'length == 21 and .[-1].bytes == "0a00000000000000"'
}

test_version_1_rings() {
	kept hang.tgz
	check 1
	expect 'kinds("warning") == [] and (.findings[0] | .kind == "stall" and .count == 5 and says("deadlock"))'
}

test_version_1_failed_setup() {
	kept failed_setup
	check 1
	expect '.findings[0] | .kind == "setup-failure" and says("without FI_RMA_PMEM in caps")'
}

test_version_1_flight_recorder() {
	kept flight
	check 0
	expect '[.findings[] | [.kind, .severity]] == [["incomplete-tape", "note"]] and .operations == 5850'
}

test_version_1_verbs() {
	kept verbs
	check 1
	expect '.findings[0] | .kind == "rma-range" and says("ibv_post_send")'
}

test_version_2_recording() {
	kept late_tail 2
	check 1
	expect '.processes == 2 and (.findings[0] | .kind == "data-mismatch" and .nature == "stale" and .offset == 8704)'
	replay clean
}

test_version_2_rings() {
	kept hang.tgz 2
	check 1
	expect 'kinds("warning") == [] and (.findings[0] | .kind == "stall" and says("deadlock"))'
}
