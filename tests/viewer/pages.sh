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
	said '^operation: .* rank 0 fi_tsend 5.859 KiB rank 1 0x4 .* stream \(traffic.c'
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
	record 1 -- setups impossible_hint udp
	page_has 'without FI_RMA_PMEM'
	record 0 -- sweep hole tcp
	page_has 'Bytes between processes'
}

test_missing_libraries() {
	record 0 -- traffic stream tcp
	printf '#!/bin/sh\nexec /usr/bin/python3 -S "$@"\n' >bare-python
	chmod +x bare-python
	FABTAPE_PYTHON=./bare-python refuses 'pip install matplotlib jinja2' fabtape view tapes -o page.html
	[ -z "$(find . -name 'page.html*')" ] || fail "it left a file"
}
