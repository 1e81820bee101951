# shellcheck shell=bash

readonly place=10.77.0.1:7700

# Two hosts, left and right, with a cable between them.
make_hosts() {
	mount -t tmpfs tmpfs /run
	mkdir left right
	ip netns add left
	ip netns add right
	ip link add cable netns left type veth peer name cable netns right || skip "no veth devices"
	local number=1
	for host in left right; do
		ip -n $host address add 10.77.0.$((number++))/24 dev cable
		ip -n $host link set cable up
		ip -n $host link set lo up
	done
}

# task RANK SIZE HOST ARGUMENT...: each host sees only its own folder.
task() {
	# shellcheck disable=SC2016
	PMI_RANK=$1 PMI_SIZE=$2 FABTAPE_TOKEN=${token:-secret} timeout 100 ip netns exec "$3" \
		unshare --uts --mount bash -c 'hostname "$0" && mount --bind "$0" "$PWD" && cd "$PWD" &&
			exec fabtape replay tapes -o replayed --json "$@"' "${@:3}"
}

bytes_on_cable() {
	ip -n left -j -s link show cable | jq '.[0].stats64.rx.bytes'
}

test_four_processes_on_two_hosts() {
	record 0 -- traffic all_to_all tcp
	make_hosts
	mv tapes left/
	task 1 2 right --rendezvous $place >other.txt &
	task 0 2 left --rendezvous $place >report.json
	wait $!
	[ ! -s other.txt ] || fail "a second report came"
	expect '.verdict == "clean" and .processes == 4'
	expect_payloads 240 0 0
	stat_of left/replayed
	expect '[.processes[].host] == ["left", "left", "right", "right"]'
	# Two ranks on the right send 20 messages of 6000 B to each of two on the left.
	[ "$(bytes_on_cable)" -gt 480000 ] || fail "only $(bytes_on_cable) B crossed"
}

test_late_tail_across_hosts_with_a_task_to_spare() {
	record 0 -- doorbell safe 'tcp;ofi_rxm'
	make_hosts
	mv tapes left/
	local options=(--rendezvous "$place" --fault 'late-tail:offset=8880,ms=500')
	task 1 3 right "${options[@]}" &
	task 2 3 right "${options[@]}" &
	task 0 3 left "${options[@]}" >report.json || [ $? = 1 ]
	expect '.verdict == "different" and .findings[0].offset == 8880'
}

test_task_without_the_token_does_not_join() {
	record 0 -- traffic stream tcp
	make_hosts
	mv tapes left/
	token=other task 1 2 right --rendezvous $place --join-timeout 2 &
	task 0 2 left --rendezvous $place --join-timeout 2 >report.json || [ $? = 125 ]
	expect '.verdict == "diverged" and (.stopped | test("task 1 did not join"))'
}

side_channel_listens() {
	[ -n "$(ss -Hltn 'sport = 7700')" ]
}

test_strangers_on_the_port_hold_nobody_up() {
	record 0 -- traffic stream tcp
	export FABTAPE_TOKEN=secret PMI_SIZE=2
	PMI_RANK=0 timeout 100 fabtape replay tapes -o replayed --rendezvous 127.0.0.1:7700 --json >report.json &
	await side_channel_listens
	# More than there are seats: some stay silent, some stop half way, and some talk nonsense.
	for caller in $(seq 300); do
		exec {line}<>/dev/tcp/127.0.0.1/7700
		printf '%*s' $((caller % 3 * 50)) '' >&"$line"
	done
	PMI_RANK=1 expect_status 0 fabtape replay tapes -o other --rendezvous 127.0.0.1:7700
	wait $!
	expect '.verdict == "clean"'
}

test_slurm_step_and_batch_script() {
	record 0 -- traffic stream tcp
	export SLURM_JOB_ID=7 SLURM_JOB_NODELIST=node SLURM_NTASKS=2
	SLURM_PROCID=0 replay clean
	export SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2
	SLURM_PROCID=1 timeout 100 fabtape replay tapes &
	SLURM_PROCID=0 report_of 0 fabtape replay tapes
	wait $!
	expect '.verdict == "clean" and .output == "fabtape-7.0-replay"'
	compgen -G 'fabtape-7.0-replay/task1-*.tape' >/dev/null || fail "task 1 took no share"
}

workers_run() {
	[ "$(pgrep -cf 'fabtape-replay-of[i]')" = "$1" ]
}

test_task_that_dies_is_named() {
	record 1 -- traffic wrong_tag tcp
	PMI_RANK=1 PMI_SIZE=2 fabtape replay tapes -o replayed --repeat 50 &
	local follower=$!
	PMI_RANK=0 PMI_SIZE=2 timeout 100 fabtape replay tapes -o replayed --repeat 50 --json >report.json &
	await workers_run 2
	kill -KILL $follower
	wait $! && fail "the replay ended well"
	expect '.stopped | test("task 1 on .* died")'
	await workers_run 0
}
