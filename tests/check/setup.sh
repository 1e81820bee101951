# shellcheck shell=bash

test_wrong_provider() {
	# A library of libfabric's would catch the signal, and exit.
	IPATH_NO_BACKTRACE=1 record 134 -- setups wrong_provider psm
	check 1
	expect '.findings[0] | .kind == "provider-choice" and says("named no provider.*died of SIGABRT before any transfer") and
		says("offered, in this order: .*tcp") and says("that machine offers: .*udp") and says("mr_mode=")'
	fits_a_screen fabtape check tapes
	expect_status '0|1' fabtape shrink tapes -o small --time 1 >said.txt
	grep -q 'for the crash' said.txt || fail "shrink aimed at another finding: $(cat said.txt)"
}

test_hint_that_no_provider_meets_on_both() {
	record 1 -- setups impossible_hint udp
	check 1
	expect '.findings[0] | .kind == "setup-failure" and says("it would succeed without FI_RMA_PMEM in caps") and
		says("caps=FI_MSG.FI_RMA.FI_RMA_PMEM")'
	replay reproduced
	expect '.findings[0] | says("without FI_RMA_PMEM in caps")'
}

test_hint_over_a_limit_on_both() {
	record 1 -- setups queue_too_deep udp
	check 1
	expect '.findings[0] | says("would succeed without tx_size=1000000, or with at most 1024$")'
}

with_few_descriptors() {
	(
		ulimit -n 32
		SLURM_JOB_ID=7 SLURM_STEP_ID=0 "$@"
	)
}

test_out_of_contexts() {
	with_few_descriptors record 1 -- setups many_endpoints udp
	check 1
	expect '.findings[0] | .kind == "setup-failure" and .count == 2 and says("fi_endpoint .*limit of 32 open files") and
		says("it had [0-9]+ endpoints open; the 2 recorded processes on") and says("Slurm gave each task 1 CPU")'
	fits_a_screen fabtape check tapes
	with_few_descriptors replay reproduced
	replay clean
}

test_diff_of_two_runs() {
	with_few_descriptors record 1 -- setups many_endpoints udp
	mv tapes fails
	FI_UDP_IFACE=lo record 0 -- setups many_endpoints udp
	report_of 0 fabtape diff tapes fails
	expect '.pairs[0].first_differing_call | [.call, .a, .b] == ["fi_endpoint", "0", "FI_EMFILE"]'
	expect '.pairs[0].differences | INDEX(.name) | .["open files"].b == "32" and .Slurm.b == "in a job step" and
		.FI_UDP_IFACE.a == "lo" and .FI_UDP_IFACE.b == null and .errors.b == "setup-failure"'
	fits_a_screen fabtape diff tapes fails
	said '^The first call that differs is fi_endpoint: 0 in A, FI_EMFILE in B, in many_endpoints'
	fits_a_screen fabtape diff tapes tapes
	said 'do not differ'
}

test_folders_of_many_runs() {
	for scenario in probe many_endpoints; do
		expect_status 0 fabtape record -o works -- setups $scenario udp
	done
	expect_status 0 fabtape record -o works -- traffic stream tcp
	with_few_descriptors expect_status 1 fabtape record -o tapes -- setups many_endpoints udp
	FI_PROVIDER=shm expect_status 1 fabtape record -o tapes -- setups probe udp
	report_of 0 fabtape diff works tapes
	expect '[.pairs[] | [.run_a, .run_b, .first_differing_call.call]] | .[0] == [1, 2, "fi_getinfo"] and .[1][1:] == [1, "fi_endpoint"]'
	expect '.only_in_a | any(test("traffic stream"))'
	fits_a_screen fabtape check tapes
	said 'setup-failure, in run 2: fi_getinfo'
	report_of 1 fabtape check tapes --run 1
	expect '.processes == 2 and (.findings | length) == 1'
	refuses 'the tapes have 2 runs' fabtape check tapes --run 3
}
