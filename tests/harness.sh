# shellcheck shell=bash
# What the tests share. A recording goes to ./tapes, and the last report to ./report.json.

# The reason goes to a file, since a test may have redirected both outputs.
fail() {
	echo "FAILED: $*" >>"$FAILURES"
	exit 1
}

skip() {
	echo "skipped: $*"
	exit 77
}

# expect_status STATUS COMMAND...
expect_status() {
	local wanted=$1 status=0
	shift
	timeout 100 "$@" || status=$?
	[[ $status =~ ^($wanted)$ ]] || fail "$* exited with $status, not $wanted"
}

# record STATUS [OPTION...] -- COMMAND...
record() {
	rm -rf tapes
	expect_status "$1" fabtape record -o tapes "${@:2}"
}

# Writes the report first, so that a wrong status can show it.
report_of() {
	local wanted=$1 status=0
	shift
	timeout 100 "$@" --json >report.json || status=$?
	[[ $status =~ ^($wanted)$ ]] || fail "$* exited with $status, not $wanted: $(cat report.json)"
}

# check STATUS
check() {
	report_of "$1" fabtape check tapes
}

# replay VERDICT [OPTION...]
replay() {
	local -A statuses=([clean]=0 [reproduced]=1 [different]=1 [diverged]=125)
	rm -rf replayed
	report_of "${statuses[$1]}" fabtape replay tapes -o replayed "${@:2}"
	expect ".verdict == \"$1\""
}

# expect JQ-CONDITION, about the last report. On a shared machine any run can have a real hole in its
# bandwidth, or show that rxm completes a send early, so only the tests in synthetic/ can demand neither.
expect() {
	jq -e '
		def kinds(severity): [.findings[] | select(.severity == severity).kind] | unique;
		def kinds_but_bandwidth(severity): kinds(severity) - ["bandwidth-anomaly"];
		def finding(kind): first(.findings[] | select(.kind == kind));
		def says(text): any(.summary, .evidence[]; test(text));
		def steady_findings: [.findings[] | select(.kind != "bandwidth-anomaly" and
			(.severity == "warning" and says("rxm reported a send as delivered") | not))];
		'"$1" report.json >/dev/null || fail "$1 does not hold for $(cat report.json)"
}

# expect_payloads VERIFIED MISMATCHED UNVERIFIED
expect_payloads() {
	expect ".payloads == {verified: $1, mismatched: $2, unverified: $3}"
}

# healthy VERIFIED UNVERIFIED COMMAND...: it draws no steady finding, and replays clean.
healthy() {
	echo "healthy: ${*:3}"
	record 0 -- "${@:3}"
	check 0
	expect 'steady_findings == []'
	expect_payloads "$1" 0 "$2"
	replay clean
	expect "steady_findings == [] and .payloads.verified >= $1"
}

# journey KIND [OPTION...]: from ./tapes to a bundle that reproduces it, small tapes, and ./bug.
journey() {
	expect_status 0 fabtape bundle tapes -o bug.tgz
	[ "$(stat -c %s bug.tgz)" -le 100000 ] || fail "the bundle is too large"
	rm -r tapes
	report_of 1 fabtape check bug.tgz
	expect ".findings[0].kind == \"$1\""
	report_of 1 fabtape replay bug.tgz -o again --repeat 2 "${@:2}"
	expect '.verdict == "reproduced"'
	expect_status 0 fabtape shrink bug.tgz -o tapes --time "${SHRINK_SECONDS:-60}" "${@:2}"
	check 1
	expect ".findings[0].kind == \"$1\""
	replay reproduced --repeat 3 "${@:2}"
	build_reproducer tapes
}

# build_reproducer TAPES: as ./bug
build_reproducer() {
	expect_status 0 fabtape repro "$1" -o bug.c --no-trial >said.txt
	cc -Wall -Wextra -Werror bug.c "$(grep -Eo -- ' -l(fabric|ibverbs)' said.txt | tr -d ' ')" -o bug
}

stat_of() {
	report_of 0 fabtape stat "${1:-tapes}"
}

# The records as one JSON array.
dump_of() {
	fabtape dump tapes --json "$@" | jq -s . >report.json
}

# refuses TEXT COMMAND...: status 2, nothing on standard output, and one line that names the cause.
refuses() {
	local status=0
	timeout 100 "${@:2}" >out.txt 2>error.txt || status=$?
	if [ $status != 2 ] || [ -s out.txt ] || [ "$(wc -l <error.txt)" != 1 ] || ! grep -q -- "$1" error.txt; then
		fail "${*:2} should say '$1' in one line; it exited with $status and said: $(cat out.txt error.txt)"
	fi
}

libfabric_version() {
	fi_info --version | sed -n 's/^libfabric: \([0-9]*\.[0-9]*\).*/\1/p'
}

# Providers' bugs are known for these versions only.
need_known_version() {
	[[ $(libfabric_version) =~ ^(1\.17|2\.6)$ ]] || skip "this applies to libfabric 1.17 and 2.6"
}

on_1_17() {
	[ "$(libfabric_version)" = 1.17 ]
}

# await COMMAND...: until it succeeds, for at most 30 seconds.
await() {
	for _ in $(seq 300); do
		"$@" && return
		sleep 0.1
	done
	fail "gave up waiting for: $*"
}

pingpong_listens() {
	[ -n "$(ss -Hltn 'sport = 47592')" ]
}

# Records libfabric's own server and client into one folder, with a `record` each.
record_pingpong() {
	rm -rf tapes
	timeout 100 fabtape record -o tapes -- fi_pingpong "$@" >/dev/null &
	await pingpong_listens
	expect_status 0 fabtape record -o tapes -- fi_pingpong "$@" 127.0.0.1 >/dev/null
	wait $!
}

all_gone() {
	! fabtape stat tapes | grep -q running
}

# fits_a_screen COMMAND...: its text has at most 24 lines, and goes to ./said.txt.
fits_a_screen() {
	"$@" >said.txt || true
	[ "$(wc -l <said.txt)" -le 24 ] || fail "$* said more than a screen: $(cat said.txt)"
}

# said PATTERN, in ./said.txt
said() {
	grep -Eq -- "$1" said.txt || fail "'$1' is not in: $(cat said.txt)"
}
