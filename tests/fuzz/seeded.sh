# shellcheck shell=bash
# The fuzzers' targets, on the same mutants of the kept tapes every time.
# found/ has inputs that once broke a target.

# mutate TARGET ROUNDS
mutate() {
	local target=$BUILD/tests/fuzz/fuzz_$1
	[ -x "$target" ] || skip "this needs the sanitized build"
	for tapes in "$TESTS"/format/{v2/late_tail,v1/{late_tail.tgz,hang.tgz,failed_setup,verbs}}; do
		expect_status 0 "$target" seed "$tapes" "${tapes##*/}.seed"
	done
	shopt -s nullglob
	expect_status 0 "$target" "$2" ./*.seed "$TESTS/fuzz/found/$1"-*
}

test_tape() {
	mutate tape 200
}

test_bundle() {
	mutate bundle 50
}

test_check() {
	mutate check 100
}

test_plan() {
	mutate plan 100
}
