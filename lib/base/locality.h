/* SPDX-License-Identifier: MIT */
/* Where a rank runs. */
#ifndef CC_BASE_LOCALITY_H
#define CC_BASE_LOCALITY_H

#include <stdbool.h>
#include <stdint.h>

#define CC_MAX_DOMAIN_NUMBER (UINT16_MAX - 1)

/* What ranks can share, from the nearest to the farthest. */
enum cc_domain {
	CC_DOMAIN_CACHE, /* the last level */
	CC_DOMAIN_NODE,
	CC_DOMAIN_SOCKET,
	CC_DOMAIN_HOST,
	CC_DOMAIN_POD,
	CC_DOMAINS
};

/*
 * Two ranks share a domain if they have the same id for it and for all farther ones. A rank that
 * may run in several domains of a kind has the id 0 for that kind.
 */
struct cc_locality {
	uint16_t id[CC_DOMAINS];
};

/* Reads "SOCKET.NODE.CACHE": numbers from 0, or * for several. Returns false if it is not that. */
bool cc_locality_parse(struct cc_locality *locality, const char *text);

#endif
