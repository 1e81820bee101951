# shellcheck shell=bash

test_finding_leads_to_its_operation() {
	command -v chromedriver >/dev/null || skip "this needs Chromium and its driver"
	local name='<script>alert(1)'
	cp "$BUILD/tests/traffic" "$name"
	record 1 --fault corrupt:call=fi_tsend,nth=5 -- "./$name" stream tcp
	replay reproduced --fault corrupt:call=fi_tsend,nth=5
	expect_status 0 fabtape view tapes --replay replayed -o page.html 2>error.txt
	[ ! -s error.txt ] || fail "$(cat error.txt)"
	HOME=$PWD expect_status 0 /usr/bin/python3 "$TESTS/viewer/follow_finding.py" page.html >said.txt
	said '^operation: .* rank 0 stream \(traffic.c:[0-9]+\) fi_tsend 5.859 KiB rank 1 0x4 '
	said '^heading: .*<script>alert\(1\) stream tcp'
	said '^scripts: 0'
	said '^requests: 0'
	grep -q '<h2>Replay</h2>' page.html || fail "the replay is missing"
}

# page_has TEXT
page_has() {
	expect_status 0 fabtape view tapes -o page.html 2>error.txt
	[ ! -s error.txt ] || fail "$(cat error.txt)"
	grep -q "$1" page.html || fail "'$1' is not on the page"
}

test_each_kind_of_page() {
	record 1 -- traffic wrong_tag tcp
	page_has 'Who waits for whom'
	grep -q 'id="wait-of-1"' page.html || fail "the receiver has no arrow"
	record 1 -- setups impossible_hint udp
	page_has 'without FI_RMA_PMEM'
	record 0 -- sweep hole tcp
	page_has 'Bytes between processes'
}

# synthetic FILE TEST
synthetic() {
	rm -rf tapes
	expect_status 0 "$BUILD/tests/synthetic/synthetic_test" "$@" tapes >/dev/null
}

test_places_and_waits_of_64_ranks() {
	synthetic stall root_of_64_processes
	page_has 'ranks 0–36 and 38–63'
	[ "$(grep -c 'id="wait-of-' page.html)" = 63 ] || fail "not every rank that waits has an arrow"
	synthetic runtime_hangs odd_one_out_of_64_leads
	page_has 'Where the processes were'
	grep -m 1 'class="dot"' page.html | grep -q 'rank [0-9]*<td><b>MPI_Barrier' || fail "the odd one out does not lead"
}

test_crash_and_stacks_without_traffic() {
	fabtape record -o tapes --hang-after 100ms -- idler spin 0 &
	await has_stack_in spin_on_memory
	kill -TERM $!
	wait $! || true
	page_has '<b>spin_on_memory (idler.c:[0-9]*)</b>'
	grep -q 'other<td>.*sleep_for_ever' page.html || fail "the other threads are missing"
	synthetic endings first_crash_leads_and_the_waits_fold_under_it
	page_has 'class="dot".*died of SIGSEGV'
}

has_stack_in() {
	fabtape dump tapes --call backtrace 2>/dev/null | grep "$1" >/dev/null
}

test_missing_libraries() {
	record 0 -- traffic stream tcp
	printf '#!/bin/sh\nexec /usr/bin/python3 -S "$@"\n' >bare-python
	chmod +x bare-python
	FABTAPE_PYTHON=./bare-python refuses 'pip install matplotlib jinja2' fabtape view tapes -o page.html
	[ -z "$(find . -name 'page.html*')" ] || fail "it left a file"
}
