/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Hosts that are network namespaces. The eth0 of each is a TUN device, and a process carries the
 * packets between them, so delay, loss and partitions need nothing more of the kernel.
 */
#ifndef SUPPORT_NETWORK_H
#define SUPPORT_NETWORK_H

#include "ranks.h"

#define MAX_HOSTS 8

/* Host 0 has 192.0.2.1 or 2001:db8::1, host 1 ends in 2, and so on. */
enum families {
	IPV4 = 1,
	IPV6 = 2,
};

/* Any rank may change it. */
struct weather {
	uint64_t delay; /* in nanoseconds */
	uint32_t loses_one_in;
	uint32_t cut_off; /* a bit for each host on the far side of a partition */
	uint64_t forgets_after; /* if not 0, an IPv4 flow that was idle this long is dropped */
	uint32_t lost; /* counts packets, but not those that a partition stops */
};

extern struct weather *weather;

bool can_build_network(void);
/* It lasts as long as the caller, whom it leaves on host 0 and with mounts of its own. */
void build_network(int hosts, enum families families);

/* For the start of a test. */
#define NEED_NETWORK(hosts, families)                                                       \
	do {                                                                                \
		if (!can_build_network())                                                   \
			SKIP(return, "this user may not make namespaces with TUN devices"); \
		build_network(hosts, families);                                             \
	} while (0)

void go_to_host(int host);
/* Gives the caller's host an address, on a new interface whose packets all vanish. */
void add_dead_end(const char *interface, const char *address, int prefix_bits);
/* The same with @count addresses, 10.N.0.@host + 1, each of which the other hosts try in vain. */
void add_dead_ends(int host, int count);
/* What the calling process alone finds in /etc/hosts. */
void pretend_names(const char *lines);

/* The ranks go to the hosts in turn. */
void go_to_own_host(struct rank *rank);
/* As the rank's configuration says. Checks that TCP joins @hosts hosts, and a sum. */
void join_hosts(struct rank *rank, int hosts);
/* Instead of by the id. */
void meet_at(struct rank *rank, const char *address);
void meet_on_board(struct rank *rank);
void leave(struct rank *rank);

#define ASSERT_ON_NETWORK(...) ASSERT_RANKS(__VA_ARGS__, .hosts = 1, .no_init = true)

#endif
