# shellcheck shell=bash

# compile COMPILER SOURCE [OPTION...]: as ./app
compile() {
	source=$2
	"$1" "$TESTS/symbols/$2" "${@:3}" -o app -L"$BUILD/tests/symbols" -Wl,-rpath,"$BUILD/tests/symbols" -l:libmpi.so.12
}

# at MARK: the file and the line that ends in that comment
at() {
	echo "$source:$(grep -nE "(/\* $1 \*/|! $1)$" "$TESTS/symbols/$source" | cut -d: -f1)"
}

# sites_are SITE...: of the messages, in order, with any offset as 0x
sites_are() {
	dump_of --call fi_inject
	jq -r '.[].site | gsub("0x[0-9a-f]+"; "0x")' report.json | diff <(printf '%s\n' "$@") - || fail "the sites differ"
}

halo_has_lines() {
	sites_are "MPI_Send ($(at send)) < exchange < main ($(at first))" \
		"MPI_Recv ($(at receive)) < exchange < main ($(at first))" \
		"MPI_Send ($(at send)) < exchange < main ($(at second))" \
		"MPI_Recv ($(at receive)) < exchange < main ($(at second))" \
		"MPI_Allreduce ($(at tail)) < finish < main ($(at finish))" \
		"MPICH ($(at pointer)) < main" \
		"MPI_Send ($(at callback)) < handler < MPI_Comm_call_errhandler ($(at dispatch)) < main"
}

test_entries_through_tail_calls_and_callbacks_optimised() {
	for way in 'gcc -O0' 'gcc -O2' 'gcc -O2 -gdwarf-4 -fno-plt' 'gcc -O2 -gsplit-dwarf -no-pie' 'clang -O2'; do
		echo "$way"
		read -ra words <<<"$way"
		compile "${words[0]}" halo.c -g "${words[@]:1}"
		record 0 -- ./app
		halo_has_lines
	done
	expect ".[0] | [.place, .runtime, .entry, .caller] == [\"MPI_Send ($(at send))\", \"MPICH\", \"MPI_Send\", \"$(at send)\"]"
	fabtape dump tapes >said.txt
	said "fi_inject .*  @ MPI_Send \($(at send)\)$"
	stat_of
	expect ".by_place | length == 5 and (.[0] | .entry == \"MPI_Recv\" and .transmits == 2 and .bytes == 16 and .receives == 2)"
	fabtape stat tapes >said.txt
	said "^ +2 +16 B +2  MPI_Recv \($(at receive)\)$"
	fabtape export tapes -o said.txt --format csv
	said "fi_inject.*,\"MPI_Send\",\"$(at send)\""
	fabtape export tapes -o report.json
	expect "any(.traceEvents[]; .name == \"fi_inject\" and .args.place == \"MPI_Send ($(at send))\")"
}

test_separate_debug_files_optimised() {
	compile gcc halo.c -g -O2
	objcopy --only-keep-debug app app.debug
	objcopy --strip-all --add-gnu-debuglink=app.debug app
	record 0 -- ./app
	halo_has_lines
	mkdir .debug
	mv app.debug .debug
	halo_has_lines
	echo "of another build" >>.debug/app.debug
	dump_of --call fi_inject
	expect '.[0].site | test("^MPI_Send \\(app\\+0x[0-9a-f]+\\)$")'

	[ -d /usr/lib/debug ] || return 0
	id=$(readelf -n app | sed -n 's/.*Build ID: //p')
	mount -t tmpfs tmpfs /usr/lib/debug
	install -D .debug/app.debug "/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug"
	halo_has_lines
}

test_binary_without_a_build_id_optimised() {
	compile gcc halo.c -g -O2 -Wl,--build-id=none
	record 0 -- ./app
	halo_has_lines
	compile gcc halo.c -g -O0 -Wl,--build-id=none
	dump_of --call fi_inject
	expect '.[0].caller | test("^app\\+0x")'
}

test_without_lines_it_says_so_once_optimised() {
	compile gcc halo.c -O2
	record 0 --fault corrupt:count=all -- ./app
	check 1
	expect '[.findings[].calls[0].place] ==
		["MPI_Send (exchange)", "MPI_Recv (exchange)", "MPICH (finish)", "MPICH (main)", "MPI_Send (handler)"]'
	fits_a_screen fabtape check tapes
	[ "$(grep -c -- 'with -g' said.txt)" = 1 ] || fail "it should advise -g once: $(cat said.txt)"
	rm app
	fits_a_screen fabtape check tapes
	said 'binary was missing'

	compile gcc halo.c -O2 -g
	record 0 --fault corrupt:count=all -- ./app
	fits_a_screen fabtape check tapes
	! grep -- 'with -g' said.txt || fail "it has lines"
}

test_cxx_folds_by_line_optimised() {
	compile g++ grid.cc -g -O2
	record 0 --fault corrupt:count=all -- ./app
	dump_of --call fi_inject
	expect ".[0].site == \"MPI_Send ($(at send)) < halo::Grid::send < halo::Grid::exchange ($(at inlined)) < main ($(at first))\""
	expect '.[1].site | test("std::|_ZN|double") | not'
	check 1
	expect "[.findings[] | [.count, .calls[0].place]] == [[2, \"MPI_Send ($(at send))\"], [2, \"MPI_Recv ($(at lambda))\"]]"
}

test_fortran_optimised() {
	command -v gfortran >/dev/null || skip "gfortran is not installed"
	compile gfortran solver.f90 -g
	record 0 -- ./app
	sites_are "MPI_Send ($(at send)) < halo::exchange < solver ($(at first))" \
		"MPI_Send ($(at nested)) < inner < solver ($(at second))"
	compile gfortran solver.f90
	record 0 -- ./app
	sites_are "MPI_Send (halo::exchange) < halo::exchange (app+0x) < MAIN__ (app+0x)" \
		"MPI_Send (inner) < inner (app+0x) < MAIN__ (app+0x)"
}

test_static_runtime_optimised() {
	source=puts.c
	for debug in -g -g0; do
		cc -c $debug -Dspeaker_open=gasnetc_open -Dspeaker_say=gasnetc_say "$TESTS/programs/soliloquy.c"
		cc -c $debug -I"$TESTS/.." "$TESTS/symbols/fake_gasnet.c"
		cc -g "$TESTS/symbols/puts.c" fake_gasnet.o soliloquy.o -lfabric -o app
		record 0 -- ./app
		sites_are "gex_RMA_PutBlocking ($(at put)) < main" \
			"gex_RMA_PutBlocking ($(at callback)) < handler < gasnet_AMPoll ($(at dispatch)) < main"
		dump_of --call fi_domain
		expect '.[0].entry == "gasnet_init"'
	done
	expect_status 0 fabtape bundle tapes -o all.tgz
	fabtape dump all.tgz --call site --json | jq -s . >report.json
	expect 'length > 0 and all(.[]; .in_library == 1)'
}

test_crash_shows_its_top_frame_optimised() {
	compile gcc halo.c -g -O2
	export IPATH_NO_BACKTRACE=1
	record 139 -- ./app handler
	dump_of --call end
	expect ".[0] | .runtime == null and .site == \"handler ($(at fault)) < MPI_Comm_call_errhandler ($(at dispatch)) < main\""
	record 139 -- ./app inside
	dump_of --call end
	expect ".[0] | .place == \"MPI_Get_count ($(at inside))\" and (.site | test(\"^MPICH .libmpi[^<]*< MPI_Get_count\"))"
}

test_bundles_and_replays_keep_the_places_optimised() {
	compile gcc halo.c -g -O2
	record 0 --fault corrupt:nth=2 -- ./app
	expect_status 0 fabtape bundle tapes -o bug.tgz --anonymize
	wanted=".findings[0].calls[0] | .runtime == \"MPICH\" and .entry == \"MPI_Recv\" and .caller == \"$(at receive)\" and
		.place == \"MPI_Recv ($(at receive))\" and .site == \"MPI_Recv ($(at receive)) < exchange < main ($(at first))\""
	strip app
	expect_status 0 fabtape bundle tapes -o stripped.tgz --anonymize
	rm app
	report_of 1 fabtape check bug.tgz
	expect "$wanted"
	report_of 1 fabtape replay bug.tgz -o replayed --fault corrupt:count=all
	expect "[.findings[] | {findings: [.]} | $wanted] | any"
	report_of 1 fabtape check stripped.tgz
	expect '.findings[0].calls[0] | (.caller | test("^binary1\\+0x")) and .place == "MPI_Recv (\(.caller))"'
	! fabtape dump stripped.tgz --json --call '*' | grep 'app+' || fail "the program's name is in the bundle"
}

# forged true|old COMPILER [OPTION...]: a call of MPI_Recv that left no frame, as ./report.json
forged() {
	echo 'void MPI_Recv(void); void exchange(void) { MPI_Recv(); __asm__ volatile(".globl back; back:"); }' >one.c
	"${@:2}" one.c -g -O1 -shared -nostdlib -fPIC -Wl,--build-id=0x01020304 -o one.so
	mkdir -p tapes
	"$BUILD/tests/symbols/forge_stack" tapes/one.tape "$1" /gone/libmpi.so.12 1234 \
		"$PWD/one.so" "$(nm one.so | sed -n 's/ T back$//p')"
	dump_of --call fi_getinfo
}

test_call_instructions() {
	if ! command -v clang >/dev/null || ! command -v ld.lld >/dev/null; then
		skip "clang and lld are not installed"
	fi
	for options in x86_64-linux-gnu 'x86_64-linux-gnu -fno-plt' 'x86_64-linux-gnu -fcf-protection' \
		aarch64-linux-gnu 'aarch64-linux-gnu -mbranch-protection=standard'; do
		# shellcheck disable=SC2086
		forged true clang -fuse-ld=lld -target $options
		expect '.[0].site == "MPI_Recv (one.c:1) < exchange"'
	done
}

test_older_tape_shows_no_outer_frames() {
	forged old cc
	expect '.[0] | .site == "MPICH (libmpi.so.12+0x1234)" and .runtime == "MPICH" and .place == null'
	report_of 1 fabtape check "$TESTS/format/v1/late_tail.tgz"
	expect '.findings[0].calls | any(.site | test("^send_long_message")) and all(.site | test(" < ") | not)'
}
