# shellcheck shell=bash
# Tapes and bundles as a stranger might send them.

# capped COMMAND...: with 2 GB of address space, which a sanitizer cannot live in.
refuses_capped() {
	(ulimit -v 2000000 && refuses "$@")
}

test_every_cut_and_flipped_byte_is_reported_optimised() {
	expect_status 0 damage "$TESTS/format/v1/full_payloads/"*.tape
}

test_archive_bombs_optimised() {
	truncate -s 600M zeros.tape
	tar c zeros.tape | gzip -1 >large.tgz
	refuses_capped 'unpacks to more than 512 MiB' fabtape check large.tgz
	/usr/bin/python3 -c 'import sys, tarfile; sys.stdout.buffer.write(tarfile.TarInfo("a").tobuf() * 70000)' | gzip >many.tgz
	refuses_capped '65536 files' fabtape check many.tgz
	forge tapes 1 8 1000
	tar czf records.tgz tapes
	for command in check dump replay; do
		refuses_capped 'the records expand to over 128 MiB' fabtape $command records.tgz
	done
	forge small 1 1 1
	for _ in 1 2 3 4; do
		tar czf outer small
		rm -r small
		mv outer small
	done
	refuses_capped 'no tapes there' fabtape check small
}

test_too_many_processes_and_threads_optimised() {
	forge /dev/shm/processes 16400 1 1
	refuses_capped 'at most 16384 and 131072' fabtape check /dev/shm/processes
	forge /dev/shm/threads 40 4000 1
	refuses_capped 'at most 16384 and 131072' fabtape check /dev/shm/threads
	forge tapes 1 5000 1
	check 0
	expect 'kinds_but_bandwidth("warning") == ["incomplete-tape"]'
}

test_names_in_a_bundle_write_nothing() {
	record 0 -- traffic stream tcp
	mkdir -p deep/down
	ln -s ../.. link
	tar czPf deep/down/bug.tgz --transform "s,^tapes/,../../escaped-,;s,^link,up," link tapes/*.tape
	tar czPf deep/down/absolute.tgz --transform "s,^tapes/,$PWD/escaped-," tapes/*.tape
	for bundle in bug.tgz absolute.tgz; do
		(cd deep/down && report_of 0 fabtape replay $bundle -o again && expect '.processes == 2')
	done
	[ -z "$(find . -name 'escaped*' -o -name up)" ] || fail "a member was written"
}

test_replay_takes_no_path_from_a_tape() {
	mkdir providers
	FI_PROVIDER_PATH=$PWD/providers FI_HOOK=perf FI_TCP_IFACE=lo FI_TCP_TX_SIZE=512 record 0 -- traffic stream tcp
	replay clean
	fabtape dump replayed --json --call setting | jq -s 'map(.name | select(startswith("FI_"))) | unique' >report.json
	expect '. == ["FI_TCP_TX_SIZE"]'
}

connections_tried() {
	awk '/^Tcp: [0-9]/ { print $6 }' /proc/net/snmp
}

test_replay_calls_no_address_from_a_tape() {
	local before receiver
	record 0 -- traffic stream tcp
	stat_of
	receiver=$(jq '.processes[1].pid' report.json)
	rm tapes/*-"$receiver".tape
	before=$(connections_tried)
	[ "$before" -gt 0 ] || fail "connections are not counted"
	replay diverged
	expect '.stopped | test("has no tape")'
	[ "$(connections_tried)" = "$before" ] || fail "the replay called somebody"
}

test_replay_does_not_exhaust_the_machine() {
	forge tapes 1100 1 1
	replay diverged
	expect '.stopped | test("1024")'
}
