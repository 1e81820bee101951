# shellcheck shell=bash
# What users build and install, used away from the checkout.

# works PREFIX
works() {
	local PATH=$1/bin:$PATH
	[ "$(command -v fabtape)" = "$1/bin/fabtape" ] || fail "$1 has no fabtape"
	healthy 21 0 traffic stream tcp
	expect_status 0 fabtape view tapes -o page.html
	grep -q '<svg' page.html
}

# needs FILE: its shared libraries, on one line
needs() {
	readelf -d "$1" | sed -n 's/.*NEEDED.*\[\(lib[^.]*\).*/\1/p' | sort | xargs
}

test_installed_and_moved() {
	cmake --install "$BUILD" --prefix prefix >/dev/null
	mv prefix 'moved here é'
	works "$PWD/moved here é"
	ls 'moved here é'/share/{man/man1/fabtape.1,bash-completion/completions/fabtape,doc/fabtape/LICENSE}
}

# make_from_clone NAME [CMAKE-OPTION...]: installs in ./NAME
make_from_clone() {
	cmake -S clone -B objects -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=None -DFABTAPE_WERROR=ON -DBUILD_TESTING=OFF "${@:2}" >/dev/null
	cmake --build objects --parallel 2 >/dev/null
	cmake --install objects --prefix "$1" >/dev/null
}

test_clone_clang_tarball_and_parts_left_out_optimised() {
	[ -e "$TESTS/../.git" ] || skip "this is no git checkout"
	git clone -q "file://$(realpath "$TESTS/..")" clone
	make_from_clone whole
	(cd objects && cpack >/dev/null)
	mkdir unpacked
	tar xzf objects/fabtape-*-linux-*.tar.gz -C unpacked --strip-components 1
	make_from_clone only_verbs -DFABTAPE_LIBFABRIC=OFF -DFABTAPE_UNWIND=OFF
	make_from_clone only_libfabric -DFABTAPE_LIBFABRIC=ON -DFABTAPE_VERBS=OFF
	make_from_clone bare -DFABTAPE_LIBFABRIC=OFF -DFABTAPE_VIEWER=OFF
	rm -rf clone objects

	for prefix in whole unpacked only_libfabric; do
		works "$PWD/$prefix"
	done
	for recorder in unpacked/bin/fabtape unpacked/lib/fabtape/{libfabtape.so,fabtape-watch}; do
		[ "$(needs "$recorder")" = libc ] || fail "$recorder needs $(needs "$recorder")"
	done
	expect_status 0 only_verbs/bin/fabtape record -o verbs -- loader verbs none
	report_of 0 only_verbs/bin/fabtape check verbs
	refuses 'built without libunwind' only_verbs/bin/fabtape record --hang-after 1s -- true
	! needs bare/lib/fabtape/fabtape-tools | grep 'fabric\|verbs' || fail "reading needs a fabric"
	report_of 0 bare/bin/fabtape check tapes
	expect_payloads 21 0 0
	refuses 'built without' bare/bin/fabtape record -- true
	refuses 'built without' bare/bin/fabtape view tapes -o page.html
	report_of 125 only_verbs/bin/fabtape replay tapes
	expect '.stopped | test("built without")'
}

# The folders that have code for each processor. Linking needs the libraries' arm64 packages.
test_compiles_for_aarch64_optimised() {
	[ -d /usr/aarch64-linux-gnu/include ] || skip "libc6-dev-arm64-cross is not installed"
	local source=$TESTS/..
	# shellcheck disable=SC2016
	find "$source"/{base,format,interpose,runtime} -name '*.c' ! -name unwind.c -print0 | xargs -0 -n 20 -P 2 sh -c 'cd "$(mktemp -d)" && exec "$0" "$@"' \
		clang --target=aarch64-linux-gnu -isystem /usr/aarch64-linux-gnu/include -I"$source" -c -Wall -Werror \
		-Wno-deprecated-declarations -D_GNU_SOURCE -DFABTAPE_VERSION='""' -DFABTAPE_PRIVATE_DIR='""'
	readelf -h ./tmp.*/clock.o | grep -q AArch64
}
