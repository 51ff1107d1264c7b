# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash source=selftests/tools/tap.sh
# Sourced by the tests of an installed copy.
. "$(dirname "${BASH_SOURCE[0]}")/../tools/tap.sh"

need() {
	local program

	for program; do
		command -v "$program" >/dev/null || skip "$program is not installed"
	done
}

make_here() {
	make -s -C "$top" BUILD="${BUILD:-build}" "$@" >/dev/null
}

can_overlay() {
	mkdir -p overlay
	((EUID == 0)) && unshare --mount bash -ec "$(declare -f lay_over); lay_over /etc" 2>/dev/null
}

lay_over() {
	local directory

	mount -t tmpfs tmpfs overlay
	for directory; do
		mkdir -p "overlay$directory"/{upper,work}
		mount -t overlay -o "lowerdir=$directory,upperdir=$PWD/overlay$directory/upper" \
			-o "workdir=$PWD/overlay$directory/work" overlay "$directory"
	done
}

# in_private_system FUNCTION: whatever it does to /etc, /usr and /var ends with it.
in_private_system() {
	unshare --mount bash -eEo pipefail -c "$(declare -f; declare -p top build; trap -p ERR)
		lay_over /etc /usr /var
		$1"
}

# sums_on_four_ranks COMMAND PROGRAM: the program is tools/examples/allreduce.c.
sums_on_four_ranks() {
	exits 0 "$1" run -n 4 "$2"
	same 4 "$(grep -c 'sum is 10$' out)"
}

# cmake_builds OPTION...: the manual's CMake project, with a static program added.
cmake_builds() {
	mkdir project
	cp "$top/tools/examples/allreduce.c" project
	awk -v language=cmake -f "$top/selftests/packages/blocks.awk" "$top/Documentation/installing.rst" \
		>project/CMakeLists.txt
	printf '%s\n' 'add_executable(static allreduce.c)' 'target_link_libraries(static collcomm::static)' \
		>>project/CMakeLists.txt
	exits 0 cmake -S project -B project/build "$@"
	exits 0 cmake --build project/build
}
