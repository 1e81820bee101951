# shellcheck shell=bash
# A recording leaves the job room for its results, says so once, and draws no accusation by it.

# disk MOUNT-OPTIONS [FOLDER]
disk() {
	local folder=${2:-/dev/shm/disk}
	mkdir -p "$folder"
	mount -t tmpfs -o "$1" tmpfs "$folder"
	[ $# = 2 ] || ln -sfn "$folder" disk
	ln -sfn disk/tapes tapes
}

# leave KIB [FOLDER]: fills the rest of the disk.
leave() {
	head -c "$(($(df -k --output=avail "${2:-disk}/" | tail -n 1) - $1))k" /dev/zero >>"${2:-disk}/other"
}

# job RESULTS [OPTION...]: writes megabytes of tapes, and then results of that size.
job() {
	expect_status 0 fabtape record -o disk/tapes "${@:2}" -- \
		sh -c "$traffic && head -c $1 /dev/zero >disk/results" 2>said.txt
}

traffic='flood calls sockets'

stopped_in_time() {
	[ "$(wc -l <said.txt)" = 1 ] || fail "it should say one line: $(cat said.txt)"
	said "^fabtape: .*${1:-}.*reserve for the job.*unrecorded"
	check 0
	expect 'kinds_but_bandwidth("warning") == ["incomplete-tape"]'
}

test_tapes_leave_as_much_as_they_take() {
	disk size=2m
	job 700k
	stopped_in_time 'No space left'
	stat_of
	expect '.calls.fi_cntr_set > 10000'
	[ -z "$(find disk/ -name '*.ring')" ] || fail "rings were left"
}

test_payloads_of_two_processes() {
	disk size=4m
	traffic='flood messages tcp' job 900k --payload full
	stopped_in_time
	expect '.payloads.verified > 50'
}

test_flight_recorder_that_does_not_fit() {
	disk size=2m
	job 700k --last 1G
	stopped_in_time
}

test_flight_recorder_that_fits() {
	disk size=2m
	job 700k --last 100k
	[ ! -s said.txt ] || fail "$(cat said.txt)"
	check 0
	expect 'kinds_but_bandwidth("warning") == []'
}

test_said_once_for_all_ranks() {
	local ranks=()
	disk size=2m
	leave 400
	for rank in 0 1 2 3; do
		SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=$rank \
			fabtape record -o disk/tapes -- endings exit sockets 2>>said.txt &
		ranks+=($!)
	done
	wait "${ranks[@]}"
	stopped_in_time
	# A later job of the same name is told again.
	touch -d '1 hour ago' disk/tapes/.*space
	SLURM_JOB_ID=7 SLURM_STEP_ID=0 fabtape record -o disk/tapes -- endings exit sockets 2>said.txt
	stopped_in_time
}

test_disk_that_is_nearly_full_at_the_start() {
	disk size=8m
	leave 900
	traffic='traffic stream tcp' job 800k
	stopped_in_time
	rm -r disk/tapes disk/results
	leave 100
	traffic='traffic stream tcp' job 100k
	[ "$(wc -l <said.txt)" = 1 ] || fail "$(cat said.txt)"
	said 'cannot write a tape.*No space left'
}

test_files_run_out() {
	disk size=64m,nr_inodes=64
	touch disk/other{1..53}
	traffic='for _ in 1 2 3 4 5 6 7 8 9; do endings exit sockets; done' job 1k
	stopped_in_time
}

test_storage_for_rings_runs_out() {
	disk size=64m
	disk size=2m /dev/shm/node
	leave 400 /dev/shm/node
	traffic='flood messages tcp' job 1k --rings /dev/shm/node
	stopped_in_time 'on the node'
}

test_record_itself_leaves_the_last_of_the_disk() {
	disk size=8m
	: >said.txt
	fabtape record -o disk/tapes --rings node -- sh -c \
		'endings killed sockets; echo ready; until [ -e full ]; do sleep 0.1; done' >said.txt 2>&1 &
	await grep -q ready said.txt
	# What it may have copied so far would count as room that it gives back.
	kill -STOP $!
	await grep -q '^State:.T' /proc/$!/status
	rm -f disk/tapes/*.ring*
	leave 400
	touch full
	kill -CONT $!
	wait $!
	head -c 380k /dev/zero >disk/results
	check 0
	expect '[steady_findings[].kind] == ["incomplete-tape", "bad-ending"]'
}

test_replay_without_room_is_not_called_clean() {
	record 0 --payload full -- flood messages tcp
	mv tapes recorded
	disk size=16m
	for left in 2000 900; do
		leave $left
		report_of 125 fabtape replay recorded -o "disk/replay$left" --pace fast 2>said.txt
		said 'No space left.*the replay stops'
	done
}

on_a_big_disk() {
	LD_PRELOAD=$BUILD/tests/libbig_disk.so "$@"
}

test_big_disk_that_is_97_percent_full_is_seldom_asked_optimised() {
	disk size=64m
	on_a_big_disk job 1k
	[ ! -s said.txt ] || fail "$(cat said.txt)"
	check 0
	expect 'steady_findings == []'
	[ "$(stat -c %s questions)" -le $((10 + SECONDS)) ] || fail "$(stat -c %s questions) calls of statfs"
}

test_user_and_group_quotas_optimised() {
	! grep -q '^Seccomp:.[12]' /proc/self/status || skip "system calls are filtered"
	for kind in user group; do
		disk size=2m
		QUOTA=$kind on_a_big_disk job 700k
		stopped_in_time 'quota exceeded'
	done
}

test_hidden_quota_optimised() {
	disk size=2m
	on_a_big_disk job 400k
	stopped_in_time
	stat_of
	expect '.calls.fi_cntr_set > 10000'
	# Too small for either tape: a process that has ended can give nothing back.
	disk size=3m
	traffic='flood messages tcp' on_a_big_disk job 250k --payload full
	stopped_in_time
}
