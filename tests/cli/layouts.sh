# shellcheck shell=bash
# However a run is packed or laid out, all of it is read, or what is not is named.

copy_run() {
	rm -rf tapes
	cp -r "$TESTS/format/v1/late_tail" tapes
}

result_of() {
	expect_status '0|1' fabtape check --json "$@"
	expect_status 0 fabtape dump "$@"
}

# same_as_plain PATH...: as ./plain.txt, and without a word on standard error.
same_as_plain() {
	result_of "$@" >result.txt 2>&1
	diff plain.txt result.txt >diff.txt || fail "$* gives another result: $(head -n 30 diff.txt)"
}

test_compressed_tapes() {
	copy_run
	result_of tapes >plain.txt
	for packer in gzip xz bzip2 'zstd -q'; do
		copy_run
		$packer -k tapes/node-1355.tape
		seq 1000 | $packer >tapes/log.z
		same_as_plain tapes
		rm tapes/node-1355.tape
		same_as_plain tapes
		same_as_plain tapes/*.tape*
		head -c 30 tapes/log.z >tapes/cut-log.z
		tar czf run.tgz tapes
		zip -qr - tapes >run.zip
		same_as_plain run.tgz
		same_as_plain run.zip
		mv tapes/node-1355.tape.* tapes/renamed
		same_as_plain tapes
	done
}

test_compressed_rings() {
	: >said.txt
	fabtape record -o tapes -- traffic deadlock tcp >said.txt &
	await grep -q waiting said.txt
	kill -KILL $!
	await all_gone
	result_of tapes >plain.txt
	grep -q fi_enable plain.txt || fail "the calls are missing"
	gzip -k tapes/*.ring
	same_as_plain tapes
	rm tapes/*.ring
	xz tapes/*.tape
	same_as_plain tapes
	same_as_plain tapes/*
	same_as_plain tapes/*.tape.xz
	tar cf run.tar tapes
	same_as_plain run.tar
	local rings=(tapes/*.ring.gz)
	truncate -s -20 "${rings[0]}"
	fabtape stat tapes 2>said.txt >/dev/null
	said "${rings[0]}: .*damaged"
}

test_a_folder_for_each_node() {
	copy_run
	result_of tapes >plain.txt
	mkdir -p tapes/a tapes/b/scratch/job beside
	mv tapes/node-1355.tape tapes/a
	same_as_plain tapes
	mkdir tapes/.hidden tapes/.snapshot
	mv tapes/node-1356.tape tapes/.hidden
	cp "$TESTS"/format/v1/flight/* tapes/.snapshot
	same_as_plain tapes
	mv tapes/.hidden/node-1356.tape tapes/b/scratch/job
	cp "$TESTS"/format/v1/flight/* beside
	ln -s .. tapes/a/loop
	ln -s ../.. tapes/a/above
	same_as_plain tapes
	same_as_plain tapes/b tapes/a/*.tape
	tar czf tapes/b.tgz -C tapes --remove-files b
	mv tapes/a elsewhere
	rm elsewhere/{loop,above}
	ln -s ../elsewhere tapes/a
	same_as_plain tapes
	mkdir -p "tapes/$(seq -s / 17)"
	fabtape stat tapes 2>said.txt >/dev/null
	said '/17: it lies more than 16 folders deep'
}

test_results_inside_the_run_stay_apart() {
	record 1 --fault corrupt:nth=5 -- traffic stream tcp
	result_of tapes >plain.txt
	mkdir tapes/node
	mv tapes/*.tape tapes/node
	expect_status 0 fabtape replay tapes -o tapes/again
	expect_status 0 fabtape bundle tapes -o tapes/bug.tgz --anonymize
	tar xzf tapes/bug.tgz -C tapes
	mkdir tapes/small
	tar xzf "$TESTS/format/v1/late_tail.tgz" -C tapes/small --strip-components 1
	same_as_plain tapes
	tar cf run.tar tapes
	same_as_plain run.tar
	stat_of tapes/again
	expect '.processes | length == 2'
	mv tapes/node tapes/again
	fabtape stat tapes/again 2>said.txt >/dev/null
	said 'tapes/again/node/ is left out'
}

test_every_command_names_what_it_cannot_read() {
	copy_run
	mkdir tapes/b
	gzip <tapes/node-1356.tape | head -c 200 >tapes/b/cut.tape.gz
	echo 'from another packer' >tapes/b/other.tape.lz4
	ln -s nowhere tapes/gone.tape
	printf '#!/bin/sh\n' >no-python
	chmod +x no-python
	for command in check dump stat 'diff tapes' 'export -o a.csv' 'bundle -o a.tgz' 'repro -o a.c --no-trial' 'view -o a.html' \
		'replay -o again' 'shrink -o small --time 1'; do
		# shellcheck disable=SC2086
		FABTAPE_PYTHON=./no-python expect_status '0|1|2|125' fabtape $command tapes 2>said.txt >/dev/null
		said 'cut.tape.gz: .*damaged or cut off'
		said 'other.tape.lz4: not a fabtape tape'
		said 'gone.tape: No such file'
	done
	rm tapes/node-1356.tape
	expect_status 0 fabtape check tapes >said.txt
	said '3 files could not be read'
	! grep 'No errors found' said.txt || fail "check calls it fine"
}

test_cut_compressed_tape_gives_what_it_has() {
	record 0 -- endings closes_everything sockets
	local tape
	tape=$(echo tapes/*.tape)
	# gzip streams may follow each other. The second one breaks off.
	{ cat "$tape" && head -c 200000 /dev/zero; } | gzip >"$tape.gz"
	seq 10000 | gzip | head -c 1000 >>"$tape.gz" || true
	rm "$tape"
	expect_status 0 fabtape check tapes >said.txt
	said 'tape.gz'
	said '1 file could not be read in full'
	stat_of
	expect '.calls.fi_cntr_add == 10000'
}

test_large_compressed_tape_optimised() {
	copy_run
	mv tapes/node-1356.tape plain
	# Past the limit for small archives, but within that for its size.
	head -c 16M /dev/urandom | zstd -q >noise.zst
	{ zstd -q <plain && cat noise.zst && head -c 520M /dev/zero | zstd -q; } >tapes/large.tape.zst
	stat_of
	expect '.processes | length == 2'
	{ zstd -q <plain && head -c 520M /dev/zero | zstd -q; } >tapes/large.tape.zst
	refuses 'large.tape.zst: it unpacks to more than 512 MiB' fabtape check tapes
}
