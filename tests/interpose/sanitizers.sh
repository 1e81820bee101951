# shellcheck shell=bash
# Programs that were built with a sanitizer, under the shim that users get.

# build COMPILER OPTION...: as ./app
build() {
	unset ASAN_OPTIONS
	{ "$@" -x c - -o app <<<'int main(void) { return 0; }' && ./app; } || skip "$* does not work here"
	"$@" -g -w -D_GNU_SOURCE -I"$TESTS/.." "$TESTS"/programs/{sanitized,world}.c -pthread -lfabric -o app
}

is_silent_and_recorded() {
	[ ! -s said.txt ] || fail "$(cat said.txt)"
	check 0
	expect 'steady_findings == [] and .processes == 2'
	expect_payloads 1 0 0
}

# runs_as_untraced [OPTION...] -- COMMAND...
runs_as_untraced() {
	record 0 "$@" correct tcp 2>said.txt
	is_silent_and_recorded
}

test_gcc_address_optimised() {
	build gcc -fsanitize=address
	runs_as_untraced -- ./app
	runs_as_untraced --payload full --stacks all -- ./app
	runs_as_untraced -- sh -c 'ASAN_OPTIONS=exitcode=42 ./app "$@"' script
	rm -r tapes
	expect_status 0 env LD_PRELOAD="$(gcc -print-file-name=libasan.so)" fabtape record -o tapes -- ./app correct tcp 2>said.txt
	is_silent_and_recorded
	rm -r tapes
	expect_status 0 env FABTAPE_OUTPUT=tapes LD_PRELOAD="$BUILD/lib/fabtape/libfabtape.so" ./app correct tcp 2>said.txt
	is_silent_and_recorded
}

test_own_options_and_real_reports_stay_optimised() {
	build gcc -fsanitize=address -DOWN_OPTIONS='"exitcode=41"'
	record 41 -- ./app overflows tcp 2>said.txt
	said 'heap-buffer-overflow'
	ASAN_OPTIONS='exitcode=42 print_legend=0' record 42 -- ./app overflows tcp 2>said.txt
	stat_of
	expect '.processes[0].ending == "exit 42"'
}

test_other_sanitizers_of_gcc_optimised() {
	for options in 'address -static-libasan' leak thread; do
		# shellcheck disable=SC2086
		build gcc -fsanitize=$options
		runs_as_untraced -- ./app
	done
}

test_sanitizers_of_clang_optimised() {
	for options in address "address -shared-libasan -Wl,-rpath,$(clang -print-runtime-dir)" thread; do
		# shellcheck disable=SC2086
		build clang -fsanitize=$options
		runs_as_untraced -- ./app
	done
}
