# shellcheck shell=bash

# start [OPTION...] -- COMMAND...: in the background
start() {
	rm -rf tapes
	fabtape record -o tapes --hang-after 200ms "$@" >said.txt 2>error.txt &
	recorder=$!
}

release() {
	xargs kill -USR1 <idlers
}

# finishes STATUS: after the idlers are released
finishes() {
	local status=0
	release
	wait "$recorder" || status=$?
	[ $status = "$1" ] || fail "record exited with $status, not $1: $(cat error.txt)"
}

backtraces() {
	fabtape dump "${1:-tapes}" --json --call backtrace 2>/dev/null | jq -s . >report.json
}

# has_stacks JQ-CONDITION
has_stacks() {
	backtraces tapes
	jq -e "$1" report.json >/dev/null
}

in_function() {
	echo "any(.[]; .site // \"\" | test(\"$1\"))"
}

ending() {
	fabtape dump tapes --json --call end | jq -r '"\(.how) \(.status)"' | xargs
}

test_wrong_times() {
	for time in '' soon 0 -1s 5ms 2d '2 s x' 1e3s 99999999999999h; do
		refuses 'takes a time of 100ms or more, such as 2s or 5m' fabtape record --hang-after="$time" -- true
	done
	FABTAPE_HANG_AFTER=soon refuses 'is not a time' fabtape record -- true
	for time in 100ms 2s 1.5m 1h 30; do
		record 0 --hang-after $time -- true 2>/dev/null
	done
}

test_rank_that_never_touched_the_fabric() {
	PMI_RANK=3 FI_PROVIDER=tcp start -- idler spin 7
	await has_stacks "$(in_function spin_on_clock) and $(in_function sleep_for_ever) and
		any(.is_main == 1 and (.site | test(\"^spin_on_memory .idler.c:[0-9]+. < spin \")))"
	expect 'map(.tid) | unique | length == 3'
	fabtape stat tapes | grep -q running
	finishes 7
	[ "$(ls tapes)" = "$(basename tapes/*.tape)" ] || fail "there is $(ls tapes)"
	[ "$(ending)" = 'exit 7' ] || fail "the ending is $(ending)"
	dump_of --call process --call module --call setting
	expect '.[0].rank == 3 and .[0].command == "idler spin 7" and any(.name == "FI_PROVIDER") and
		any(.path // "" | test("/libfabric.so"))'
	fabtape dump tapes >said.txt
	said 'backtrace tid=[0-9]+ is_main=1 .*spin_on_memory'

	expect_status 0 fabtape bundle tapes --anonymize -o bug.tgz
	backtraces bug.tgz
	expect 'any(.is_main == 1 and .site != null)'
	expect_status 0 fabtape bundle tapes -o bug.tgz
	backtraces bug.tgz
	expect "$(in_function spin_on_memory)"
}

test_only_ranks_get_tapes() {
	cp "$(command -v timeout)" mpiexec
	start -- ./mpiexec 60 bash -c 'PMI_RANK=0 timeout 60 idler spin 0 | tee log & PMI_RANK=1 idler spin 5 &
		PMI_RANK=2 idler spin 0; wait'
	await has_stacks 'map(select(.site // "" | test("spin_on_memory"))) | group_by(.process) | map(select(length >= 2)) | length == 3'
	finishes 0
	[ "$(ending | xargs -n 2 | sort | xargs)" = 'exit 0 exit 0 exit 5' ] || fail "the endings are $(ending)"
}

test_process_that_starts_to_record_later() {
	start -- idler talk_late tcp
	await has_stacks "$(in_function spin_on_memory)"
	finishes 0
	[ "$(find tapes -type f | wc -l)" = 1 ] || fail "there is $(ls tapes)"
	has_stacks "$(in_function spin_on_memory)" || fail "the stacks are gone"
	check 0
	expect_payloads 1 0 0
}

has_polled() {
	[ "$(grep -c polling said.txt)" = "$1" ]
}

# polls_until_seen PHASE: until a stack was taken after the traffic
polls_until_seen() {
	await has_polled "$1"
	await has_stacks "any(.time > $(fabtape dump tapes --json --call fi_inject | jq -s '.[-1].time'))"
}

test_polling_in_vain_is_no_progress_and_traffic_is() {
	start --hang-after 400ms -- idler talk_and_poll tcp
	polls_until_seen 1
	release
	polls_until_seen 2
	finishes 0
	dump_of --call backtrace --call fi_inject
	# shellcheck disable=SC2016
	expect '[.[] | select(.call == "fi_inject" and .result == 0).time] as $sent |
		all(.[] | select(.call == "backtrace").time; . as $taken | all($sent[]; . > $taken - 0.1 or . < $taken - 0.39))'
}

edge_is_after() {
	[ "$(fabtape dump tapes --json --call edge 2>/dev/null | jq ".time > $1")" = true ]
}

test_stacks_outlast_a_flight_recorder_and_a_killed_record() {
	start --last 100k --rings rings -- idler talk_and_poll tcp
	polls_until_seen 1
	await edge_is_after "$(jq '.[-1].time' report.json)"
	kill -KILL "$recorder"
	wait "$recorder" || true
	has_stacks "any(.site != null and .time <= $(fabtape dump tapes --json --call edge | jq .time))" ||
		fail "the stacks from before the edge are gone"
}

watcher_is_gone() {
	! pgrep -x -r R,S,D fabtape-watch
}

test_tape_from_outside_outlasts_a_killed_record() {
	start -- idler spin 0
	await has_stacks "$(in_function spin_on_memory)"
	kill -KILL "$recorder"
	await watcher_is_gone
	await all_gone
	report_of '0|1' fabtape check tapes
	expect 'all(.findings[]; .kind != "incomplete-tape")'
	has_stacks "$(in_function spin_on_memory)" || fail "the stacks are gone"
}

test_system_calls_end_as_they_would() {
	start --hang-after 100ms -- idler calls -
	# The long transfers are never stopped, so their stacks may lack the caller.
	for name in in_{epoll_wait,sigtimedwait,semtimedop,timed_recv,nanosleep,poll} write; do
		await has_stacks "$(in_function "$name")"
	done
	finishes 0
}

test_each_signal_comes_once() {
	record 0 --hang-after 100ms -- idler signals -
	has_stacks 'length >= 2' || fail "no stacks were taken"
}

is_stopped() {
	[[ $(ps -o stat= -p "$1") = T* ]]
}

test_job_control() {
	start -- idler spin 0
	await has_stacks "$(in_function spin_on_memory)"
	local program before
	program=$(cat idlers)
	kill -STOP "$program"
	await is_stopped "$recorder"
	sleep 0.3
	backtraces
	before=$(jq length report.json)
	sleep 0.7
	is_stopped "$program" || fail "the program goes on"
	has_stacks "length == $before" || fail "a stopped program counts as hung"
	kill -CONT "$recorder"
	await has_stacks "length > $before"
	finishes 0
}

both_idle() {
	[ "$(wc -l <idlers)" = 2 ]
}

test_refusal_is_told_once() {
	# LeakSanitizer needs ptrace too.
	export ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0
	for how in ptrace_fails ptrace_kills; do
		rm -rf tapes
		: >idlers
		# As two ranks of one job.
		for _ in 0 1; do
			PMIX_NAMESPACE=job idler $how fabtape record -o tapes --hang-after 100ms -- idler spin 0 2>>$how.txt &
		done
		await grep -q 'cannot take the stacks' $how.txt
		await both_idle
		sleep 0.5
		release
		wait
		[ "$(grep -c 'ptrace is not allowed.*seccomp' $how.txt)" = 1 ] || fail "$(cat $how.txt)"
	done
}
