# shellcheck shell=bash

test_stand_ins_record_without_an_environment() {
	mkdir "it's here"
	cp "$BUILD/tests/traffic" "it's here/"
	expect_status 0 fabtape wrap "it's here/traffic" endings -o traced --tapes tapes --payload none
	# As over ssh: another directory, and no variables.
	expect_status 0 env -i -C / "ASAN_OPTIONS=$ASAN_OPTIONS" "LSAN_OPTIONS=$LSAN_OPTIONS" "$PWD/traced/traffic" stream 'tcp;ofi_rxm'
	check 0
	expect_payloads 0 0 21
	PATH=$PWD/traced:$PATH FABTAPE_OUTPUT=elsewhere expect_status 7 endings _exit sockets
	stat_of elsewhere
	expect '.calls.fi_cntr_add == 5000'
}

test_wrap_overwrites_only_its_own() {
	cp "$BUILD/tests/traffic" .
	refuses 'in the way' fabtape wrap ./traffic -o .
	cmp traffic "$BUILD/tests/traffic"
	refuses 'the same name' fabtape wrap ./traffic "$BUILD/tests/traffic" -o traced
	refuses 'nothing is not found' fabtape wrap traffic nothing -o traced
	[ ! -e traced ] || fail "something was written"
	expect_status 0 fabtape wrap traffic -o traced
	PATH=$PWD/traced:$PATH expect_status 0 fabtape wrap traffic -o traced
	expect_status 0 traced/traffic stream tcp
	refuses 'a stand-in already' fabtape wrap traced/traffic -o other
}
