# shellcheck shell=bash
# The pause is far longer than any noise. Noise can add findings, so none is expected to be alone.

# anomaly JQ-CONDITION
anomaly() {
	expect "any(.findings[]; .kind == \"bandwidth-anomaly\" and ($1))"
}

long_hole='.size == 4096 and .operation == "read" and says("one gap of [1-9][.0-9]* s")'

test_hole_and_its_replay() {
	record 0 -- sweep hole tcp
	check 0
	anomaly "$long_hole"' and .blame == "application" and says("rank 0 was away") and says("its writes of that size ran at")'
	fits_a_screen fabtape check tapes
	replay reproduced --finding bandwidth-anomaly
	anomaly "$long_hole"
	fits_a_screen fabtape replay tapes -o again
	said '^read +4 KiB +[0-9.]+ MB/s +[0-9.]+ MB/s'
	replay clean --pace fast
	expect "any(.findings[]; $long_hole) | not"
	expect 'any(.bandwidth[]; .operation == "read" and .most == 4096 and .replayed > .recorded)'
}

test_figures_of_a_sweep() {
	record 0 -- sweep even tcp
	stat_of
	expect '.bandwidth | [.by_size[] | select(.operation == "read") | [.most, .count]] == ([1024, 2048, 4096, 8192, 16384] | map([., 40]))'
	expect '.bandwidth | all(.by_size[]; .bytes_per_second > 0 and .median_latency <= .p99_latency) and (.over_time | length > 1) and
		any(.by_peer[]; [.operation, .from, .to, .bytes] == ["write", 0, 1, 40 * 31744]) and any(.by_device[]; .count == 200)'
	fabtape stat tapes >said.txt
	said '^read +16 KiB +40 +[0-9.]+ MB/s'
}
