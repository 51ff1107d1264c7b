# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Gives a guest Soft-RoCE devices. Their addresses are from the ranges kept for documentation.

# The real modprobe and rdma, wherever install-deps put them. Busybox's env would run its own.
host_tool() {
	/usr/bin/env PATH="/usr/sbin:/usr/bin:/sbin:/bin:$DEPS/root/sbin:$DEPS/root/usr/bin" "$@"
}

# load_roce NETWORK_DRIVER
load_roce() {
	libraries=$DEPS/root/usr/lib/x86_64-linux-gnu
	[ ! -d "$libraries" ] || export LD_LIBRARY_PATH="$libraries"
	# libibverbs looks for providers only where they would be installed.
	[ ! -d "$libraries/libibverbs" ] || export RDMAV_DRIVERS="$libraries/libibverbs/librxe"
	# It logs a link that has no speed, and the errors that tests provoke.
	printf '%s\n' 'speed is unknown' 'rxe.*(non-flush error status|reg_user_mr: returned err)' \
		>>/run/expected-messages
	host_tool modprobe -d "$DEPS/kernels/$KERNEL/root" -a crc32_generic rdma_rxe "$1"
}

# add_roce DEVICE INTERFACE ADDRESS
add_roce() {
	ip address add "$3/24" dev "$2" && ip link set "$2" up &&
		host_tool rdma link add "$1" type rxe netdev "$2"
}

# Two devices that do not reach each other. One's name begins the other's, and it has two addresses.
roce_in_one_guest() {
	load_roce dummy && ip link add roce1 type dummy && ip link add roce10 type dummy &&
		add_roce rxe10 roce10 198.51.100.1 && add_roce rxe1 roce1 192.0.2.1 &&
		ip address add 192.0.2.101/24 dev roce1
}

# On the wire of `tools/vm/run -2`.
roce_between_guests() {
	load_roce virtio_net && add_roce rxe0 eth0 "192.0.2.$GUEST"
}
