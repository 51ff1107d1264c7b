#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Builds each C example of the manual and the README against an installed library, and runs it.
# shellcheck disable=SC2317 source=selftests/packages/support.sh
. "$(dirname "$0")/support.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# An example with no main() has comm, rank and nranks, as the manual says. None of its calls may fail.
make_program() {
	if grep -q '^int main(' "$1"; then
		cat "$1"
		return
	fi
	cat <<-EOF
		#include <assert.h>
		#include <collcomm.h>
		#include <errno.h>
		#include <stdio.h>
		#include <stdlib.h>

		static void example(struct collcomm_comm *comm, int rank, int nranks)
		{
		$(cat "$1")
		}

		int main(void)
		{
			struct collcomm_comm *comm;

			if (!collcomm_init(&comm, NULL))
				example(comm, collcomm_rank(comm), collcomm_size(comm));
			if (!*collcomm_last_error())
				return collcomm_destroy(comm);
			puts(collcomm_last_error());
			return 1;
		}
	EOF
}

run_example() {
	local flags nranks

	! grep -q 'MPI_' "$1" || skip "it needs an MPI"
	make_program "$1" >example.c
	read -ra flags < <(PKG_CONFIG_PATH=$work/prefix/lib/pkgconfig pkg-config --cflags --libs collcomm)
	"${CC:-cc}" -Wall -Werror example.c "${flags[@]}" -Wl,-rpath,"$work/prefix/lib" -o example
	for nranks in 2 4; do
		COLLCOMM_TIMEOUT_MS=20000 exits 0 "$work/prefix/bin/collcomm" run -n $nranks ./example
	done
}

test_an_example_with_a_failing_call_fails() {
	echo 'collcomm_signal(nranks, 0, 0, 0, comm, NULL);' >wrong.c
	(! run_example wrong.c)
	has collcomm_signal out
}

test_every_c_block_is_found() {
	same "$(cat "${pages[@]}" | grep -cE '(code-block:: |code:: |^```)c$|literalinclude:: .*\.c$')" \
		"${#examples[@]}"
}

pages=("$top/README.md" "$top"/Documentation/*.rst)
make_here install PREFIX="$work/prefix"
awk -v language=c -v directory="$work" -f "$top/selftests/packages/blocks.awk" "${pages[@]}"
mapfile -t examples < <(printf '%s\n' "$work"/*.c
	sed -n "s|^ *\.\. literalinclude:: \(.*\.c\)$|$top/Documentation/\1|p" "${pages[@]}")
for example in "${examples[@]}"; do
	eval "test_example_$(basename "$example" .c)() { run_example ${example@Q}; }"
done

run_tests
