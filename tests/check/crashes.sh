# shellcheck shell=bash
# The process that dies is no child of `record`, so only it can tell how. Sanitizers take faults for themselves.

# dies SCENARIO PROVIDER ENDING: its parent must see the same ending as without the recorder.
dies() {
	expect_status 1 crashes "$1" "$2" >said.txt
	said "^$3\$"
	record 1 -- crashes "$1" "$2" >said.txt
	said "^$3\$"
}

test_fault_leads_with_its_line_optimised() {
	for scenario in faults:'signal 11' handler_raises:'signal 11' handler_exits:'exit 3'; do
		dies "${scenario%:*}" udp "${scenario#*:}"
		check 1
		expect 'kinds("error") == ["crash"] and (.findings[0] | .cause == "outside-call" and
			says("^rank 1 died of SIGSEGV in touch_nowhere .crashes.c:[0-9]+") and says("it touched 0x18") and
			says("rank 0 then waited in vain"))'
	done
	fits_a_screen fabtape check tapes
	replay clean
	expect '.caveat | test("outside the library")'
	expect_status 0 fabtape bundle tapes -o bug.tgz --anonymize
	report_of 1 fabtape check bug.tgz
	expect '.findings[0] | .kind == "crash" and says("^rank 1 died of SIGSEGV")'
}

test_abort_is_a_crash_optimised() {
	dies aborts udp 'signal 6'
	check 1
	expect '.findings[0] | .kind == "crash" and says("^rank 1 died of SIGABRT in aborts")'
}

test_crash_inside_a_call_optimised() {
	record 1 -- crashes faults_in_a_call shm
	check 1
	expect 'kinds("error") == ["crash"] and
		(.findings[0] | .cause == "in-call" and .roles.transmit == "fi_inject" and .blame == "unknown")'
}

test_fault_that_is_survived_and_signal_to_stop_are_no_crash_optimised() {
	for scenario in survives_then_fails is_told_to_stop; do
		dies $scenario udp 'exit 3'
		report_of '0|1' fabtape check tapes
		expect 'all(.findings[]; .kind != "crash") and any(.findings[]; .kind == "stall")'
	done
}

test_polling_after_a_signal_to_stop_is_no_wait() {
	record 137 -- crashes winds_down udp
	check 0
	expect '[steady_findings[].kind] == ["bad-ending"]'
}

test_child_that_nobody_reaped_is_dead() {
	: >said.txt
	fabtape record -o tapes -- crashes is_never_reaped udp >said.txt &
	await grep -q dead said.txt
	stat_of
	expect '[.processes[].ending] | sort == ["killed", "running"]'
	kill $!
}
