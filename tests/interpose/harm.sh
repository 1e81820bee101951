# shellcheck shell=bash
# Whatever happens to the recorder, the program's result stands and the user is told once.

told_once() {
	if [ "$(wc -l <error.txt)" != 1 ] || ! grep -q "^fabtape: .*$1" error.txt; then
		fail "'$1' should be said once: $(cat error.txt)"
	fi
}

# What came before the trouble can be read, and is not taken for all.
first_calls_remain() {
	check 0
	expect 'kinds_but_bandwidth("warning") == ["incomplete-tape"]'
	stat_of
	expect '.calls.fi_cntr_add >= 5000'
}

test_vanished_folder() {
	record 0 -- hardships folder_vanishes sockets 2>error.txt
	told_once 'No such file.*goes on unrecorded'
}

test_unwritable_folder() {
	mkdir frozen
	mount -t tmpfs -o ro tmpfs frozen
	expect_status 7 fabtape record -o frozen/run -- endings _exit sockets 2>error.txt
	umount frozen
	told_once 'Read-only.*runs unrecorded'
}

test_file_size_limit() {
	record 0 -- hardships size_limit sockets 2>error.txt
	told_once 'File too large'
	first_calls_remain
	(ulimit -f 100 && record 7 -- endings _exit sockets 2>error.txt)
	told_once 'File too large'
	check 0
}

test_no_descriptor_left_optimised() {
	record 0 -- hardships no_descriptors sockets 2>error.txt
	told_once 'Too many open files'
	first_calls_remain
}

test_message_never_lands_in_the_programs_data() {
	record 0 -- hardships stderr_is_data sockets 2>error.txt
	told_once 'goes on unrecorded'
}

test_message_to_a_closed_pipe_kills_nobody() {
	mkfifo pipe
	# shellcheck disable=SC2094
	exec 3<>pipe 4>pipe 3<&-
	record 0 -- hardships folder_vanishes sockets 2>&4
}

test_thousands_of_short_threads() {
	record 0 -- hardships short_threads sockets
	dump_of --call fi_cntr_add
	expect 'length == 3000 and (map(.thread) | unique | length) <= 7'
}

test_stack_that_leads_nowhere() {
	record 0 --stacks all -- hardships foreign_stack sockets
	fabtape dump tapes --call fi_cntr_add >said.txt
	said 'hardships.c'
}

# The loader's lazy binding would hide everything else.
test_little_of_the_programs_stack_is_used_optimised() {
	export LD_BIND_NOW=1
	expect_status 0 small_stack calls shm >untraced.txt
	for options in --stacks=site '--stacks=all --payload=full --recheck --last=1M'; do
		# shellcheck disable=SC2086
		record 0 $options -- small_stack calls shm >traced.txt
		paste untraced.txt traced.txt | tee /dev/stderr |
			awk '$4 - $2 > ($1 == "scattered" ? 2048 : 1280) { bad = 1 } END { exit bad || NR != 5 }' ||
			fail "with $options the recorder needs too much stack"
	done
}

test_exceptions_and_backtrace_optimised() {
	throws >untraced.txt
	record 0 --stacks all -- throws >said.txt
	diff untraced.txt said.txt
	said '^caught'
	check 0
	expect_payloads 3 0 0
}

test_sigkill_at_1000_moments_optimised() {
	expect_status 0 env FABTAPE_OWNER=1 FABTAPE_OUTPUT=/dev/shm/tapes LD_PRELOAD="$BUILD/lib/fabtape/libfabtape.so" \
		sudden_death /dev/shm/tapes 1000
}

test_tapes_and_rings_are_private() {
	umask 0
	: >said.txt
	fabtape record -o tapes --rings node -- hangs ring tcp >said.txt &
	await grep -q waiting said.txt
	await compgen -G 'tapes/*.ring' >/dev/null
	expect_status 0 fabtape bundle tapes -o bug.tgz >/dev/null
	find tapes node bug.tgz -type f -perm /077 >open.txt
	kill -TERM $!
	[ ! -s open.txt ] || fail "others may read $(cat open.txt)"
}
