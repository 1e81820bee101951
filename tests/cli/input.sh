# shellcheck shell=bash

test_misspelt_arguments() {
	refuses "no command 'chek'" fabtape chek
	refuses 'no option --jsn' fabtape check --jsn .
	refuses 'needs a folder' fabtape stat
	refuses 'needs a command' fabtape record -o tapes
	refuses "none|sum|full, not 'sums'" fabtape record --payload sums -- true
	refuses 'FABTAPE_PAYLAOD is not' env FABTAPE_PAYLAOD=none fabtape record -- true
	refuses "no fault 'dorp'" fabtape record --fault dorp -- true
	refuses "no setting 'ofset'" fabtape replay . --fault late-tail:ofset=1
	refuses "not 'slow'" fabtape replay . --pace slow
	refuses "not '0'" fabtape replay . --repeat 0
	refuses "not 'stal'" fabtape replay . --finding stal
	refuses "no call is named 'fi_sned'" fabtape dump . --call fi_sned
}

test_unreadable_tapes() {
	record 7 -- endings _exit sockets
	mkdir nothing
	echo 'just some text, of some length' >foreign.tape
	touch empty.tape
	head -c 100 tapes/*.tape >cut.tape
	cp tapes/*.tape newer.tape
	printf '\x63' | dd of=newer.tape bs=1 seek=12 conv=notrunc status=none
	for command in check replay dump stat; do
		refuses 'missing: No such file' fabtape $command missing
		refuses 'nothing: no tapes' fabtape $command nothing
		refuses 'foreign.tape: not a fabtape tape' fabtape $command foreign.tape
		refuses 'empty.tape: the file is empty' fabtape $command empty.tape
		refuses 'cut.tape: .*cut off' fabtape $command cut.tape
		refuses 'version 99; .* versions up to 2' fabtape $command newer.tape
	done
}

test_damage_costs_one_chunk() {
	record 0 -- endings closes_everything sockets
	local tape
	tape=$(echo tapes/*.tape)
	printf 'damage' | dd of="$tape" bs=1 seek=$(($(stat -c %s "$tape") * 2 / 3)) conv=notrunc status=none
	check 0
	expect 'finding("incomplete-tape") | says("damaged")'
	stat_of
	expect '.calls.fi_cntr_add | . > 5000 and . < 10000'
}

test_ordinary_handling() {
	expect_status 0 fabtape record -o 'a run é' -- traffic stream tcp
	mv 'a run é' tapes
	local tapes=(tapes/*.tape)
	cp "${tapes[0]}" 'tapes/a copy.tape'
	mv "${tapes[1]}" tapes/renamed.bin
	echo notes >tapes/notes.txt
	check 0
	expect '.processes == 2 and steady_findings == []'
	expect_payloads 21 0 0
}

test_several_runs_in_one_folder() {
	record_pingpong -p tcp -e msg -S 64 -I 10
	mv tapes first
	record_pingpong -p tcp -e msg -S 64 -I 10
	mv first/* tapes/
	check 0
	expect '.processes == 4 and steady_findings == [] and .payloads.verified == 40'
}

test_text_from_a_tape_stays_text() {
	record 1 -- endings no_provider $'\e[31mred\n\xff'
	fabtape dump tapes >dump.txt
	! grep -q $'\e' dump.txt || fail "an escape got through"
	dump_of --call hints
	expect '.[0].provider == "?[31mred??"'
}

test_dump_filters() {
	record 0 -- traffic stream tcp
	dump_of --process 1 --call 'fi_t*'
	expect 'length == 20 and all(.[]; .process == 1 and .call == "fi_trecv") and .[3].tag == "0x3"'
	local from to
	from=$(jq '(.[4].time + .[5].time) / 2' report.json)
	to=$(jq '(.[9].time + .[10].time) / 2' report.json)
	dump_of --call fi_trecv --from "$from" --to "$to"
	expect 'map(.tag) == ["0x5", "0x6", "0x7", "0x8", "0x9"]'
}

test_missing_provider_names_stand_ins() {
	record 0 -- traffic stream tcp
	replay diverged --provider psm9
	expect '.stopped | test("psm9. is not installed.*sockets")'
}
