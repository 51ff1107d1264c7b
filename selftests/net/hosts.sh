#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Test hosts on one machine: host1, host2 and so on, at 10.77.0.1 and up, with a network and a name
# each. They share the files and CPUs, and can reach nothing but each other.
#   hosts.sh with N COMMAND...  makes them and runs COMMAND, whose end removes them and all that
#                               they run. It needs root.
# Within that COMMAND, whose own network holds only the bridge br0 and a port named for each host:
#   hosts.sh on HOST COMMAND... runs it there, with the caller's environment and directory
#   ssh [OPTION]... HOST WORDS  the same as a remote shell would, with a fresh environment
set -euo pipefail

self=$(realpath "$0")
state=/run/test-hosts
subnet=10.77.0

die() {
	echo "hosts.sh: $*" >&2
	exit 255
}

add_host() {
	local host=host$1 address=$subnet.$1

	mkdir -p "$state/$host/tmp"
	touch "$state/$host/uts"
	unshare --uts="$state/$host/uts" hostname "$host"
	ip netns add "$host"
	ip link add "$host" master br0 up type veth peer name eth0 netns "$host"
	ip -n "$host" address add "$address/24" dev eth0
	ip -n "$host" link set lo up
	ip -n "$host" link set eth0 up
	echo "$address $host" >>"$state/names"
}

# As the first process of new namespaces, so that the kernel does the cleaning up.
build_and_run() {
	local count=$1 number

	shift
	mount -t tmpfs tmpfs /run
	mkdir -p "$state/bin"
	ln -s "$self" "$state/bin/ssh"
	echo "127.0.0.1 localhost" >"$state/names"
	mount --bind "$state/names" /etc/hosts
	[[ ! -d /dev/shm ]] || mount -t tmpfs tmpfs /dev/shm
	ip link set lo up
	ip link add br0 up type bridge
	for ((number = 1; number <= count; number++)); do
		add_host $number
	done
	# Not by exec: this shell must stay, to reap orphans.
	PATH=$state/bin:$PATH "$@"
}

run_on() {
	local host=$1

	shift
	[[ $host != "$subnet".* ]] || host=host${host##*.}
	[[ -e $state/$host/uts ]] || die "there is no test host $host"
	TMPDIR=$state/$host/tmp exec ip netns exec "$host" nsenter --uts="$state/$host/uts" "$@"
}

remote_shell() {
	local host

	while [[ $1 == -* ]]; do
		[[ $1 != -[Filop] ]] || shift
		shift
	done
	host=${1#*@}
	shift
	cd
	exec env -i HOME="$HOME" PATH="$PATH" "$self" on "$host" sh -c "$*"
}

PATH=$PATH:/usr/sbin:/sbin
[[ ${0##*/} != ssh ]] || remote_shell "$@"
(($# >= 3)) || die "usage: hosts.sh with N COMMAND... | on HOST COMMAND..."
case $1 in
with)
	[[ $2 =~ ^[1-9][0-9]{0,2}$ && $2 -le 254 ]] || die "there can be 1 to 254 hosts, not $2"
	exec unshare --net --pid --mount-proc --kill-child "$self" inside "${@:2}"
	;;
inside)
	(($$ == 1)) || die "only 'with' may run 'inside'"
	build_and_run "${@:2}"
	;;
on) run_on "${@:2}" ;;
*) die "unknown action $1" ;;
esac
