# shellcheck shell=bash
# Hangs and crashes in the words of an MPI program. A sanitized recorder would make four ranks too slow.

under_open_mpi() {
	command -v mpicc.openmpi >/dev/null || skip "Open MPI is not installed"
	mpicc.openmpi -g "$TESTS/programs/mpi_hangs.c" -o hangs
	launch=(mpirun.openmpi --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo -np 4)
}

under_mpich() {
	local prefix=$BUILD/../build-mpich
	[ -x "$prefix/bin/mpicc" ] || skip "MPICH is not installed"
	MPICH_CC=cc "$prefix/bin/mpicc" -g "$TESTS/programs/mpi_hangs.c" -o hangs -Wl,-rpath,"$prefix/lib"
	launch=("$prefix/bin/mpiexec" -launcher fork -iface lo -n 4)
}

# at NAME: a pattern for the place of the line with that comment.
at() {
	echo "[(]mpi_hangs.c:$(grep -n "/\* $1 \*/" "$TESTS/programs/mpi_hangs.c" | cut -d : -f 1)[)]"
}

all_connected() {
	[ "$(grep -o connected said.txt | wc -l)" = 4 ]
}

# A running job shows its stall as a warning at least.
shows() {
	fabtape check tapes --json >report.json || true
	jq -e --arg text "$1" 'any(.findings[]; .summary | test($text))' report.json >/dev/null
}

# hangs MISTAKE SUMMARY [OPTION...]: it must be the only error.
hangs() {
	rm -rf tapes
	: >said.txt
	timeout 100 "${launch[@]}" fabtape record -o tapes --all-traffic "${@:3}" -- ./hangs "$1" >said.txt 2>&1 &
	await all_connected
	await shows "$2"
	sleep 1
	pkill -KILL -x hangs
	wait $! || true
	await all_gone
	check 1
	expect '[.findings[] | select(.severity == "error")] | length == 1'
	expect ".findings[0].summary | test(\"$2\")"
	fits_a_screen fabtape check tapes
}

everyday_mistakes() {
	hangs other_tag "^rank 1 waits in MPI_Wait $(at 'waits for 6') for tag 6 from rank 3, posted in MPI_Irecv $(at 'wants 6')"
	expect ".findings[0] | .cause == \"tag-differs\" and says(\"^rank 3 sent it tag 5, in MPI_Send $(at 'sends 5')\")"
	expect '[.standstill[].call] == ["MPI_Barrier", "MPI_Wait", "MPI_Barrier", "MPI_Barrier"]'

	hangs one_skips_the_sum "^rank 2 is in MPI_Barrier $(at meets); ranks 0, 1 and 3 are in MPI_Allreduce $(at sums)"
	expect '.findings[0] | .cause == "collectives-differ" and .blame == "application"'

	hangs both_send_first "^deadlock: rank 0 waits in MPI_Send $(at 'sends first') to send tag 0 to rank 1"
	hangs one_spins "^rank 2 is .*in one_spins $(at spins)" --hang-after 1s

	hangs probes_for_other_tag "^rank 1 waits in MPI_Probe $(at probes) for tag 6 from rank 3"
	expect '.findings[0].cause == "tag-differs"'

	rm -rf tapes
	timeout 100 "${launch[@]}" fabtape record -o tapes --all-traffic -- ./hangs one_crashes >said.txt 2>&1 || true
	await all_gone
	check 1
	expect "kinds(\"error\") == [\"crash\"] and (.findings[0] | says(\"^rank 2 died of SIGSEGV in one_crashes $(at crashes)\"))"

	rm -rf tapes
	timeout 100 "${launch[@]}" fabtape record -o tapes --all-traffic -- ./hangs one_aborts >said.txt 2>&1 || true
	await all_gone
	check '0|1'
	expect 'any(.findings[]; says("rank 2 called MPI_Abort with status 3"))'
}

test_mistakes_under_open_mpi_optimised() {
	under_open_mpi
	everyday_mistakes
}

test_mistakes_under_mpich_optimised() {
	under_mpich
	everyday_mistakes
}
