# shellcheck shell=bash

record_late_tail() {
	record 1 --fault late-tail:offset=8880,ms=500 -- ./doorbell safe 'tcp;ofi_rxm' >/dev/null
}

# Tapes are compressed, so this is all that they hold, as text and as hexadecimal.
all_in() {
	fabtape dump "$1" --json
	fabtape view "$1" -o -
	[ -d "$1" ] || tar xzOf "$1"
}

test_needle_in_a_million_operations_optimised() {
	record 1 --fault late-tail:offset=8880,nth=40,count=1,ms=500 -- buried ring tcp
	check 1
	expect '.operations > 1000000 and .processes == 8'
	expect_status 0 fabtape bundle tapes -o bug.tgz >said.txt
	said '^Left out: 6 of 8 processes, and 9[0-9]+ of 1000150 operations'
	SHRINK_SECONDS=90 journey data-mismatch --fault late-tail:offset=8880,ms=500
	check 1
	expect '.processes == 2 and .operations < 20 and (.findings[0] | .nature == "stale" and .blame == "provider" and
		says("fi_write of 16384 B to rank 3 .* pass_long_message \\(buried.c"))'
}

test_bundle_stands_alone() {
	cp "$BUILD/tests/doorbell" .
	record_late_tail
	check 1
	jq '.findings | map(del(.time, .calls) | .evidence |= map(gsub("[0-9.]+ [mu]?s"; "")))' report.json >before.json
	expect_status 0 fabtape bundle tapes -o bug.tgz
	rm -r doorbell tapes
	mkdir unpacked
	tar xzf bug.tgz -C unpacked
	gunzip -k bug.tgz
	zip -q mailed.zip bug.tgz
	(cd unpacked && zip -qr ../again.zip .)
	for form in bug.tgz bug.tar mailed.zip again.zip unpacked/fabtape-bundle unpacked; do
		report_of 1 fabtape check $form
		jq '.findings | map(del(.time, .calls) | .evidence |= map(gsub("[0-9.]+ [mu]?s"; "")))' report.json | diff before.json -
	done
	for command in dump stat; do
		expect_status 0 fabtape $command bug.tgz >/dev/null
	done
	cp unpacked/fabtape-bundle/summary.txt said.txt
	said '^error: data-mismatch.*rank 1 got stale data'
	said 'send_long_message \(doorbell.c:[0-9]+\)'
	said '^Private: host names'
}

test_size_that_cannot_be_met() {
	cp "$BUILD/tests/doorbell" .
	record_late_tail
	echo older >bug.tgz
	refuses 'the smallest bundle that shows the data-mismatch takes' fabtape bundle tapes -o bug.tgz --max-size 2k
	[ "$(cat bug.tgz)" = older ] || fail "the older file is lost"
	local size
	size=$(grep -Eo '[0-9]+k would do' error.txt | cut -dk -f1)
	expect_status 0 fabtape bundle tapes -o bug.tgz --max-size "${size}k"
	[ "$(stat -c %s bug.tgz)" -le "${size}000" ] || fail "the bundle is too large"
	report_of 1 fabtape check bug.tgz
	expect '.findings[0].kind == "data-mismatch"'
	refuses "takes a size, such as" fabtape bundle tapes -o bug.tgz --max-size lots
	head -c 3000 bug.tgz >cut.tgz
	refuses 'cut.tgz: the archive is damaged or cut off' fabtape check cut.tgz
}

# The cutter's work must stand without the list of kinds that the whole tapes had.
test_cuts_of_healthy_runs_replay_clean() {
	for run in 'traffic all_to_all tcp' 'one_sided rma sockets' 'messages multi_receive tcp' 'sweep even tcp'; do
		# shellcheck disable=SC2086
		record 0 -- $run
		fabtape bundle tapes -o whole.tgz --max-size 1M >/dev/null
		if ! fabtape bundle tapes -o cut.tgz --max-size $(($(stat -c %s whole.tgz) - 300)) >said.txt 2>&1; then
			# A hole that the machine made is a finding, and a bundle does not cut into that.
			said 'smallest bundle that shows the bandwidth-anomaly'
			continue
		fi
		report_of 0 fabtape replay cut.tgz -o again
		expect 'steady_findings == [] and .operations > 0'
	done
}

test_private_matter() {
	# The first bytes that the program sends.
	local marker=01080f161d242b32
	mkdir -p home/alice
	cp "$BUILD/tests/traffic" home/alice
	unshare --uts sh -c "hostname zebra7.example.org; MY_SECRET=hunter2 SLURM_JWT=hunter2 FI_AUTH_TOKEN=hunter2 \
		fabtape record -o tapes --fault corrupt:nth=5 -- '$PWD/home/alice/traffic' stream tcp" || true
	for tape in tapes/*.tape; do
		add_facts "$tape" FI_TCP_IFACE=alice-zebra7
	done
	fabtape bundle tapes -o plain.tgz
	fabtape bundle tapes -o anonymous.tgz --anonymize
	{ all_in tapes && all_in plain.tgz; } >said.txt
	! grep -aq "hunter2\|$marker" said.txt || fail "a secret or a payload is there"
	for private in zebra7 alice; do
		grep -aq $private said.txt || fail "$private should be there without --anonymize"
		! all_in anonymous.tgz | grep -a $private || fail "$private is in the anonymous bundle"
	done
	report_of 1 fabtape check anonymous.tgz
	expect '.payloads == {verified: 20, mismatched: 1, unverified: 0} and .findings[0].offset == 0'
	report_of 0 fabtape replay anonymous.tgz -o again
	[ -z "$(comm -12 <(sums_in plain.tgz) <(sums_in anonymous.tgz))" ] || fail "a checksum is as it was"

	record 0 --payload full -- traffic stream tcp
	fabtape bundle tapes -o plain.tgz --max-size 1M
	fabtape bundle tapes -o full.tgz --max-size 1M --with-payloads
	all_in plain.tgz >said.txt
	! grep -aq $marker said.txt || fail "a payload went in unasked"
	all_in full.tgz >said.txt
	grep -aq $marker said.txt || fail "the payloads are missing"
}

sums_in() {
	fabtape dump "$1" --json --call fi_tsend | jq -r '.sum, .blocks[]?' | grep ^0x | sort -u
}

test_shrink_keeps_its_best_when_interrupted() {
	cp "$BUILD/tests/doorbell" .
	record_late_tail
	expect_status 1 fabtape shrink tapes -o nothing --time 4 2>said.txt
	said 'did not come back .* add --fault late-tail'
	: >said.txt
	fabtape shrink tapes -o small --fault late-tail:offset=8880,ms=500 >said.txt &
	await grep -q ' s: 2 processes' said.txt
	kill -TERM $!
	wait $!
	said '^Interrupted'
	[ "$(ls small)" = $'process-0.tape\nprocess-1.tape' ] || fail "small has: $(ls small)"
	report_of 1 fabtape check small
	refuses 'has tapes in it already' fabtape shrink tapes -o tapes
}
