# shellcheck shell=bash
# What hardware providers do, on software ones and under programs/like_adapter.c.

# like ADAPTER COMMAND...
like() {
	ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 LIKE=$1 LD_PRELOAD=$BUILD/tests/liblike_adapter.so "${@:2}"
}

test_table_reuses_its_lowest_free_index() {
	healthy 1 0 adapters reused_index 'tcp;ofi_rxm'
}

test_mapping_of_a_device_is_not_read() {
	mount -t tmpfs tmpfs /dev/pts
	record 0 -- adapters device_mapping 'tcp;ofi_rxm'
	check 0
	expect '.payloads.verified == 1 and .unverified_reasons == {"not in readable host memory": 1}'
}

test_host_memory_under_hmem_is_verified_on_both() {
	! on_1_17 || skip "this shm has no FI_HMEM"
	healthy 1 0 adapters host_memory_under_hmem shm
}

test_dmabuf_is_device_memory_at_its_offset_on_both() {
	! on_1_17 || skip "FI_MR_DMABUF came with libfabric 1.20"
	record 0 -- adapters dmabuf tcp >said.txt
	check 0
	expect '.payloads.verified == 2 and .unverified_reasons == {"not in readable host memory": 1}'
	dump_of --call fi_mr_regattr
	expect "any(.[]; .buf == \"$(head -1 said.txt)\" and .len == 4096)"
}

# A library that has fi_getinfo in that version, and a program that is linked to it.
link_to_version() {
	echo "FABRIC_1.1 { global: fi_fabric; }; FABRIC_$1 { global: fi_getinfo; };" >versions.map
	cc -D_GNU_SOURCE -shared -fPIC -Wl,--version-script=versions.map "$TESTS/programs/newer_library.c" -o libnewer.so
	cc -D_GNU_SOURCE -I"$TESTS/.." "$TESTS"/programs/{adapters,world}.c -L. -Wl,-rpath,"$PWD" -lnewer -lfabric -o newer
}

test_later_symbol_versions_optimised() {
	link_to_version 1.10
	RAILS=lo record 0 -- ./newer rails sockets
	dump_of --call hints --call unknown_version
	expect 'map(.call) == ["hints"]'
	link_to_version 1.11
	RAILS=lo record 0 -- ./newer rails sockets
	check 0
	expect '.findings | length == 1 and .[0].cause == "unknown-version" and (.[0] | says("fi_getinfo"))'
}

add_interface() {
	ip link add "$1" type veth peer name "far-$1"
	ip address add "192.0.2.$2/30" dev "$1"
	ip link set "$1" up
	ip link set "far-$1" up
}

# replayed_rails OPTION...
replayed_rails() {
	replay clean "$@"
	fabtape dump replayed --json --call info | jq -s 'map(.domain) | unique' >report.json
}

test_rails_stay_apart() {
	add_interface one 1
	add_interface two 5
	RAILS='one two' record 0 -- adapters rails sockets
	replayed_rails
	expect '. == ["one", "two"]'
	replayed_rails --device two
	expect '. == ["two"]'
	ip link delete one
	replayed_rails
	expect '. == ["lo", "two"]'
	replay clean
	expect '.adapted | test("rail one to lo")'
	replay diverged --device one
	expect '.stopped | test("has no domain .one.")'
}

test_settings_are_kept_or_listed() {
	RAILS=lo FI_EFA_USE_DEVICE_RDMA=1 FI_OFI_RXM_ENABLE_DIRECT_SEND=0 FI_LNX_PROV_LINKS=shm+tcp FI_VERBS_IFACE=ib0 \
		PSM3_PATH_SELECTION=static_base like cxi record 0 -- adapters rails sockets
	! grep -q hunter2 <(fabtape dump tapes) || fail "the auth key is on the tape"
	like cxi replay clean
	expect '.settings | split(" ") | sort ==
		["FI_EFA_USE_DEVICE_RDMA=1", "FI_LNX_PROV_LINKS=shm+tcp", "FI_OFI_RXM_ENABLE_DIRECT_SEND=0",
		"PSM3_PATH_SELECTION=static_base"]'
	expect '.left_out == "FI_VERBS_IFACE" and (.caveat | test("without some")) and (.adapted | test("auth key"))'
	fabtape dump replayed --json | jq -s 'INDEX(.call)' >report.json
	expect '.fi_fabric.version == "1.9" and .info.tclass > 0 and .fi_setopt.value == 99 and
		(.fi_control | .command == "FI_SET_VAL" and .value == 256 and .result == 0)'
}

test_replay_where_regions_belong_to_endpoints() {
	record 0 -- one_sided rma 'tcp;ofi_rxm'
	like cxi replay clean --provider sockets
	expect '.payloads.verified == 9 and (.adapted | test("bound to their endpoints"))'
	stat_of replayed
	expect '.calls.fi_mr_reg <= 3 and .calls.fi_mr_enable == .calls.fi_mr_reg'
}

test_long_names_and_no_files_left_on_lnx_optimised() {
	[ -e "$LIBFABRIC2/libfabric.so.1" ] || skip "libfabric 2.x is not installed"
	local side="$BUILD/lib/fabtape/fabtape-selftest-ofi messages ."
	LD_LIBRARY_PATH=$LIBFABRIC2 FI_LNX_PROV_LINKS=shm+tcp record 0 -- sh -c "$side 0 local lnx '' & $side 1 local lnx ''; wait"
	check 0
	expect_payloads 34 0 0
	LD_LIBRARY_PATH=$LIBFABRIC2 replay clean
	build_reproducer tapes
	LD_LIBRARY_PATH=$LIBFABRIC2 expect_status 0 ./bug
	[ -z "$(ls /dev/shm)" ] || fail "it left $(ls /dev/shm)"
}
