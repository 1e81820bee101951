# shellcheck shell=bash

readonly commands=(record wrap check stat dump diff replay bundle shrink repro view export)

test_each_command_has_an_example_and_a_manual_page() {
	fabtape --help >said.txt
	for command in "${commands[@]}"; do
		said "^  $command "
		fabtape "$command" --help >help.txt
		grep -q "^Example: .*fabtape $command" help.txt
		MANWIDTH=200 man --warnings -l "$BUILD/share/man/man1/fabtape-$command.1" >page.txt 2>error.txt
		[ ! -s error.txt ] || fail "$(cat error.txt)"
		while read -r option; do
			grep -q -- "$option" page.txt || fail "the page of $command lacks $option"
			! fabtape "$command" "$option" 2>&1 | grep 'no option' || fail "$command lacks $option"
		done < <(grep -E '^  -' help.txt | grep -Eo -- ' --[a-z-]+' | sort -u)
	done
	fabtape --version >said.txt
	said '^fabtape [0-9]+\.[0-9]+\.[0-9]+.* 2'
}

# completes WORD...: what bash offers for the last, on one line.
completes() {
	COMP_WORDS=(fabtape "$@") COMP_CWORD=$#
	"$(complete -p fabtape | sed 's/.*-F \([^ ]*\).*/\1/')" fabtape "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}" || true
	echo "${COMPREPLY[*]}"
}

test_completion() {
	# shellcheck source=cli/completion.bash
	. "$TESTS/../cli/completion.bash"
	[ "$(completes rep)" = 'replay repro' ] || fail "$(completes rep)"
	[ "$(completes bundle --an)" = --anonymize ] || fail "$(completes bundle --an)"
	[ "$(completes record --payload f)" = full ] || fail "$(completes record --payload f)"
}

has_colour() {
	script -qc "stty cols 100; $*" /dev/null </dev/null >screen.txt || true
	grep -q 'data-mismatch' screen.txt || fail "$(cat screen.txt)"
	grep -q $'\e\\[[0-9;]*m' screen.txt
}

test_colour_only_on_a_terminal() {
	cp "$TESTS/format/v1/late_tail.tgz" .
	unset NO_COLOR
	export TERM=xterm
	has_colour fabtape check late_tail.tgz || fail "there is no colour"
	! has_colour 'fabtape check late_tail.tgz | cat' || fail "a pipe has colour"
	! has_colour NO_COLOR=1 fabtape check late_tail.tgz || fail "NO_COLOR is ignored"
	! has_colour TERM=dumb fabtape check late_tail.tgz || fail "a dumb terminal has colour"
}
