#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The library and uapi/ keep their ABI, and the check tells an addition from a break.
# shellcheck disable=SC2317 source=selftests/tools/tap.sh
. "$(dirname "$0")/../tools/tap.sh"

api=lib/include/collcomm.h uapi=uapi/linux/collcomm.h map=lib/collcomm.map
abi=("${PYTHON:-python3}" "$top/tools/packaging/abi.py")

need_abigail() {
	command -v abidiff >/dev/null || skip "abigail is not installed"
}

copy_interfaces() {
	need_abigail
	(cd "$top" && cp --parents $api $uapi $map "$OLDPWD")
}

# mutate FILE SED-SCRIPT
mutate() {
	cp "$1" before
	sed -i -E "$2" "$1"
	! cmp -s "$1" before || { echo "'$2' changes nothing in $1" && false; }
}

# A library of the copied header's functions, with empty bodies: the real one is slow to rebuild.
link_stand_in() {
	{
		echo "#include \"$api\""
		echo 'struct collcomm_comm { char unlike_the_real_one; };'
		sed -nE '/^(int |const char \*)collcomm_/ { :more; /;$/ ! { N; b more }; s/;$/ {}/p }' $api
	} | "${CC:-cc}" -g -shared -fPIC -x c - -o library.so \
		-Wl,-soname,"${soname:-libcollcomm.so.0}",--version-script,$map "$@"
}

# check STATUS
check() {
	link_stand_in
	exits "$1" "${abi[@]}" check --library library.so --tree .
}

# breaks FILE SED-SCRIPT PATTERN: the report must match the pattern.
breaks() {
	copy_interfaces
	mutate "$1" "$2"
	check 1
	has 'would break programs' out
	has "$3" out
}

test_the_library_and_the_module_keep_their_abi() {
	need_abigail
	exits 0 "${abi[@]}" check --library "$build/lib/libcollcomm.so"
	same 2 "$(grep -c 'compatible with the baseline' out)"
}

test_additions_and_private_changes_pass() {
	copy_interfaces
	mutate $api 's/^int collcomm_version\(void\);/&\nint collcomm_added(void);/'
	printf 'COLLCOMM_99 { global: collcomm_added; };\n' >>$map
	mutate $api 's/^\tCOLLCOMM_FLOAT64 = 11,/&\n\tCOLLCOMM_ADDED = 99,/'
	mutate $api '/^struct collcomm_(config|stats) \{/,/^\};/ s/^\};/\tuint64_t added;\n&/'
	mutate $api 's/^(#define COLLCOMM_VERSION_MINOR) .*/\1 99/'
	mutate $uapi '/^struct collcomm_query \{/,/^\};/ s/^\};/\t__aligned_u64 added;\n&/'
	mutate $uapi 's/^#define COLLCOMM_IOC_COPY .*/&\n#define COLLCOMM_IOC_ADDED COLLCOMM_IOC(99)/'
	mutate $uapi 's/^#endif/struct collcomm_added {\n\t__u32 size;\n};\n&/'
	check 0
}

test_a_function_may_not_go_or_change() {
	breaks $map '/collcomm_abort;/d' 'collcomm_abort'
	breaks $map '/collcomm_abort;/d; s/collcomm_barrier;/& collcomm_abort;/' 'collcomm_abort'
	breaks $api 's/(collcomm_set_timeout\(.*, )int /\1long /' 'collcomm_set_timeout'
	copy_interfaces
	soname=libcollcomm.so.1 check 1
	has 'SONAME' out
}

test_a_public_struct_may_grow_only_at_its_end_and_only_if_it_has_a_size() {
	breaks $api 's/^\tint rank;/\tint nranks;/; t; s/^\tint nranks;/\tint rank;/' 'nranks'
	breaks $api 's/^\tint ctx;/&\n\tint added;/' 'collcomm_wait'
	breaks $api 's/^\tint root;/\tfloat root;/; s/^\tuint64_t flags;/&\n\tvoid *added;/' 'root'
}

test_a_constant_may_not_change() {
	breaks $api 's/COLLCOMM_BXOR = 7/COLLCOMM_BXOR = 8/' 'COLLCOMM_BXOR was 7, and is 8'
	breaks $api '/^#define COLLCOMM_WINDOW_SYMMETRIC/d' 'COLLCOMM_WINDOW_SYMMETRIC was 1, and is gone'
}

test_an_ioctl_keeps_its_number_and_its_struct() {
	breaks $uapi 's/COLLCOMM_IOC\(9\)/COLLCOMM_IOC(99)/' 'COLLCOMM_IOC_COPY was'
	breaks $uapi 's/^\t__u32 out_abi;/\t__u32 added;\n&/' 'collcomm_query'
}

test_a_renewed_baseline_holds_the_addition_and_no_path() {
	copy_interfaces
	mutate $api 's/^#define COLLCOMM_MAX_SIGNALS.*/&\n#define COLLCOMM_ADDED 1/'
	link_stand_in
	mkdir baseline
	exits 0 "${abi[@]}" baseline --library library.so --tree . --baseline baseline
	exits 1 grep -E "='[^']*/" baseline/*.xml "$top"/tools/packaging/abi/*.xml
	exits 1 "${abi[@]}" check --library library.so --baseline baseline
	has 'COLLCOMM_ADDED was 1, and is gone' out
}

test_a_library_without_debugging_information_is_refused() {
	copy_interfaces
	link_stand_in -g0
	exits 1 "${abi[@]}" check --library library.so
	has 'build it with -g' err
}

run_tests
