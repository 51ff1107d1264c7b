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

# plant FILE TEXT
plant() {
	mkdir -p "$(dirname "$1")"
	printf '%b\n' "$2" >"$1"
}

test_the_check_of_layers_finds_cycles_and_upward_uses() {
	local check=("$top/tools/scripts/check-layers" --top . obj)

	plant lib/base/low.h 'int low(void);\nint high(void);'
	plant lib/base/low.c '#include "base/low.h"\nint low(void) { return 0; /* high() */ }'
	plant lib/api/high.c '#include "base/low.h"\nint high(void) { return low(); }'
	plant kmod/a.c 'int b(void);\nint a(void) { return b(); }'
	plant kmod/b.c 'int b(void) { return 0; }'
	exits 0 "${check[@]}"
	same "" "$(<out)"

	plant lib/base/inline.h 'static inline int sly(void) { return high(); }'
	plant lib/plan/x.h '#include "plan/y.h"'
	plant lib/plan/y.c '#include "x.h"'
	plant lib/plan/y.h ''
	plant lib/adapters/mpi/nosy.c '#include "base/low.h"'
	# Only its object shows what this one calls.
	plant kmod/b.c 'int a(void);\nint b(void) { return CALLED(); }'
	mkdir -p obj/kmod
	"${CC:-cc}" -DCALLED=a -c kmod/b.c -o obj/kmod/b.o
	exits 1 "${check[@]}"
	same "upward: lib/adapters/mpi/nosy -> lib/base/low: #include base/low.h
upward: lib/base/inline -> lib/api/high: high
cycle: lib/plan/x lib/plan/y
cycle: kmod/a kmod/b" "$(grep -v '^ ' out)"
	has '^  kmod/b -> kmod/a: a$' out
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
