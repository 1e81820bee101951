# shellcheck shell=bash
# Real faults of libfabric 1.17. Unless a test says otherwise, 2.6 has mended them.

# mended PROGRAM-ARGUMENT...
mended() {
	record 0 -- "$@"
	check 0
	replay clean
}

# A tape from 1.17 replays clean on 2.6, and the replay says that this clears nothing.
replays_clean_on_2() {
	[ -e "${LIBFABRIC2:-}/libfabric.so.1" ] || return 0
	LD_LIBRARY_PATH=$LIBFABRIC2 replay clean
	expect '.replayed_on.libfabric == "2.6" and (.caveat | test("does not clear"))'
}

test_two_senders_on_both() {
	need_known_version
	local run=(env FI_OFI_RXM_USE_RNDV_WRITE=1 provider_bugs two_senders 'tcp;ofi_rxm')
	if ! on_1_17; then
		mended "${run[@]}"
		return
	fi
	record 1 -- "${run[@]}"
	check 1
	expect '.findings[0] | .kind == "data-mismatch" and .blame == "provider" and
		says("fi_tsend of 1048576 B.* send_from_both \\(provider_bugs.c:[0-9]+\\)")'
	replay reproduced --repeat 3
	expect '.findings[0].kind == "data-mismatch" and .settings == "FI_OFI_RXM_USE_RNDV_WRITE=1"'
	replays_clean_on_2
}

test_lost_send_on_both() {
	need_known_version
	if ! on_1_17; then
		mended provider_bugs lost_send 'udp;ofi_rxd'
		return
	fi
	record 1 -- provider_bugs lost_send 'udp;ofi_rxd'
	check 1
	expect 'kinds("error") == ["lost-message"] and .findings[0].count == 476'
	for pace in recorded fast; do
		replay reproduced --pace $pace
		expect 'kinds("error") == ["lost-message"] and .findings[0].count == 476'
	done
	replays_clean_on_2
}

test_empty_send_on_both() {
	need_known_version
	if ! on_1_17; then
		mended provider_bugs empty_send shm
		return
	fi
	record 1 -- provider_bugs empty_send shm
	check 1
	expect 'kinds("error") == ["stall"] and .findings[0].blame == "provider"'
	replay reproduced
	expect '.findings[0] | says("fi_send of 0 B.* empty_send \\(provider_bugs.c")'
	replays_clean_on_2
}

# 2.6 has this one too.
test_inject_data_on_both() {
	need_known_version
	record 1 -- provider_bugs inject_data 'udp;ofi_rxd'
	check 1
	expect 'kinds("error") == ["completion-mismatch"] and any(.findings[]; says("0xabc as 0x0"))'
	replay reproduced
	replay clean --provider tcp
}
