# shellcheck shell=bash
# The stacks on a tape, against those that libc's unwinder gave the program.

# has_true_stacks CALL
has_true_stacks() {
	print_stacks "$1" tapes >taped.txt
	grep -q 'stacks+.*libc' true.txt || fail "the program did not unwind: $(head true.txt)"
	diff true.txt taped.txt >&2 || fail "the stacks differ"
}

test_each_call_has_its_own_stack() {
	for mode in site all; do
		record 0 --stacks $mode -- stacks varied sockets >true.txt
		has_true_stacks fi_cntr_add
	done
}

test_stacks_at_each_level_of_optimisation_optimised() {
	for options in 'gcc -O0' 'gcc -O2 -fno-omit-frame-pointer' 'clang -O2 -s'; do
		$options -fno-optimize-sibling-calls -w -D_GNU_SOURCE -I"$TESTS/.." "$TESTS/programs/stacks.c" \
			"$BUILD/tests/libworld.a" -pie -fPIE -pthread -lfabric -ldl -o stacks
		record 0 -- ./stacks varied sockets >true.txt
		has_true_stacks fi_cntr_add
	done
}

test_library_in_the_place_of_another() {
	cp "$BUILD/tests/librelay.so" first.so
	cp first.so second.so
	record 0 -- stacks reloads sockets >true.txt
	has_true_stacks fi_cntr_add
}

test_wait_that_moves_on() {
	record 0 -- stacks waits sockets >true.txt
	print_stacks fi_cntr_read tapes | uniq | diff true.txt - >&2 || fail "the polls have other stacks"
	record 0 -- stacks times_out sockets >true.txt
	has_true_stacks fi_cntr_wait
}

test_countless_stacks_are_cut_and_never_false_optimised() {
	record 0 -- stacks countless sockets >true.txt
	print_stacks fi_cntr_add tapes >taped.txt
	paste true.txt taped.txt | awk -F '\t' '!$2 || index($1, $2) != 1 { exit 1 }' || fail "a stack is false"
	[ "$(sort -u true.txt | wc -l)" -gt 32768 ] || fail "the program had few stacks"
	[ "$(sort -u taped.txt | wc -l)" -le 24576 ] || fail "the stacks have no bound"
	[ "$(tail -n 1 true.txt)" = "$(tail -n 1 taped.txt)" ] || fail "a short stack was cut"
	print_stacks fi_cntr_read tapes | tail -n 1 | diff waited.txt - >&2 || fail "a long wait was cut"
}

test_frame_that_leads_to_a_lost_stack() {
	[ "$(uname -m)" = x86_64 ] || skip "the program switches stacks in assembly"
	for mode in site all; do
		record 0 --stacks $mode -- stacks orphan sockets
		dump_of --call fi_cntr_add
		expect 'length == 6 and all(.[]; .site | test("call_quietly"))'
	done
}
