# shellcheck shell=bash
# Where the records go: a tape of bounded size, and rings on local storage.

test_flight_recorder() {
	record 1 --last 300k --fault late-tail:offset=8880,nth=50,ms=500 -- buried ring tcp
	[ -z "$(find tapes -type f \( -size +300k -o ! -name '*.tape' \))" ] || fail "$(ls -l tapes)"
	check 1
	expect '.operations > 10000 and .operations < 300000 and kinds("error") == ["data-mismatch"] and .payloads.mismatched == 1 and
		(finding("incomplete-tape") | .severity == "note" and .count == 8) and (.findings[0] | says("pass_long_message \\(buried.c"))'
	expect_status 0 fabtape bundle tapes -o bug.tgz
	report_of 1 fabtape replay bug.tgz -o again --fault late-tail:offset=8880,ms=500
	expect '.verdict == "reproduced"'
	replay clean --pace fast
	expect '.payloads.verified > 5000'
}

test_flight_recorder_keeps_only_what_lives() {
	fabtape record -o tapes --last 100k -- marathon churn tcp >said.txt &
	await grep -q waiting said.txt
	sleep 1
	[ "$(du -cb tapes/*.tape tapes/*.next | tail -n 1 | cut -f 1)" -lt 300000 ] || fail "$(ls -l tapes)"
	# The wait must be far longer than any that a busy machine causes before it.
	sleep 2
	kill -TERM $!
	await all_gone
	check 1
	expect 'kinds("error") == ["stall"] and (.findings[0] | says("fi_trecv of 8 B with tag 0x77"))'
	stat_of
	expect '.calls.fi_mr_reg < 10000 and .calls.fi_endpoint == 2'
	replay reproduced
}

# Whether the copies in the output folder show the wait yet.
all_copied() {
	! fabtape check tapes >/dev/null
}

test_hung_job_whose_node_is_lost() {
	: >said.txt
	setsid fabtape record -o tapes --rings node -- hangs ring tcp >said.txt &
	await grep -q waiting said.txt
	[ "$(find node -name '*.ring' | wc -l)" = 5 ] || fail "the rings are not on the node"
	sleep 1
	await all_copied
	sleep 2.5
	kill -KILL -- -$!
	rm -r node
	check 1
	expect 'kinds("error") == ["stall"] and (.findings[0] | .count == 5 and says("deadlock") and says("last copied"))'
	replay reproduced
}

test_nothing_piles_up() {
	: >said.txt
	setsid fabtape record -o lost --rings node -- hangs ring tcp >said.txt &
	await grep -q waiting said.txt
	kill -KILL -- -$!
	wait $! || true
	await no_process hangs
	record 0 --rings node -- traffic stream tcp
	[ -z "$(ls node)" ] || fail "the node has $(ls -R node)"
	[ -z "$(find tapes -type f ! -name '*.tape')" ] || fail "$(ls tapes)"
	check 0
	expect_payloads 21 0 0
	stat_of lost
	expect '.calls.fi_recv == 5 and all(.processes[]; .complete)'
}

no_process() {
	! pgrep -r R,S,D -x "$1" >/dev/null
}

test_tape_that_is_read_while_it_grows_is_whole() {
	local looks=0
	fabtape record -o tapes -- flood calls sockets &
	await compgen -G 'tapes/*.tape' >/dev/null
	while [ $((looks++)) -lt 30 ]; do
		stat_of
		expect 'all(.processes[]; .complete)'
		[ -n "$(jobs -r)" ] || break
	done
	wait $!
}
