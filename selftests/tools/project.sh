#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What `make install` gives, and what the tree promises of itself.

# shellcheck source=selftests/tools/tap.sh
. "$(dirname "$0")/tap.sh"

install_here() {
	make -s -C "$top" BUILD="${BUILD:-build}" PREFIX="$PWD/prefix" "${1:-install}" >/dev/null
	export PKG_CONFIG_PATH=$PWD/prefix/lib/pkgconfig
}

declared_functions() {
	grep -oE '^[a-z].*\bcollcomm_[a-z_]+\(' "$top/lib/include/collcomm.h" |
		grep -oE 'collcomm_[a-z_]+' | sort
}

test_programs_build_against_the_installed_shared_and_static_library() {
	local flags program

	install_here
	same "collcomm $(pkg-config --modversion collcomm)" "$(prefix/bin/collcomm --version)"
	read -ra flags < <(pkg-config --cflags --libs collcomm)
	"${CC:-cc}" "$top/tools/examples/allreduce.c" "${flags[@]}" -Wl,-rpath,"$PWD/prefix/lib" -o shared
	read -ra flags < <(pkg-config --static --cflags --libs collcomm)
	"${CC:-cc}" "$top/tools/examples/allreduce.c" "${flags[@]/#-lcollcomm/-l:libcollcomm.a}" -o static
	for program in shared static; do
		exits 0 prefix/bin/collcomm run -n 4 "./$program"
		same 4 "$(grep -c 'sum is 10$' out)"
	done
	install_here uninstall
	same "" "$(find prefix ! -type d)"
}

test_the_header_stands_alone_in_c_and_cplusplus() {
	local strict=(-Wall -Wextra -pedantic -Werror "-I$top/lib/include" "-L$build/lib")

	echo '#include <collcomm.h>
		int main(void) { struct collcomm_config c = COLLCOMM_CONFIG_INIT; return !c.size + !collcomm_version(); }' >main.c
	"${CC:-cc}" -std=c99 "${strict[@]}" main.c -lcollcomm
	"${CXX:-c++}" -std=c++11 "${strict[@]}" -x c++ main.c -lcollcomm
	LD_LIBRARY_PATH=$build/lib ./a.out
}

test_exactly_the_declared_functions_are_exported_with_a_version() {
	nm -D --defined-only "$build/lib/libcollcomm.so" | awk '$2 != "A" { print $3 }' | sort >shared
	same "$(declared_functions)" "$(sed -n 's/@@COLLCOMM_[0-9.]*$//p' shared | sort)"
	same "$(declared_functions | wc -l)" "$(wc -l <shared)"
	same "$(declared_functions)" \
		"$(nm -g --defined-only "$build/lib/libcollcomm.a" | awk 'NF == 3 { print $3 }' | sort)"
}

test_the_library_needs_only_the_c_library() {
	install_here
	pkg-config --static --libs collcomm | grep -q crypto && skip "OpenSSL has no static library here"
	readelf -d "$build/lib/libcollcomm.so" >dynamic
	has 'SONAME.*\[libcollcomm\.so\.0\]' dynamic
	same "" "$(awk '/NEEDED/ && !/libc\.so|ld-linux|libpthread/' dynamic)"
}

test_the_manual_lists_every_variable() {
	same "$(collcomm info | grep -oE '^  COLLCOMM_[A-Z_]+' | xargs)" \
		"$(grep -oE '^   \* - ..COLLCOMM_[A-Z_]+' "$top/Documentation/settings.rst" |
			grep -oE 'COLLCOMM_.*' | xargs)"
}

# includes DIRECTORY...: the other directories of lib/ whose headers they use.
includes() {
	(cd "$top/lib" && grep -rhoE '#include "[a-z]+/' "$@") | cut -d'"' -f2 | tr -d / | sort -u |
		grep -vxF "$(printf '%s\n' "$@")" | xargs || true
}

test_calls_go_one_way() {
	same "" "$(includes base)"
	same "base" "$(includes reduce)"
	same "base" "$(includes plan)"
	same "base" "$(includes transport)"
	same "base plan transport" "$(includes bootstrap)"
	same "base" "$(includes trace)"
	same "base plan reduce trace transport" "$(includes exec)"
}

test_the_runner_fails_on_a_failure_a_crash_a_short_run_or_a_hang() {
	local script

	for script in 'echo 1..1; echo not ok 1 a' 'echo 1..1; echo ok 1 a; exit 3' \
		'echo 1..2; echo ok 1 a' 'true' 'echo 1..1; exec sleep 60'; do
		printf '#!/bin/sh\n%s\n' "$script" >program
		chmod +x program
		exits 1 env PROGRAM_TIMEOUT=1 "$top/selftests/run" "$PWD/program"
		has '^[01] passed, 1 failed$' out
	done
	printf '#!/bin/sh\necho 1..2; echo ok 1 a; echo "ok 2 b # SKIP why"\n' >program
	exits 0 "$top/selftests/run" "$PWD/program"
	same "1 passed, 0 failed, 1 skipped" "$(tail -n 1 out)"
}

run_tests
