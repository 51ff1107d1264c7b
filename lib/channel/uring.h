/* SPDX-License-Identifier: MIT */
/* An io_uring of the module's copy commands, or of sockets' transfers, for one thread at a time. */
#ifndef CC_CHANNEL_URING_H
#define CC_CHANNEL_URING_H

#include <linux/collcomm.h>
#include <sys/socket.h>

#include "base/util.h"

struct cc_uring;

/* NULL if the kernel refuses, or if the library was built without liburing. */
struct cc_uring *cc_uring_open(unsigned int entries, bool commands);
void cc_uring_close(struct cc_uring *uring, bool inherited);

/* There is room for it. @result is set when its completion is reaped. */
void cc_uring_add(struct cc_uring *uring, int device, const struct collcomm_copy *command,
		  int *result);
/* Likewise. It does not wait for the socket. A send takes further flags from its message. */
void cc_uring_add_transfer(struct cc_uring *uring, int socket, struct msghdr *message,
			   bool receives, int *result);
/* Submits @count transfers, and reaps them. If the kernel leaves some, the ring is of no use. */
bool cc_uring_run(struct cc_uring *uring, unsigned int count);

/* Returns how many the kernel took. */
unsigned int cc_uring_submit(struct cc_uring *uring);
/* Returns how many have completed. *@seen is the value of cc_uring_bell() that it has got to. */
unsigned int cc_uring_reap(struct cc_uring *uring, uint32_t *seen);

/* The one changes, and the other polls as readable, when there is more to reap. */
const uint32_t *cc_uring_bell(const struct cc_uring *uring);
int cc_uring_fd(const struct cc_uring *uring);

#endif
