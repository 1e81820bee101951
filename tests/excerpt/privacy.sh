# shellcheck shell=bash

# NAME=VALUE, by what a tape may have of them.
kept=(
	FI_TCP_TX_SIZE=512 FI_MR_CACHE_MAX_SIZE=18446744073709551615 FI_OFI_RXM_ENABLE_PASSTHRU=no
	FI_OFI_RXD_SPIN_COUNT=100 FI_NEW_KNOB=-1 FI_NEW_SWITCH=True FI_NEW_EMPTY= FI_PSM2_NAME_SERVER=0
	'FI_PROVIDER=^psm2,verbs;ofi_rxm' FI_MR_CACHE_MONITOR=disabled FI_OFI_RXM_DEF_WAIT_OBJ=pollfd
	FI_CXI_RX_MATCH_MODE=software FI_VERBS_IFACE=eth0.100 FI_LNX_PROV_LINKS=shm+cxi:cxi0
	'FI_OFI_MRAIL_CONFIG=16384:fixed,-1:striping' 'FI_PSM2_PROG_AFFINITY=0-3,8'
	GASNET_MAX_SEGSIZE=512MB/P GASNET_PHYSMEM_MAX=5/8 'GASNET_PIN_MAXSZ=1.5 GB' GASNET_IBV_PKEY=0x8001
	GASNET_IBV_PORTS=mlx5_0:1+mlx5_1:1 GASNET_BARRIER=DISSEM GASNET_AM_CREDITS_PP=32 'OMPI_MCA_btl=^openib,uct'
	MPIR_CVAR_CH4_NETMOD=ofi I_MPI_FABRICS=shm:ofi UCX_NET_DEVICES=mlx5_0:1 SLURM_JOB_ID=31415926
	SLURM_STEP_ID=4294967291 'SLURM_JOB_CPUS_PER_NODE=72(x2),36'
)
withheld=(
	'GASNET_SSH_CMD=sshpass -p hunter2 ssh' 'GASNET_SSH_SERVERS=okapi1,okapi2' GASNET_MASTERIP=10.1.2.3
	GASNET_WORKERIP=167838211 FI_NEW_ADDR=0xa010203 FI_NEW_PEER=10.1.2.3 FI_NEW_WORD=hunter2
	FI_NEW_STORE=https://bob:hunter2@okapi1/x FI_NEW_ID=0xdeadbeefcafe FI_NEW_CARD=4111111111111111
	FI_UDP_IFACE=10.1.2.3 FI_SOCKETS_IFACE=fd00::7:2 FI_EFA_IFACE=okapi1.example.org
	OMPI_MCA_btl_tcp_if_include=10.1.2.0/24 FI_VERBS_DEVICE_NAME=plans/hunter2
	GASNET_OFI_PROVIDER=https://bob:hunter2@okapi1 SHMEM_OFI_PROVIDER=bob:hunter2
	UCX_TLS=password=4711 PSM3_NIC=deadbeefcafe0123
)
secret=(
	FI_AUTH_TOKEN=hunter2 FI_NEW_PIN=4711 GASNET_SSH_PASS=4711 FI_NEW_APIKEY=4711 FI_NEW_PWD=4711
	FI_secret_MODE=hunter2 FI_NEW_CRED=4711 FI_USERPIN=4711 MY_SIZE=4711
)
private='hunter2|okapi|bob:|10\.1\.2\.|167838211|a010203|deadbeefcafe|4111111111|fd00::7|plans|(AUTH|NEW|SSH)_(TOKEN|PIN|PASS|APIKEY|PWD)'

# settings_are_sorted TAPES
settings_are_sorted() {
	local variable
	fabtape dump "$1" --json --call setting --process 0 | jq -r '"\(.name)=\(.value // "")"' >said.txt
	for variable in "${kept[@]}" "${withheld[@]/=*/=(set)}"; do
		grep -qxF -- "$variable" said.txt || fail "$1 lacks $variable: $(cat said.txt)"
	done
	for variable in "${secret[@]}"; do
		! grep "^${variable%%=*}=" said.txt || fail "$1 has $variable"
	done
}

# lacks PATTERN FILE
lacks() {
	! grep -aEio -- ".{0,40}($1).{0,40}" "$2" >found.txt || fail "$2 has: $(head found.txt)"
}

# All that a stranger can get out of a bundle, as ./sent.txt. Its tapes are compressed.
open_up() {
	tar xzOf "$1" fabtape-bundle/summary.txt >summary.txt
	{
		fabtape repro "$1" -o - --no-trial
		fabtape dump "$1" --json --call '*'
		fabtape check "$1" || true
		gunzip -c "$1"
	} >sent.txt 2>/dev/null
	grep -aq 'int main' sent.txt || fail "there is no reproducer"
}

# As a recorder that kept variables by their prefix would have made them.
make_old_tapes() {
	cp -r "$TESTS/format/v1/late_tail" "$1"
	for tape in "$1"/*.tape; do
		add_facts "$tape" "${@:2}"
	done
}

test_recorder_keeps_only_harmless_values() {
	record 0 -- env "${kept[@]}" "${withheld[@]}" "${secret[@]}" sh -c 'exec traffic stream tcp'
	settings_are_sorted tapes
	fabtape bundle tapes -o bug.tgz >/dev/null
	open_up bug.tgz
	lacks "$private" sent.txt
	cp summary.txt said.txt
	said '^Settings:.* FI_TCP_TX_SIZE=512'
	said '^Set, to values that are not kept:.* FI_NEW_STORE'
}

test_old_tapes_are_cleaned_on_their_way_out() {
	make_old_tapes tapes "${kept[@]}" "${withheld[@]}" "${secret[@]}"
	fabtape dump tapes >said.txt
	said 'sshpass -p hunter2'
	for option in --anonymize --max-size=100k; do
		fabtape bundle tapes -o bug.tgz $option >/dev/null
		settings_are_sorted bug.tgz
		open_up bug.tgz
		lacks "$private" sent.txt
	done
	{
		fabtape repro tapes --no-trial -o -
		fabtape view tapes -o -
		fabtape export tapes -o -
		fabtape diff "$TESTS/format/v1/late_tail" tapes --all
	} >sent.txt
	lacks "$private" sent.txt
}

test_replay_sets_tuning_and_nothing_withheld() {
	FI_OFI_RXM_DEF_WAIT_OBJ=pollfd FI_NEW_WORD=hunter2 record 0 -- traffic stream tcp
	for tape in tapes/*.tape; do
		add_facts "$tape" FI_OLD_WORD=hunter2 FI_OLD_PIN=4711 FI_OLD_SIZE=64k
	done
	replay clean
	expect '.settings == "FI_OFI_RXM_DEF_WAIT_OBJ=pollfd FI_OLD_SIZE=64k"'
	fabtape repro tapes --no-trial -o - | grep -o 'setenv("FI_.*' >said.txt
	[ "$(cut -d'"' -f2,4 said.txt | xargs -d'\n')" = 'FI_OFI_RXM_DEF_WAIT_OBJ"pollfd FI_OLD_SIZE"64k' ] || fail "$(cat said.txt)"
}

test_reproducer_names_what_it_cannot_set() {
	make_old_tapes tapes FI_NEW_WORD=hunter2
	fabtape repro tapes --no-trial -o - >said.txt
	said '/\* FI_NEW_WORD was set, to a value that is not kept'
}

test_asking_again_needs_the_withheld_values() {
	FI_PROVIDER=tcp,bob:hunter2 record 1 -- setups probe udp
	check 1
	expect '.findings[0] | says("asked again without FI_PROVIDER=\\(set\\)") and says("there offers: tcp")'
	fabtape dump tapes >sent.txt
	lacks hunter2 sent.txt
	record 1 -- env FI_PROVIDER=tcp,bob:hunter2 setups probe udp
	check 1
	expect '.findings[0] | .kind == "setup-failure" and (says("asked again") | not)'
}

test_diff_tells_withheld_from_empty_and_from_equal() {
	make_old_tapes old FI_BOTH=hunter2 FI_ONE=hunter2 FI_TCP_IFACE=eth0
	make_old_tapes new 'FI_BOTH=(set)' FI_ONE= FI_TCP_IFACE=ib0
	report_of 0 fabtape diff old new
	expect '.pairs[0] | .not_compared == ["FI_BOTH"] and
		(.differences | map([.name, .a, .b])) == [["FI_ONE", "(set)", ""], ["FI_TCP_IFACE", "eth0", "ib0"]]'
	fabtape diff old new >said.txt
	said '^FI_ONE +\(set\) +\(empty\)$'
	said '^Set in both, to values that are not kept: FI_BOTH\.$'
}

test_relative_paths_are_replaced() {
	mkdir -p quagga/build 'gnu herd'
	strip -o quagga/build/tapir "$BUILD/tests/traffic"
	cp quagga/build/tapir quagga
	cp quagga/tapir 'gnu herd'
	for program in quagga/tapir ./quagga/tapir quagga/../quagga/build/tapir 'gnu herd/tapir'; do
		record 1 -- "$program" wrong_tag tcp
		mv tapes 'lemur run'
		add_facts "$(find 'lemur run' -name '*.tape' | head -1)" 'cannot write a tape in ocelot/big plans: Input/output error'
		echo 'no tape' >'lemur run/marmot.tape'
		fabtape bundle 'lemur run' -o bug.tgz --anonymize >/dev/null 2>&1
		rm -r 'lemur run'
		open_up bug.tgz
		lacks 'quagga|tapir|gnu herd|"gnu"|herd|lemur|ocelot|plans|marmot' sent.txt
		cp summary.txt said.txt
		said '^Program: +/path[0-9]+$'
		grep -aEq '\(binary[0-9]+\+0x' sent.txt || fail "the call sites are gone"
		said ': /path[0-9]+: cannot write a tape in /path[0-9]+: Input/output error'
	done
}

test_every_form_of_a_host_is_replaced() {
	local host other
	local -A others=(
		[zebra12]='ZEBRA12-ib0 zebra12i zebra12-ib1.savanna.example.org'
		[zebra12-ib0]='zebra12.savanna.example.org'
		[zebra12.savanna.example.org]='zebra12'
	)
	for host in "${!others[@]}"; do
		for other in ${others[$host]}; do
			rm -rf tapes
			expect_status 1 unshare --uts sh -c "hostname $host; FI_TCP_IFACE=${other%%.*} \
				exec fabtape record -o tapes -- names node=$other fabric=$other 'domain=eth0@$other'"
			fabtape bundle tapes -o bug.tgz --anonymize >/dev/null
			open_up bug.tgz
			lacks 'zebra|savanna|example|-ib[01]' sent.txt
			cp summary.txt said.txt
			said 'node=host1 .*fabric=host1 domain=eth0@host1$'
		done
	done
}

test_names_that_a_failed_set_up_asked_for_are_replaced() {
	for node in okapi 3okapi.example.org fi_shm://okapi bob:hunter2@okapi; do
		record 1 -- names "node=$node" service=lemur address=fi_shm://quagga domain=enx0a1b2c3d4e5f fabric=IB-0xfec0000000000042 --pass ocelot
		add_facts tapes/*.tape FI_PROVIDER=https://bob:hunter2@okapi
		fabtape bundle tapes -o bug.tgz --anonymize >/dev/null
		open_up bug.tgz
		lacks 'okapi|example|hunter2|lemur|quagga|0a1b2c3d4e5f|fec0000|ocelot' sent.txt
		cp summary.txt said.txt
		said 'FI_PROVIDER=\(set\) node=host2 service=service[0-9]+ .*dest_addr=alias://'
	done
}

test_numeric_addresses_are_replaced() {
	for node in 192.0.2.77 2001:db8::77; do
		record 1 -- names node=$node service=4711 fabric=192.0.2.0/24 address=fi_sockaddr_in://192.0.2.78:4711 domain=quagga/plans
		fabtape bundle tapes -o bug.tgz --anonymize >/dev/null
		open_up bug.tgz
		lacks '192\.0\.2|db8::|quagga' sent.txt
		cp summary.txt said.txt
		said 'node=(10\.0\.0\.|fd00::)[0-9]+ service=4711 .*fabric=10\.0\.0\.[0-9]+/24'
	done
}

test_common_words_stay_words() {
	mkdir -p home/data
	cp "$BUILD/tests/doorbell" home/data
	expect_status 1 unshare --uts sh -c "hostname rank; FI_PROVIDER=tcp,ofi_rxm exec fabtape record -o tapes \
		--fault late-tail:offset=8880,ms=500 -- '$PWD/home/data/doorbell' safe 'tcp;ofi_rxm'" >/dev/null
	fabtape bundle tapes -o bug.tgz --anonymize >/dev/null
	open_up bug.tgz
	lacks '"host": ?"rank"|home/data' sent.txt
	cp summary.txt said.txt
	said '^error: data-mismatch.*rank 1 got stale data'
	report_of 1 fabtape check bug.tgz
	expect '.findings[0].kind == "data-mismatch"'
}
