# shellcheck shell=bash

test_trace_has_a_flow_for_each_message() {
	record 0 -- traffic stream tcp
	expect_status 0 fabtape export tapes -o report.json
	# shellcheck disable=SC2016
	expect '.traceEvents as $all | def slice: . as $tip | first($all[] | select(.ph == "X" and .tid == $tip.tid and .ts == $tip.ts));
		[$all[] | select(.cat == "message")] | group_by(.id) | length == 21 and
		all(.[]; map(.ph) == ["s", "f"] and map(.pid) == [1, 2] and .[0].ts < .[1].ts and
			(.[0] | slice.name | test("^fi_t?send$")) and (.[1] | slice.name == "fi_cq_read"))'
}

test_csv_is_safe_in_a_spreadsheet() {
	cp "$BUILD/tests/traffic" program
	objcopy --strip-debug --redefine-sym 'stream==cmd|"/c calc",x' program
	record 0 -- ./program stream tcp
	expect_status 0 fabtape export tapes -o calls.csv
	/usr/bin/python3 -c 'import csv, json; print(json.dumps(list(csv.DictReader(open("calls.csv", newline="")))))' >report.json
	expect 'all(.[]; length == 15 and all(.[]; test("^[-=+@]") | not))'
	expect 'map(select(.call == "fi_tsend" and .event == "post")) | length == 20 and
		all(.[]; .bytes == "6000" and .peer == "1" and (.site[1:] | startswith("=cmd|\"/c calc\",x")))'
	expect 'map(select(.call == "fi_trecv" and .event == "completion")) | length == 20'
}
