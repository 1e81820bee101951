# shellcheck shell=bash
# `record` stands between the program and whoever signals it, and neither may notice.
# Where it can, a test sends real-time signals, of which the kernel merges none.

INT=$(kill -l INT) HUP=$(kill -l HUP) USR1=$(kill -l USR1) TSTP=$(kill -l TSTP)
RTMIN=$(kill -l RTMIN) RTMAX=$(kill -l RTMAX)

has_lines() {
	[ "$(grep -c -- "$2" said.txt)" -ge "$1" ]
}

# Sets $record and $program.
await_listener() {
	await has_lines 1 '^ready'
	read -r _ record program < <(grep '^ready' said.txt)
}

# start COMMAND...: as a job with a process group of its own, which reads what `order` writes.
start() {
	: >said.txt
	rm -f orders
	mkfifo orders
	exec 3<>orders
	set -m
	"$@" <orders >>said.txt 3>&- &
	launched=$!
	set +m
	await_listener
}

start_listener() {
	start fabtape record -o tapes -- listener "$@"
}

order() {
	echo "$1" >&3
	await has_lines 1 "^did $1"
}

# got WHAT...: just these since the last time. `record` keeps the order of what it passes on, so a
# last signal to it alone shows that nothing is still on its way.
got() {
	await has_lines $# '^got'
	kill -RTMAX "$record"
	await has_lines 1 "^got $RTMAX"
	[ "$(sed -n 's/^got //p' said.txt | xargs)" = "$(echo "$@" "$RTMAX" | xargs)" ] ||
		fail "the program should get '$*': $(cat said.txt)"
	: >said.txt
}

is_stopped() {
	[[ $(ps -o state= -p "$1") == T ]]
}

is_awake() {
	[[ $(ps -o state= -p "$1") == [RS] ]]
}

is_gone() {
	[[ $(ps -o state= -p "$1") != [RSDT] ]]
}

# both STATE
both() {
	await "is_$1" "$program"
	await "is_$1" "$record"
}

has_children() {
	[ "$(pgrep -c -P "$record")" = "$1" ]
}

each_way_once() {
	local job
	mapfile -t job < <(pgrep -P "$record")
	kill -RTMIN "$record"
	got "$RTMIN"
	kill -RTMIN -- "-$record"
	got "$RTMIN"
	kill -RTMIN "$record" "${job[@]}"
	got "$RTMIN"
	kill -RTMIN "${job[@]}" "$record"
	got "$RTMIN"
}

test_signal_arrives_once() {
	start_listener
	each_way_once
	kill -RTMIN "$record" "-$record" "$record" "-$record"
	got "$RTMIN" "$RTMIN" "$RTMIN" "$RTMIN"
	kill -USR1 -- "-$record"
	got "$USR1"
	kill -USR1 "$record"
	got "$USR1"
	order shout
	got "$RTMIN"
}

test_signal_by_name_arrives_once() {
	start_listener
	pkill -RTMIN fabtape
	got "$RTMIN"
	pkill -RTMIN -f 'fabtape record'
	got "$RTMIN"
	pkill -RTMIN -f ' listener$|^listener$'
	got "$RTMIN"
}

test_queued_signals_keep_their_values() {
	start_listener
	listener queue "$record" 7 8 7
	got value\ {7,8,7}
}

test_stand_in_of_a_recorded_script() {
	fabtape wrap listener -o traced >/dev/null
	start fabtape record -o tapes -- traced/listener
	record=$launched
	kill -RTMIN -- "-$record"
	got "$RTMIN"
	kill -STOP "$record"
	both stopped
	kill -CONT "$record"
	both awake
}

test_program_with_its_own_group_or_session() {
	for way in group session; do
		start_listener $way
		await has_children 3
		each_way_once
		kill -STOP -- "-$record"
		both stopped
		kill -CONT -- "-$record"
		both awake
	done
}

# Untraced, the program would have left the script's group too.
test_program_that_leaves_the_group_of_a_script() {
	start bash -c "trap : RTMIN; fabtape record -o tapes -- listener group; true"
	await has_children 3
	kill -RTMIN -- "-$launched"
	got
}

# It signals its child and then its group, and does so early when it gets SIGALRM.
test_timeout() {
	start timeout -s USR1 100 fabtape record -o tapes -- listener
	kill -ALRM "$launched"
	got "$USR1"
}

test_checkpoint_signal_through_mpirun() {
	command -v mpirun >/dev/null || skip "Open MPI is not installed"
	start mpirun --allow-run-as-root --mca oob_tcp_if_include lo -np 1 fabtape record -o tapes -- listener
	# Two that come together are merged, so one round might not show a second.
	for _ in 1 2 3; do
		kill -USR1 "$launched"
		got "$USR1"
	done
}

test_record_and_program_stop_together() {
	start_listener
	for signal in STOP TSTP; do
		for stopped in "$record" "$program" "-$record"; do
			for continued in "$record" "-$record"; do
				kill -$signal -- "$stopped"
				both stopped
				kill -CONT -- "$continued"
				both awake
			done
		done
	done
	# The second overtakes the first.
	kill -TSTP "$record"
	await grep -q '^ShdPnd:\s*0*$' "/proc/$record/status"
	kill -CONT -- "-$record"
	got
}

test_program_that_stops_itself() {
	start_listener
	echo stop >&3
	both stopped
	kill -CONT "$program"
	both awake
	echo stop >&3
	both stopped
	kill -KILL "$program"
	both gone
}

test_program_that_does_not_stop() {
	start_listener stubborn
	kill -TSTP "$record"
	got "$TSTP"
	kill -TSTP -- "-$record"
	got "$TSTP"
	start env --ignore-signal=TSTP fabtape record -o tapes -- listener
	kill -TSTP -- "-$record"
	got
}

test_signal_state_is_inherited() {
	local heir=(env '--ignore-signal=HUP,CHLD,TTOU' '--block-signal=USR2,TSTP')
	local show=(grep '^Sig\(Blk\|Ign\)' /proc/self/status)
	diff <("${heir[@]}" "${show[@]}") <("${heir[@]}" fabtape record -o tapes -- "${show[@]}" 2>/dev/null)
	start "${heir[@]}" fabtape record -o tapes -- listener
	kill -HUP "$record"
	got "$HUP"
}

test_sentinel_holds_nothing_and_dies_with_record() {
	start_listener group
	await has_children 3
	local sentinels
	mapfile -t sentinels < <(pgrep -P "$record" | grep -vx "$program")
	for sentinel in "${sentinels[@]}"; do
		await holds_no_file "$sentinel"
	done
	kill -STOP "${sentinels[@]}"
	kill -KILL "$record"
	for process in "$program" "${sentinels[@]}"; do
		await is_gone "$process"
	done
}

holds_no_file() {
	[ -z "$(find "/proc/$1/fd" -type l ! -lname 'socket:*' ! -lname 'anon_inode:*')" ]
}

test_lost_sentinel() {
	start_listener
	kill -KILL "$(pgrep -P "$record" | grep -vx "$program")"
	await has_children 1
	kill -RTMIN "$record"
	got "$RTMIN"
}

# at_a_terminal COMMAND: `keys` types, and the screen goes to ./said.txt.
at_a_terminal() {
	: >said.txt
	rm -f keyboard
	mkfifo keyboard
	exec 3<>keyboard
	PS1='' TERM=dumb SHELL=/bin/sh env --default-signal script -qfc "stty -echo -onlcr; exec $1" /dev/null \
		<keyboard >>said.txt 3>&- &
	launched=$!
}

keys() {
	printf '%b' "$1" >&3
}

in_a_shell() {
	at_a_terminal 'bash --norc --noediting -ib'
	keys "$1\n"
	await_listener
}

suspend_and_resume() {
	order reading
	keys '\003'
	got "$INT"
	keys '\032'
	both stopped
	await has_lines 1 'Stopped'
	keys 'bg\n'
	await has_lines 2 'Stopped'
	keys 'jobs -l\n'
	await has_lines 1 'Stopped (tty input)'
	keys 'fg\n'
	both awake
	order 'reading again'
	keys '\003'
	got "$INT"
	keys 'quit\n'
	both gone
	keys 'echo "status $?"\n'
	await has_lines 1 '^status 0'
}

test_interactive_shell() {
	in_a_shell 'fabtape record -o tapes -- listener'
	suspend_and_resume
}

test_interactive_shell_and_a_program_with_its_own_group() {
	in_a_shell 'fabtape record -o tapes -- listener group | (trap "" INT; cat)'
	suspend_and_resume
}

test_suspend_key_that_the_program_catches() {
	in_a_shell 'fabtape record -o tapes -- listener stubborn'
	keys '\032'
	got "$TSTP"
	order reading
}

# As `less` does.
test_pager_reads_the_terminal() {
	cat >pager <<-'END'
		exec 3<&0
		cat <&3 &
		while read -r key </dev/tty; do echo "did $key"; done
	END
	for way in plain group; do
		in_a_shell "fabtape record -o tapes -- listener $way </dev/null | sh pager"
		[ $way = plain ] || await has_children 3
		order paging
		keys '\032'
		both stopped
		await has_lines 1 'Stopped'
		keys 'fg\n'
		both awake
		order 'paging again'
	done
}

# The kernel tells only the leader of the session, which `record` is under `ssh -t`.
test_hangup() {
	at_a_terminal 'fabtape record -o tapes -- listener >>said.txt'
	await_listener
	kill -KILL "$launched"
	got "$HUP"
}

# The program closes them and lives on, until the other ends have noticed.
test_record_holds_no_pipe() {
	mkfifo input output extra
	fabtape record -o tapes -- bash -c 'exec <&- >&- 7>&-; touch closed; exec sleep 200' <input >output 7>extra &
	exec 3>input 4<output 5<extra
	expect_status 0 cat <&4
	expect_status 0 cat <&5
	await test -e closed
	expect_status 141 env --default-signal=PIPE echo more >&3
	kill $!
}

test_lock_that_the_caller_took_stays() {
	cat >locked.py <<-'END'
		import fcntl, os, sys
		file = os.open("lock", os.O_RDWR | os.O_CREAT)
		os.set_inheritable(file, True)
		fcntl.lockf(file, fcntl.LOCK_EX)
		os.execvp(sys.argv[1], sys.argv[1:])
	END
	start /usr/bin/python3 locked.py fabtape record -o tapes -- listener
	grep -q "POSIX .* $record " /proc/locks || fail "the lock is gone"
}

# MPICH's launcher kills what is left of a rank when that socket closes.
test_launchers_socket_closes_only_after_record_has_the_status() {
	mkfifo socket
	PMI_FD=7 fabtape record -o tapes -- sh -c 'exec 7>&-; sleep 0.3; exit 5' 7>socket 2>/dev/null &
	cat socket
	kill -KILL $! 2>/dev/null || true
	wait $! || [ $? = 5 ] || fail "the socket closed before record had ended"
}
