#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# collcomm plan.

# shellcheck source=selftests/tools/tap.sh
. "$(dirname "$0")/tap.sh"

# refuses PATTERN OPTION...
refuses() {
	exits 2 collcomm plan "${@:2}"
	has "$1" err
	same "" "$(cat out)"
}

test_it_prints_checks_and_predicts() {
	exits 0 collcomm plan --hosts 4,4,3 --bytes 16M --rank 8 --type int32
	has "11 ranks on 3 hosts over tcp" out
	has "^Plan: hierarchical/" out
	has "^Tasks of rank 8" out
	has "Notify Record .* to rank [0-3] \(host 0\)" out
	has "^Check: passed, for all 11 ranks" out
	has "a model's figures, not measurements" out
	has "^\* hierarchical/two-shot +[12] +[0-9]+\.[0-9]+$" out
	same "" "$(cat err)"
}

test_it_counts_peers_and_bytes() {
	exits 0 collcomm plan --hosts 4x1 --bytes 4000000 --algorithm one-shot
	has "other hosts: peers 3, bytes sent 12000000, received 12000000$" out
	exits 0 collcomm plan --hosts 4x1 --bytes 4000000 --algorithm one-shot --type quantized
	has "other hosts: peers 3, bytes sent 6000000, received 6000000$" out
	exits 0 collcomm plan --hosts 4x2 --bytes 8M --algorithm two-shot
	has "its host: peers 1, bytes sent 8388608," out
	has "other hosts: peers 3, bytes sent 6291456," out
	exits 0 collcomm plan --hosts 3,2 --bytes 1000 --collective alltoall --algorithm one-shot
	has "its host: peers 2, bytes sent 2000," out
	has "^  host +12000 " out
}

# An integer sum crosses twice for each domain but one, and a float's first pairs once each.
test_it_describes_a_machine_and_counts_what_crosses() {
	local options=(--hosts 2x192 --machine 2x1x12 --bytes 16M) path

	for path in "" --zero-copy; do
		exits 0 collcomm plan "${options[@]}" --type int32 $path
		has "^ +1 +48 +8 +8 +cache$" out
		has "^ +3 +2 +2 +192 +host$" out
		has "^  cache +$((2 * 47 << 24)) +94.00 blocks" out
		has "^  socket +$((2 * 3 << 24)) " out
		has "^  host +$((2 << 24)) " out
	done
	has "^Plan: .*, zero-copy," out
	has "input.* of rank 1," out
	exits 0 collcomm plan --hosts 64 --machine 2x1x1 --placement turns --bytes 16M
	has "^The tree that sums go up" out
	has "^  socket +[0-9]+ +3[34]\.[0-9]+ blocks" out
}

test_every_collective_on_one_host_and_on_many() {
	local name hosts

	for name in allreduce reduce_scatter allgather broadcast reduce gather scatter alltoall \
		scan exscan barrier; do
		for hosts in 1 5 2,1,3x4; do
			exits 0 collcomm plan --hosts $hosts --collective $name --root $((${#hosts} - 1))
			has "^Check: passed" out
		done
	done
}

test_names_force_an_allreduce_unless_order_forbids() {
	local name

	for name in one-shot two-shot ring halving-doubling hierarchical; do
		exits 0 collcomm plan --hosts 3x2 --algorithm $name --transport verbs
		has "Traces call it $name\.$" out
	done
	exits 0 collcomm plan --hosts 3x2 --algorithm ring --deterministic
	has "ring is ignored" out
	exits 0 collcomm plan --hosts 3x2 --algorithm ring --type float16
	has "ring is ignored" out
	exits 0 collcomm plan --hosts 3x2 --algorithm ring --deterministic --type int32
	has "^Plan: ring" out
}

test_labels_pick_a_candidate() {
	local name names

	exits 0 collcomm plan --hosts 6x4 --type int32
	mapfile -t names < <(sed -n '/^  candidate/,$s/^. \([^ ]*\) *[12] .*/\1/p' out)
	same 6 ${#names[@]}
	for name in "${names[@]}"; do
		exits 0 collcomm plan --hosts 6x4 --type int32 --algorithm "$name"
		has "^Plan: $name," out
	done
	for name in hierarchical/{gathering,doubling,halving,ring} halving-doubling/{halving,doubling}; do
		exits 0 collcomm plan --hosts 6x4 --algorithm "$name"
	done
	for name in tree/{relaying,folding} two-shot; do
		exits 0 collcomm plan --hosts 6x4 --collective reduce --algorithm "$name"
		has "^Plan: hierarchical/" out
	done
	exits 1 collcomm plan --hosts 16x512 --deterministic --collective reduce_scatter \
		--algorithm hierarchical
	has "do not fit the slots" err
}

test_one_host_is_one_group_or_follows_its_caches() {
	exits 0 collcomm plan --hosts 4
	has "Reduce_Inline" out
	has "Traces call it two-shot" out
	exits 0 collcomm plan --hosts 8x16 --transport shm --type int32
	has "128 ranks on one host" out
	has "^ +1 +8 +16 +16 +cache$" out
}

test_the_most_ranks_and_long_plans() {
	exits 0 collcomm plan --hosts 32x512 --bytes 8
	has "^Check: passed, for all 16384 ranks" out
	exits 0 collcomm plan --hosts 2048x8 --algorithm ring
	has "^Check: not done: .* 1536 MiB" out
	has "more lines, which --full prints" out
	exits 0 collcomm plan --hosts 30x1 --algorithm ring --full
	same 58 "$(grep -c ' Notify Record ' out)"
}

test_bad_input() {
	local hosts

	exits 0 collcomm plan --help
	has "^Usage: collcomm plan" out
	refuses "hosts is missing"
	for hosts in "" 0 "4," ,4 4x 2x2x2 -1 four "4 4"; do
		refuses "must list counts" --hosts "$hosts"
	done
	refuses "over 16384 ranks" --hosts 2048x8,1
	refuses "over 16384 ranks" --hosts 99999999999999999999x99999999999999999999
	refuses "at most 512" --hosts 513
	refuses "at most 512" --hosts 33x16 --transport shm
	for hosts in "" 2 2x1 2x0x1 2x1x1x1 2,1,1 8x8x9 99999999999999999999x1x1; do
		refuses "three counts" --hosts 4 --machine "$hosts"
	done
	refuses "unknown placement" --hosts 4 --placement random
	refuses "lists the caches" --hosts 4,4 --transport shm --machine 2x1x1
	refuses "below 4" --hosts 2,2 --rank 4
	refuses "below 4" --hosts 2,2 --root 4
	refuses "multiple of 4" --hosts 2,2 --bytes 6
	refuses "whole number" --hosts 2,2 --bytes 65G
	refuses "unknown type" --hosts 2,2 --type complex
	refuses "unknown transport" --hosts 2,2 --transport udp
	refuses "unknown collective" --hosts 2,2 --collective sort
	refuses "only allreduce" --hosts 2,2 --collective reduce --type quantized
	refuses "gather has no algorithm 'ring'" --hosts 2,2 --collective gather --algorithm ring
	refuses "barrier has no algorithm" --hosts 2,2 --collective barrier --algorithm sort
	refuses "only options" --hosts 2,2 allreduce
}

run_tests
