# shellcheck shell=bash
# No slip of the hand costs a recording, and no command leaves half a result.

copy_run() {
	cp -r "$TESTS/format/v1/late_tail" run
	cp "$TESTS/format/v1/late_tail.tgz" bug.tgz
}

snapshot() {
	find . ! -name '*.txt' ! -name failures \( -type f -exec cksum {} + -o -print \) | sort
}

# spares TEXT COMMAND...: it is refused, and nothing is written.
spares() {
	snapshot >before.txt
	refuses "$@"
	snapshot | diff before.txt - || fail "${*:2} changed files"
}

test_no_input_is_overwritten() {
	copy_run
	ln -s bug.tgz soft
	ln bug.tgz hard
	for command in bundle export view repro; do
		for name in bug.tgz "$PWD/run/../bug.tgz" soft hard; do
			spares 'is an input' fabtape $command bug.tgz -o "$name"
		done
		spares 'is a folder' fabtape $command run -o run
	done
	spares 'holds a recording' fabtape view run --replay bug.tgz -o bug.tgz
	spares 'is an input' sh -c 'exec fabtape export bug.tgz -o /dev/stdout >>bug.tgz'
	spares 'is an input' sh -c 'exec fabtape bundle bug.tgz -o - >>bug.tgz'
}

test_no_tape_is_overwritten() {
	copy_run
	mkdir other
	cp run/node-1355.tape other/renamed
	xz <run/node-1355.tape >other/packed
	echo damaged >other/a.tape
	ln -s other/a.tape link
	printf fabring1 >other/a.1.ring
	tar czf other.tgz run
	for command in bundle export view repro; do
		for name in run/node-1355.tape other/* link other.tgz; do
			spares 'holds a recording' fabtape $command run -o "$name"
		done
		spares 'would pass for part of a recording' fabtape $command run -o run/new.tape
	done
	spares 'holds a recording' fabtape export run -o bug.tgz
	spares 'holds a recording' fabtape bundle -o run/*
	echo 'of the job' >run/job.log
	spares 'job.log lies among the tapes' fabtape bundle -o run/*
	for _ in 1 2; do
		expect_status 0 fabtape bundle run -o bug.tgz
		expect_status 0 fabtape bundle run -o run/bug.tgz
		expect_status 0 fabtape export run/*.tape -o run/calls.csv
	done
}

test_no_tapes_go_among_a_recording() {
	copy_run
	ln -s run link
	mkdir -p packed nodes/a nodes/b
	gzip <run/node-1355.tape >packed/a.tape.gz
	cp run/node-1355.tape nodes/a
	cp run/node-1356.tape nodes/b
	for command in replay shrink; do
		for folder in run link/ run/new/.. packed; do
			spares 'has tapes in it' fabtape $command run -o $folder
		done
		spares 'has tapes in it' fabtape $command run/*.tape -o run
		spares 'has tapes in it' fabtape $command nodes -o nodes/a
		spares 'is an input' fabtape $command nodes -o nodes
		spares 'holds the input' fabtape $command nodes/* -o nodes
	done
	mv run fabtape-replay
	PMI_RANK=0 PMI_SIZE=2 spares 'has tapes in it' fabtape replay fabtape-replay --join-timeout 1
}

test_replays_share_a_folder_but_not_with_their_input() {
	record 0 -- traffic stream tcp
	for _ in 1 2; do
		report_of 0 fabtape replay tapes -o again
		expect '.processes == 2'
	done
	stat_of again
	expect '.processes | length == 4'
	spares 'is an input' fabtape replay again -o again
	spares 'holds the input' fabtape replay again/* -o again
	expect_status 0 fabtape replay tapes -o .
}

test_an_option_is_no_value() {
	copy_run
	spares '-o needs a value, and --anonymize looks like' fabtape bundle run -o --anonymize
	for command in bundle export view repro replay shrink wrap record; do
		spares '--output needs a value' fabtape $command --output --help run
	done
	spares '-o needs a value' fabtape record -o -- true
	spares '--rings needs a value' fabtape record --rings --recheck -- true
	spares '--tapes needs a value' fabtape wrap true -o traced --tapes --recheck
	spares '--provider needs a value' fabtape replay run --provider --json
	spares '--run needs a value' fabtape check run --run --json
	expect_status 0 fabtape export run --output=--x
	expect_status 0 fabtape export run -o ./--y
	cmp -- --x --y
}

test_pipes_and_links_as_outputs() {
	copy_run
	fabtape export run -o plain
	fabtape export run -o - | cmp - plain
	fabtape export run -o /dev/stdout | cmp - plain
	fabtape export run -o /dev/fd/3 3>third
	cmp third plain
	mkfifo pipe
	timeout 100 cmp pipe plain &
	expect_status 0 fabtape export run -o pipe
	wait $!
	fabtape bundle run -o /dev/stdout | gzip -t
	echo older >target
	ln -s target link
	# Too large a file ends the command by a signal.
	snapshot >before.txt
	expect_status 153 prlimit --fsize=1000 --core=0 fabtape export run -o link
	snapshot | diff before.txt -
	fabtape export run -o link
	[ -L link ] || fail "the link is gone"
	cmp target plain
}

# interrupt SIGNAL alone|group READY COMMAND...: once the shell command READY succeeds.
interrupt() {
	mkdir -p tmp
	TMPDIR=$PWD/tmp expect_status 0 /usr/bin/python3 "$TESTS/cli/interrupt.py" "$@" >said.txt 2>error.txt
	! grep Traceback error.txt || fail "$(cat error.txt)"
	! pgrep -a 'fabtape|python|sleep' || fail "a child is left"
	[ -z "$(find . -name '.?*' -o -path './tmp/*' -o -name '*.ring' -o -name 'page*')" ] ||
		fail "files are left: $(find .)"
}

test_interrupted_view_leaves_nothing() {
	copy_run
	# The real viewer, with a library that takes for ever to load and has a folder of its own.
	mkdir slow
	cat >slow/jinja2.py <<-END
		import pathlib, tempfile, time
		folder = tempfile.TemporaryDirectory()
		pathlib.Path("ready").touch()
		time.sleep(100)
	END
	for how in 'INT group' 'TERM alone' 'HUP group'; do
		rm -f ready
		# shellcheck disable=SC2086
		FABTAPE_PYTHON=/usr/bin/python3 PYTHONPATH=slow interrupt $how 'test -e ready' fabtape view run -o page.html
	done
}

test_interrupted_replay_and_shrink_leave_nothing() {
	copy_run
	for how in 'INT group' 'TERM alone' 'HUP alone'; do
		rm -rf again small
		# shellcheck disable=SC2086
		interrupt $how 'ls again/*.tape' fabtape replay run -o again --repeat 100000
		! grep diverged said.txt || fail "an interruption is no verdict"
		# No replay shows the finding without the fault, so this one has no result.
		# shellcheck disable=SC2086
		interrupt $how 'find small -name "*.tape" | grep .' fabtape shrink run -o small
	done
}

test_closed_pipe_leaves_no_scratch() {
	record 0 -- traffic stream tcp
	mkdir tmp
	mkfifo pipe
	# shellcheck disable=SC2094
	exec 3<>pipe 4>pipe 3<&-
	TMPDIR=$PWD/tmp expect_status 141 env --default-signal=PIPE fabtape replay tapes -o again >&4
	rmdir tmp
}
