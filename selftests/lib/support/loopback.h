/* SPDX-License-Identifier: GPL-2.0 */
/* Ports of the test's own on 127.0.0.1, and sockets that block, for playing other programs. */
#ifndef SUPPORT_LOOPBACK_H
#define SUPPORT_LOOPBACK_H

#include "ranks.h"

struct port {
	int socket;
	uint16_t number;
	char address[sizeof("127.0.0.1:65535")];
};

/* The kernel gives it to nobody else, but a root can listen on it, or else the socket can. */
struct port reserve_port(void);
/* -1 if nothing listens there. */
int try_port(uint16_t number);
/* Waits until something listens there. */
int connect_to_port(uint16_t number);
/* Whether all came before the other end closed. */
bool read_fully(int socket, void *data, size_t size);
/* The other end may have closed. */
void write_fully(int socket, const void *data, size_t size);
/* Drops what comes until the other end closes, and closes this one. */
void await_hang_up(int socket);

/* Pretended hosts then use TCP even where there are verbs. */
void prefer_tcp(void);

extern struct port roots_port;

/* For ranks on two pretended hosts, which meet by themselves at a fresh roots_port. */
#define ASSERT_AT_PORT(...)                                             \
	do {                                                            \
		prefer_tcp();                                           \
		roots_port = reserve_port();                            \
		ASSERT_RANKS(__VA_ARGS__, .hosts = 2, .no_init = true); \
	} while (0)

#endif
