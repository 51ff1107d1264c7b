// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/if_tun.h>
#include <linux/ipv6.h>

#include "calls.h"
#include "network.h"
#include "sandbox.h"

#define MTU 1500
#define MAX_IN_FLIGHT 4096
/* Where a header has the last byte of its destination. */
#define V4_HOST_BYTE 19
#define V6_HOST_BYTE 39
/* Where a TCP segment over IPv4 has its two ports. */
#define V4_PORTS 20
#define MAX_FLOWS 256

struct packet {
	uint64_t due;
	ssize_t size;
	int to;
	uint8_t bytes[MTU];
};

struct weather *weather;

static int nhosts;
static int namespaces[MAX_HOSTS];
static struct pollfd cables[MAX_HOSTS];

static struct ifreq request_for(const char *interface)
{
	struct ifreq request = {};

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", interface);
	return request;
}

static void configure(int family, unsigned long command, void *request)
{
	int fd = socket(family, SOCK_DGRAM, 0);

	CHECK_OK(ioctl(fd, command, request) ? errno : 0);
	close(fd);
}

static void bring_up(const char *interface)
{
	struct ifreq request = request_for(interface);

	request.ifr_flags = IFF_UP;
	configure(AF_INET, SIOCSIFFLAGS, &request);
}

/* The kernel makes a new IPv6 address usable a moment later. */
static void await_address(const struct in6_addr *address)
{
	struct sockaddr_in6 local = { AF_INET6, .sin6_addr = *address };
	uint64_t deadline = cc_deadline(cc_now(), PATIENCE_MS);
	int fd = socket(AF_INET6, SOCK_DGRAM, 0);

	while (bind(fd, (struct sockaddr *)&local, sizeof(local))) {
		CHECK(cc_now() < deadline);
		cc_nap(CC_MSEC);
	}
	close(fd);
}

static void add_address(const char *interface, const char *address, int prefix_bits)
{
	struct in6_ifreq v6 = { .ifr6_prefixlen = prefix_bits,
				.ifr6_ifindex = (int)if_nametoindex(interface) };
	struct ifreq request = request_for(interface);
	struct sockaddr_in v4 = { .sin_family = AF_INET };

	if (inet_pton(AF_INET6, address, &v6.ifr6_addr) == 1) {
		configure(AF_INET6, SIOCSIFADDR, &v6);
		await_address(&v6.ifr6_addr);
		return;
	}
	CHECK(prefix_bits > 0 && prefix_bits <= 32);
	CHECK_EQ(1, inet_pton(AF_INET, address, &v4.sin_addr));
	memcpy(&request.ifr_addr, &v4, sizeof(v4));
	configure(AF_INET, SIOCSIFADDR, &request);
	v4.sin_addr.s_addr = htonl(UINT32_MAX << (32 - prefix_bits));
	memcpy(&request.ifr_netmask, &v4, sizeof(v4));
	configure(AF_INET, SIOCSIFNETMASK, &request);
}

/* It lasts as long as the descriptor. */
static int make_interface(const char *name)
{
	struct ifreq request = request_for(name);
	int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK);

	request.ifr_flags = IFF_TUN | IFF_NO_PI;
	CHECK_OK(ioctl(fd, TUNSETIFF, &request));
	bring_up(name);
	return fd;
}

void add_dead_end(const char *interface, const char *address, int prefix_bits)
{
	CHECK(nhosts);
	make_interface(interface);
	add_address(interface, address, prefix_bits);
}

void add_dead_ends(int host, int count)
{
	char name[IFNAMSIZ], address[INET_ADDRSTRLEN];

	go_to_host(host);
	make_interface("dead");
	for (int i = 0; i < count; i++) {
		snprintf(name, sizeof(name), "dead:%d", (uint8_t)i);
		snprintf(address, sizeof(address), "10.%d.0.%d", (uint8_t)i, (uint8_t)(host + 1));
		add_address(name, address, 24);
	}
}

static bool is_forgotten(const struct packet *packet)
{
	static struct flow {
		uint32_t ports;
		uint64_t seen;
	} flows[MAX_FLOWS];
	uint64_t limit = READ_ONCE(weather->forgets_after), now = cc_now();
	struct flow *flow = flows;
	uint16_t ports[2];
	uint32_t both;

	if (!limit || packet->bytes[0] >> 4 != 4)
		return false;
	memcpy(ports, packet->bytes + V4_PORTS, sizeof(ports));
	both = min_size(ports[0], ports[1]) << 16 | max_size(ports[0], ports[1]);
	while (flow->seen && flow->ports != both)
		CHECK(++flow < flows + MAX_FLOWS);
	if (flow->seen && now - flow->seen > limit)
		return true;
	*flow = (struct flow){ both, now };
	return false;
}

/* Returns whether there was a packet. One that is not to arrive has no size. */
static bool take_packet(int from, struct packet *packet)
{
	uint32_t odds = READ_ONCE(weather->loses_one_in), cut_off = READ_ONCE(weather->cut_off);
	static uint64_t seed;

	packet->size = read(cables[from].fd, packet->bytes, sizeof(packet->bytes));
	if (packet->size <= 0)
		return false;
	packet->to = packet->bytes[packet->bytes[0] >> 4 == 4 ? V4_HOST_BYTE : V6_HOST_BYTE] - 1;
	packet->due = cc_now() + READ_ONCE(weather->delay);
	if (packet->to < 0 || packet->to >= nhosts ||
	    (cut_off >> from ^ cut_off >> packet->to) & 1 || is_forgotten(packet)) {
		packet->size = 0;
	} else if (odds && !(next_random(&seed) % odds)) {
		packet->size = 0;
		WRITE_ONCE(weather->lost, weather->lost + 1);
	}
	return true;
}

static _Noreturn void carry_packets(void)
{
	struct packet *queue = shared_alloc(MAX_IN_FLIGHT * sizeof(*queue));

	for (size_t first = 0, end = 0;;) {
		uint64_t now = cc_now();
		struct timespec wait;

		for (; first < end && queue[first % MAX_IN_FLIGHT].due <= now; first++) {
			const struct packet *packet = &queue[first % MAX_IN_FLIGHT];

			if (packet->size)
				CHECK(write(cables[packet->to].fd, packet->bytes, packet->size));
		}
		/* An idle network keeps to its first pages. */
		if (first == end) {
			first = 0;
			end = 0;
		}
		wait = cc_timespec(end ? queue[first % MAX_IN_FLIGHT].due - now : CC_SEC);
		ppoll(cables, nhosts, &wait, NULL);
		for (int host = 0; host < nhosts; host++)
			while (cables[host].revents && end - first < MAX_IN_FLIGHT &&
			       take_packet(host, &queue[end % MAX_IN_FLIGHT]))
				end++;
	}
}

bool can_build_network(void)
{
	pid_t child;
	int status;

	if (access("/dev/net/tun", R_OK | W_OK) || access("/proc/net/if_inet6", F_OK) ||
	    !can_enter_namespaces())
		return false;
	/* Some systems give a user namespaces, but no rights in them. */
	fflush(stdout);
	child = fork();
	if (!child) {
		struct ifreq request = { .ifr_flags = IFF_TUN };

		enter_namespaces(CLONE_NEWNET);
		_exit(!!ioctl(open("/dev/net/tun", O_RDWR), TUNSETIFF, &request));
	}
	return waitpid(child, &status, 0) == child && !status;
}

static void build_host(int host, enum families families)
{
	char address[INET6_ADDRSTRLEN];

	CHECK_OK(unshare(CLONE_NEWNET));
	namespaces[host] = open("/proc/self/ns/net", O_RDONLY);
	bring_up("lo");
	cables[host] = (struct pollfd){ make_interface("eth0"), POLLIN, 0 };
	snprintf(address, sizeof(address), "192.0.2.%d", host + 1);
	if (families & IPV4)
		add_address("eth0", address, 24);
	snprintf(address, sizeof(address), "2001:db8::%d", host + 1);
	if (families & IPV6)
		add_address("eth0", address, 64);
}

void build_network(int hosts, enum families families)
{
	pid_t carrier;

	CHECK(!nhosts && hosts <= MAX_HOSTS);
	nhosts = hosts;
	enter_namespaces(CLONE_NEWNS);
	for (int host = hosts - 1; host >= 0; host--)
		build_host(host, families);
	weather = shared_alloc(sizeof(*weather));
	/* The module would join the namespaces. */
	setenv("COLLCOMM_TRANSPORTS", "shm,tcp", 1);
	unsetenv("COLLCOMM_INTERFACES");
	fflush(stdout);
	carrier = fork();
	CHECK(carrier >= 0);
	if (carrier)
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	carry_packets();
}

void go_to_host(int host)
{
	CHECK(host < nhosts);
	CHECK_OK(setns(namespaces[host], CLONE_NEWNET));
}

void go_to_own_host(struct rank *rank)
{
	go_to_host(rank->rank % nhosts);
}

void pretend_names(const char *lines)
{
	char path[] = "/tmp/collcomm-hosts-XXXXXX";
	int fd = mkstemp(path), err;

	CHECK(nhosts && fd >= 0);
	CHECK_EQ(strlen(lines), write(fd, lines, strlen(lines)));
	close(fd);
	/* build_network() has made all mounts private. */
	err = unshare(CLONE_NEWNS) ?: mount(path, "/etc/hosts", "none", MS_BIND, NULL);
	unlink(path);
	CHECK_OK(err);
}

void join_hosts(struct rank *rank, int hosts)
{
	CHECK_OK(collcomm_init(&rank->comm, &rank->config));
	CHECK_EQ(rank->rank, collcomm_rank(rank->comm));
	CHECK_EQ(rank->nranks, collcomm_size(rank->comm));
	CHECK_EQ(hosts, stats_of(rank->comm).hosts);
	CHECK(!strcmp(stats_of(rank->comm).network, hosts > 1 ? "tcp" : ""));
	CHECK_CALL(rank->comm, 3000, COLLCOMM_INT32, .op = COLLCOMM_SUM);
}

void meet_at(struct rank *rank, const char *address)
{
	rank->config.secret = rank->config.secret ?: rank->config.id->text;
	rank->config.id = NULL;
	rank->config.address = address;
}

void meet_on_board(struct rank *rank)
{
	rank->config.id = NULL;
	rank->config.exchange = gather_on_board;
	rank->config.exchange_arg = rank;
}

void leave(struct rank *rank)
{
	CHECK_OK(collcomm_destroy(rank->comm));
	rank->comm = NULL;
}
