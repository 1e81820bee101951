# shellcheck shell=bash
# The programs of rdma-core, perftest and libfabric pass while recorded, and replay clean.

listens() {
	[ -n "$(ss -Hltn "sport = $1")" ]
}

listens_by_rdma() {
	rdma resource show cm_id | grep -q LISTEN
}

# record_pair READY SERVER... -- CLIENT...
record_pair() {
	local ready=$1 server=()
	shift
	while [ "$1" != -- ]; do
		server+=("$1")
		shift
	done
	echo "pair: ${server[*]}"
	rm -rf tapes
	timeout 100 fabtape record -o tapes -- "${server[@]}" >/dev/null &
	# shellcheck disable=SC2086
	await $ready
	expect_status 0 fabtape record -o tapes "$@" >/dev/null
	wait $!
	check 0
	expect '.processes == 2 and .operations > 0'
}

pingpong() {
	record_pair 'listens 18515' "$@" -d rxe0 -g 1 -n 20 -- "$@" -d rxe1 -g 1 -n 20 127.0.0.1
	# With several QPs, the program leaves without reading its last messages.
	local all_verified='.payloads.verified >= 40 and .payloads.unverified == 0'
	[ "$1" != ibv_srq_pingpong ] || all_verified='.payloads.verified >= 40 and .payloads.unverified <= 8 and
		(.unverified_reasons | keys) - ["never seen to arrive"] == []'
	expect "steady_findings == [] and $all_verified"
	replay clean
	expect "$all_verified"
}

test_rc_pingpong() {
	pingpong ibv_rc_pingpong -c
	pingpong ibv_rc_pingpong -e
	stat_of
	expect '.calls.ibv_get_cq_event > 0 and .calls.ibv_post_send == 40 and .calls.ibv_modify_qp == 6'
	pingpong ibv_rc_pingpong -N
	stat_of replayed
	expect '.calls.ibv_wr_send == 40'
}

test_other_pingpongs() {
	pingpong ibv_uc_pingpong -s 1024
	pingpong ibv_ud_pingpong -s 1024
	pingpong ibv_srq_pingpong -s 1024 -q 4
}

test_rping() {
	record_pair listens_by_rdma rping -s -a 192.0.2.1 -C 5 -V -- rping -c -a 192.0.2.1 -C 5 -V
	expect '.payloads.verified >= 20'
	replay clean
}

test_perftest() {
	for run in 'ib_send_bw -s 4096' 'ib_write_bw -s 4096' 'ib_read_bw -s 4096' ib_atomic_lat; do
		read -ra command <<<"$run -x 1 -F -n 200"
		record_pair 'listens 18515' "${command[@]}" -d rxe0 -- "${command[@]}" -d rxe1 127.0.0.1
		replay clean --pace fast
		expect '.operations >= 200'
	done
}

test_perftest_through_rdmacm() {
	local run=(ib_send_bw -R -F -n 100 -s 1024 -d rxe0)
	record_pair listens_by_rdma "${run[@]}" -- "${run[@]}" 192.0.2.1
	stat_of
	expect '.calls.rdma_connect > 0 and .calls.rdma_accept == .calls.rdma_connect'
	replay clean --pace fast
}

test_calls_under_libfabric_are_not_recorded() {
	local run=(fi_pingpong -p verbs -e msg -I 20 -S 1024)
	record_pair pingpong_listens "${run[@]}" -- "${run[@]}" 192.0.2.1
	# The last two are a few bytes long, and this program's completions give no length.
	expect_payloads 40 0 2
	stat_of
	expect '.calls.fi_send > 0 and (.calls | keys | any(test("^(ibv|rdma)_")) | not)'
	replay clean
	expect '.replayed_on.provider == "verbs" and .payloads.verified >= 40'
}

test_selftest() {
	expect_status 0 fabtape selftest --device rxe0 >said.txt
	said '^All is right'
}
