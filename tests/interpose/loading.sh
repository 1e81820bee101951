# shellcheck shell=bash
# Programs that reach the libraries in other ways than by a plain link. A sanitizer refuses some.

test_plugin_and_dlvsym_optimised_on_both() {
	for way in local dlvsym; do
		healthy 10 0 loader $way 'tcp;ofi_rxm'
		stat_of
		expect '.calls | .fi_getinfo == 1 and .fi_fabric == 1 and .fi_domain == 1'
	done
}

test_unloaded_and_loaded_again_optimised_on_both() {
	healthy 30 0 loader reload 'tcp;ofi_rxm'
	stat_of
	expect '.calls | .fi_getinfo == 3 and .fi_domain == 3'
}

# The calls that rxm makes on tcp must not be there.
recorded_through_the_hook() {
	healthy 10 0 "$@" 'tcp;ofi_rxm'
	stat_of
	expect '.processes[0].provider == "tcp;ofi_rxm" and
		(.calls | .fi_fabric == 1 and .fi_domain == 1 and .fi_endpoint == 1 and .fi_recv == 10)'
}

test_past_the_preload_optimised_on_both() {
	recorded_through_the_hook loader deepbind
	recorded_through_the_hook loader dlsym
	mkdir providers
	FI_PROVIDER_PATH=$PWD/providers recorded_through_the_hook loader deepbind
}

test_static_libfabric_optimised() {
	command -v embedded >/dev/null || skip "there is no libfabric.a"
	! readelf -d "$BUILD/tests/embedded" | grep libfabric || fail "it is linked dynamically"
	recorded_through_the_hook embedded
	fabtape dump tapes --call fi_recv >said.txt
	said 'soliloquy.c'
}

test_verbs_through_dlvsym_optimised() {
	record 0 -- loader verbs none
	stat_of
	expect '.calls.ibv_get_device_list == 1'
}

test_older_libfabric_passes_through_optimised() {
	LD_PRELOAD=$BUILD/tests/libold_version.so record 0 -- throws >/dev/null 2>said.txt
	[ "$(grep -c 'libfabric 1.15 is older than 1.17' said.txt)" = 1 ] || fail "$(cat said.txt)"
	[ -z "$(ls tapes)" ] || fail "there is a tape"
}

test_why_there_is_no_tape() {
	record 0 -- true 2>said.txt
	said 'no tape was written.*no call to libfabric or verbs'
	cc -static -x c - -o sealed <<<'int main(void) { return 0; }'
	record 0 -- ./sealed 2>said.txt
	said 'static executable'
	cp /bin/true srun
	record 0 -- ./srun 2>said.txt
	said 'put fabtape record after it'
}
