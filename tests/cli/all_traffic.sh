# shellcheck shell=bash

# variables_of [ARGUMENT...]: what the program gets goes to got.txt, the message to said.txt.
variables_of() {
	record 0 --all-traffic -- sh -c 'env >got.txt' sh "$@" 2>said.txt
}

got() {
	grep -Fqx -- "$1" got.txt || fail "'$1' is not in: $(cat got.txt)"
}

lacks() {
	! grep -q -- "$1" "$2" || fail "'$1' is in: $(cat "$2")"
}

test_sets_variables_and_says_so_once() {
	variables_of
	got MPIR_CVAR_NOLOCAL=1
	got GASNET_SUPERNODE_MAXSIZE=1
	said 'for MPICH, --all-traffic sets .*MPIR_CVAR_NOLOCAL=1'
	PMI_RANK=1 variables_of
	got MPIR_CVAR_NOLOCAL=1
	lacks MPICH said.txt
	record 0 -- sh -c 'env >got.txt'
	lacks MPIR_CVAR got.txt
}

test_keeps_what_the_user_chose() {
	MPIR_CVAR_NO_LOCAL=0 OMPI_MCA_pml=ob1 variables_of --mca mtl_ofi_provider_exclude udp -genv GASNET_SUPERNODE_MAXSIZE 2 \
		-x NCCL_SHM_DISABLE=0 -x NCCL_P2P_DISABLE
	got OMPI_MCA_pml=ob1
	got NCCL_P2P_DISABLE=1
	lacks 'NOLOCAL\|provider_include\|^OMPI_MCA_btl=\|SUPERNODE\|NCCL_SHM' got.txt
	said 'it keeps your OMPI_MCA_pml OMPI_MCA_mtl_ofi_provider_exclude$'
}

need_open_mpi() {
	command -v mpi_mix mpirun >/dev/null || skip "Open MPI is not installed"
	# Open MPI frees little of what it allocates.
	export ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0
	mpirun=(mpirun --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo -np 2)
}

test_open_mpi_goes_unseen_by_default() {
	need_open_mpi
	expect_status 0 "${mpirun[@]}" fabtape record -o tapes -- mpi_mix
	check 0
	expect '.processes == 2 and (finding("unseen-traffic") | .cause == "other-transport" and says("Open MPI"))'
	fits_a_screen fabtape check tapes
	said 'Record again with --all-traffic'
	lacks 'No errors found' said.txt
}

test_open_mpi_is_all_seen_optimised() {
	need_open_mpi
	record 0 --all-traffic -- "${mpirun[@]}" mpi_mix
	check 0
	expect '.processes == 2 and steady_findings == [] and .payloads.verified > 100'
	stat_of
	expect '.calls.fi_trecv > 0'
	compgen -G '/sys/class/infiniband/*' >/dev/null || expect '.calls.fi_write > 0'
}
