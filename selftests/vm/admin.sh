#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Runs in an x86 guest, without the module: follows the advice of `collcomm info` as an admin would,
# with the real modprobe, udev and PAM. The tests build on each other, in order.
# shellcheck disable=SC2317 source=selftests/tools/tap.sh
. "$(dirname "$0")/../tools/tap.sh"

kernel_root=$DEPS/kernels/$KERNEL/root

# The guest's changes go to memory.
make_writable() {
	local directory

	modprobe -d "$kernel_root" overlay
	for directory in /etc /usr /var; do
		mkdir -p "/run/overlay$directory"/{upper,work}
		mount -t overlay -o "lowerdir=$directory,upperdir=/run/overlay$directory/upper" \
			-o "workdir=/run/overlay$directory/work" overlay $directory
	done
	cp "$build/bin/collcomm" /usr/local/bin
	useradd -M -d / tester
}

as_user() {
	su tester -c "LD_LIBRARY_PATH=$DEPS/root/usr/lib/x86_64-linux-gnu /usr/local/bin/collcomm $*"
}

test_1_info_says_that_the_module_is_not_loaded() {
	make_writable
	as_user info >out
	has 'kmod +off: the module is not loaded.*modprobe collcomm' out
	has 'zero-copy from malloc +off: it needs kmod' out
	COLLCOMM_TRANSPORTS=kmod exits 1 collcomm info
}

test_2_modprobe_finds_the_installed_module_and_udev_gives_it_to_the_group() {
	local udevd

	udevd=$(find /lib/systemd "$DEPS/root/lib/systemd" -maxdepth 1 -name systemd-udevd \
		2>/dev/null | head -n 1) || true
	mkdir -p /lib/modules
	cp -r "$MODULES/installed/lib/modules/." /lib/modules
	depmod 2>/dev/null
	# Without the variables, make would spend most of this guest's time looking for libraries.
	make -s -C "$top" admin_install BUILD=/run/none HWLOC= URING= VERBS= JANSSON= PMIX= CC=true \
		>/dev/null
	"$udevd" --daemon 2>/dev/null
	modprobe collcomm
	eventually belongs_to_the_group
}

belongs_to_the_group() {
	[[ $(stat -c '%G %a' /dev/collcomm) == 'collcomm 660' ]]
}

test_3_a_user_outside_the_group_is_told_to_join_it_and_still_gets_results() {
	as_user info >out
	has 'kmod +off: this user may not open.*usermod -aG collcomm' out
	as_user run -n 2 /usr/local/bin/collcomm perf -b 1M -e 1M -n 1 -w 1 --json >out
	has '"transport": "shm"' out
}

test_4_joining_it_gives_the_device_and_locked_memory() {
	usermod -aG collcomm tester
	as_user info >out
	has 'kmod +on' out
	has 'zero-copy from malloc +on up to RLIMIT_MEMLOCK, 16384 MiB' out
	as_user run -n 2 /usr/local/bin/collcomm perf -R 1 -b 8M -e 8M -n 1 -w 2 -d int32 --json >out
	has '"transport": "kmod"' out
	has '"path": "zero-copy"' out
}

test_5_info_names_a_small_memlock_limit() {
	su tester -c 'ulimit -l 64 && COLLCOMM_PIN_CACHE_MB=64 /usr/local/bin/collcomm info' >out
	has 'zero-copy from malloc +off: RLIMIT_MEMLOCK is 64 KiB; raise ulimit -l' out
	has 'pinning reused buffers +off: it takes half' out
}

test_6_ranks_sleep_under_a_real_cgroup_quota() {
	echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
	mkdir /sys/fs/cgroup/quota
	echo 150000 100000 >/sys/fs/cgroup/quota/cpu.max
	echo $BASHPID >/sys/fs/cgroup/quota/cgroup.procs
	COLLCOMM_DEBUG=1 exits 0 collcomm run -n 2 collcomm perf -b 8 -e 8 -n 1 -w 0
	has 'waiting: sleep' err
}

undo_the_manual_installation() {
	rmmod collcomm
	rm /etc/{udev/rules.d/60-,security/limits.d/,sysusers.d/,modules-load.d/}collcomm.*
	rm -r "/lib/modules/$(uname -r)/updates"
	groupdel collcomm
	exits 1 modprobe collcomm
}

# The host's database takes long to read from here, and the host's test checks the dependencies.
guest_dpkg() {
	mkdir -p /run/dpkg
	dpkg --admindir /run/dpkg --force-depends "$@"
}

install_the_package() {
	guest_dpkg --install "$build"/test-debs/collcomm-dkms_*.deb
}

# An emulated compiler takes minutes. So DKMS gets the module that the host made, if the package's
# source is the same; host.sh has DKMS compile that.
install_it_with_the_hosts_module() {
	cat >/run/reuse <<-EOF
		diff -r -x admin -x Makefile '$top/kmod' kmod && diff -r '$top/uapi' uapi &&
			cp '$MODULES/kmod/collcomm.ko' kmod
	EOF
	echo 'MAKE[0]="sh /run/reuse"' >/etc/dkms/collcomm.conf
	# Also slow here: making a key, starting debconf, and the five runs of dkms that one can replace.
	echo sign_file=/nonexistent >>/etc/dkms/framework.conf
	rm -f /usr/share/debconf/confmodule
	touch /etc/dkms/no-autoinstall
	install_the_package
	dkms install "$(basename /usr/src/collcomm-* | tr - /)"
	rm /etc/dkms/{collcomm.conf,no-autoinstall}
}

test_7_the_dkms_package_installs_a_module_that_a_member_of_the_group_can_use() {
	compgen -G "$build/test-debs/collcomm-dkms_*.deb" || skip "debhelper is not installed"
	undo_the_manual_installation
	ln -s "$DEPS/kernels/$KERNEL/build" "/lib/modules/$(uname -r)/build"
	if [[ ${DKMS_COMPILES:-} ]]; then
		install_the_package
	else
		install_it_with_the_hosts_module
	fi
	modinfo -n collcomm >out
	has '/updates/dkms/collcomm\.ko' out
	modprobe collcomm
	eventually belongs_to_the_group
	usermod -aG collcomm tester
	as_user run -n 2 /usr/local/bin/collcomm perf -R 1 -b 8M -e 8M -n 1 -w 2 -d int32 --json >out
	has '"transport": "kmod"' out
	has '"path": "zero-copy"' out
}

test_8_purging_it_leaves_no_file() {
	compgen -G "/usr/src/collcomm-*" || skip "the package is not installed"
	modprobe -r collcomm
	guest_dpkg --purge collcomm-dkms
	exits 1 modprobe collcomm
	same "" "$(find /run/overlay/{etc,usr,var}/upper -name '*collcomm*' ! -type c \
		! -path '*/local/bin/*')"
}

run_tests
