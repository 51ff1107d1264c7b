/* SPDX-License-Identifier: MIT */
/* IP addresses, and TCP sockets that never block. */
#ifndef CC_TRANSPORT_ADDRESS_H
#define CC_TRANSPORT_ADDRESS_H

#include <netinet/in.h>

#include "base/process.h"

#define CC_MAX_ADDRESSES 6
#define CC_HOST_NAME_MAX 256

/* IPv4 ones are mapped into IPv6. The best come first. */
struct cc_addresses {
	uint16_t count;
	uint16_t port;
	struct in6_addr list[CC_MAX_ADDRESSES];
};

struct cc_address_text {
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

/* With a @port of 0, the address alone. */
struct cc_address_text cc_address_text(const struct in6_addr *address, unsigned int port);
bool cc_address_parse(struct in6_addr *address, const char *text);
/* Returns false for another family. */
bool cc_address_of(struct in6_addr *address, const struct sockaddr *socket_address);
bool cc_addresses_have(const struct cc_addresses *addresses, const struct in6_addr *address);
bool cc_address_is_local(const struct in6_addr *address);

/* Leaves the port alone. */
int cc_resolve(const char *host, struct cc_addresses *addresses);
/* interfaces.c. This host's, as COLLCOMM_INTERFACES allows. Leaves the port alone. */
int cc_find_addresses(struct cc_addresses *addresses);

/* On all addresses, if @only is NULL. A *@port of 0 becomes a free one. */
int cc_listen(struct cc_fd *listener, const struct in6_addr *only, uint16_t *port);
/* These two return an errno below 0, unexplained. A later read shows how connecting ends. */
int cc_connect(struct cc_fd *socket, const struct in6_addr *address, uint16_t port);
int cc_accept(struct cc_fd *socket, int listener);

/* Moves more of @size bytes. Returns 1 once *@done has them all, 0, or a negative errno. */
int cc_read_more(int socket, void *frame, size_t size, size_t *done);
int cc_write_more(int socket, const void *frame, size_t size, size_t *done);

#endif
