# shellcheck shell=bash

# passes ROWS COMMAND...
passes() {
	expect_status 0 "${@:2}" >said.txt
	[ "$(grep -c ' ok$' said.txt)" = "$1" ] || fail "not $1 rows are ok: $(cat said.txt)"
	said 'A round trip of 64 B takes'
	[ "$(find . /dev/shm -mindepth 1 ! -name said.txt)" = "" ] || fail "it left $(find . /dev/shm -mindepth 1)"
}

test_under_a_launcher_optimised() {
	command -v mpirun >/dev/null || skip "Open MPI is not installed"
	passes 6 env TMPDIR=/tmp mpirun --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo -np 2 \
		fabtape selftest --provider tcp
}

test_names_by_pointer_optimised() {
	passes 6 env LIKE=psm3 LD_PRELOAD="$BUILD/tests/liblike_adapter.so" fabtape selftest --provider psm3
}

test_real_damage_is_a_miss() {
	ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 LIKE=broken LD_PRELOAD=$BUILD/tests/liblike_adapter.so \
		expect_status 1 fabtape selftest --provider shm -o work >said.txt
	said '^  messages +data-mismatch +reproduced +MISS$'
	said 'Please send work/ofi-messages.tgz'
	report_of 1 fabtape check work/ofi-messages.tgz
	expect '.findings[0].blame == "provider"'
}

test_wrong_input() {
	refuses 'no such provider' fabtape selftest --provider none
	mkdir taken
	refuses 'cannot make the folder taken' fabtape selftest -o taken
}
