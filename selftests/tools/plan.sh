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
	has "^Steps of rank 8" out
	has "send .* to rank 0 \(host 0\)" out
	has "^Check: passed, for all 11 ranks" out
	has "a model's figures, not measurements" out
	has "^\* hierarchical/[a-z]+ +no +[12] +[0-9]+\.[0-9]+$" out
	same "" "$(cat err)"
}

test_it_counts_peers_and_bytes() {
	exits 0 collcomm plan --hosts 4x1 --bytes 4000000 --algorithm one-shot
	has "other hosts: peers 3, bytes sent 12000000, received 12000000$" out
	exits 0 collcomm plan --hosts 4x1 --bytes 4000000 --algorithm one-shot --type quantized
	has "other hosts: peers 3, bytes sent 6000000, received 6000000$" out
	exits 0 collcomm plan --hosts 4x2 --bytes 8M --algorithm hierarchical/ring
	has "its host: peers 1, bytes sent 8388608," out
	has "other hosts: peers 2, bytes sent 6291456," out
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
		has "^Plan: $name" out
	done
	exits 0 collcomm plan --hosts 3x2 --algorithm ring --deterministic
	has "ring is ignored" out
	has '^\* [^ ]+ +yes ' out
	exits 0 collcomm plan --hosts 3x2 --algorithm ring --type float16
	has "ring is ignored" out
	exits 0 collcomm plan --hosts 3x2 --bytes 16M
	has '^\* [^ ]+ +yes ' out
	exits 0 collcomm plan --hosts 3x2 --algorithm ring --deterministic --type int32
	has "^Plan: ring" out
}

test_one_host_uses_slots_or_its_groups() {
	exits 0 collcomm plan --hosts 4
	has "Reduce_Inline" out
	has '^\* two-shot/' out
	exits 0 collcomm plan --hosts 8x16 --transport shm --type int32
	has "128 ranks in 8 groups of one host" out
	has "^Plan: hierarchical/" out
}

test_the_most_ranks_and_long_plans() {
	exits 0 collcomm plan --hosts 512x8 --bytes 8
	has "^Check: passed, for all 4096 ranks" out
	exits 0 collcomm plan --hosts 512x8 --algorithm ring
	has "^Check: not done: .* 1536 MiB" out
	has "more lines, which --full prints" out
	exits 0 collcomm plan --hosts 30x1 --algorithm ring --full
	same 58 "$(grep -c ' send ' out)"
}

test_bad_input() {
	local hosts

	exits 0 collcomm plan --help
	has "^Usage: collcomm plan" out
	refuses "hosts is missing"
	for hosts in "" 0 "4," ,4 4x 2x2x2 -1 four "4 4"; do
		refuses "must list counts" --hosts "$hosts"
	done
	refuses "over 4096 ranks" --hosts 512x8,1
	refuses "over 4096 ranks" --hosts 99999999999999999999x99999999999999999999
	refuses "at most 512" --hosts 513
	refuses "below 4" --hosts 2,2 --rank 4
	refuses "below 4" --hosts 2,2 --root 4
	refuses "multiple of 4" --hosts 2,2 --bytes 6
	refuses "whole number" --hosts 2,2 --bytes 65G
	refuses "unknown type" --hosts 2,2 --type complex
	refuses "unknown transport" --hosts 2,2 --transport udp
	refuses "unknown collective" --hosts 2,2 --collective sort
	refuses "only allreduce" --hosts 2,2 --collective reduce --type quantized
	refuses "gather has no algorithm 'ring'" --hosts 2,2 --collective gather --algorithm ring
	refuses "no ordered algorithm" --hosts 2,2 --algorithm hierarchical/ring --deterministic
	refuses "only options" --hosts 2,2 allreduce
}

run_tests
