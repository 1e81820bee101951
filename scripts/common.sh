# shellcheck shell=bash
# What the README's commands share. They run from the top of the checkout.

build_packages=(build-essential cmake pkg-config libfabric-dev libibverbs-dev librdmacm-dev liblz4-dev
	libxxhash-dev libdw-dev libjansson-dev libarchive-dev zlib1g-dev libunwind-dev liblzma-dev)

# Installs what is missing on Debian and its relatives, and names the packages elsewhere.
need_packages() {
	local wanted=("${build_packages[@]}" "$@") missing=() as_root=()

	if ! command -v apt-get >/dev/null; then
		echo "This needs what Debian calls: ${wanted[*]}" >&2
		return
	fi
	for package in "${wanted[@]}"; do
		[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
			missing+=("$package")
	done
	[ ${#missing[@]} -gt 0 ] || return 0
	[ "$(id -u)" = 0 ] || as_root=(sudo)
	echo "Installing ${missing[*]}" >&2
	"${as_root[@]}" apt-get update -qq
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# build FOLDER [CMAKE-OPTION...]
build() {
	cmake -S . -B "$1" "${@:2}" >/dev/null
	cmake --build "$1" --parallel "$(nproc)" >/dev/null
}
