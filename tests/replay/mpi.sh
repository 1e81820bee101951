# shellcheck shell=bash

need_open_mpi() {
	command -v mpi_mix mpirun >/dev/null || skip "Open MPI is not installed"
	# Open MPI frees little of what it allocates.
	export ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0
	mpirun=(mpirun --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo)
}

mix_is_healthy() {
	expect_status 0 "${mpirun[@]}" -np 3 "$@" fabtape record -o tapes -- mpi_mix
	check 0
	expect '.processes == 3 and .payloads.verified > 0 and .payloads.mismatched == 0'
	replay clean
}

test_ofi_mtl() {
	need_open_mpi
	mix_is_healthy --mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include 'tcp;ofi_rxm' --mca osc pt2pt
	expect '.payloads.verified > 100'
	rm -r replayed
	report_of 0 "${mpirun[@]}" -np 2 fabtape replay tapes -o replayed
	expect '.verdict == "clean" and .processes == 3'
}

test_ofi_btl() {
	need_open_mpi
	mix_is_healthy --mca pml ob1 --mca btl self,tcp,ofi --mca btl_tcp_if_include lo --mca osc rdma \
		--mca btl_ofi_provider_include sockets --mca osc_rdma_btls ofi
	stat_of
	expect '.calls.fi_write > 0 and .calls.fi_read > 0'
}
