/* SPDX-License-Identifier: MIT */
/* Shared memory with no name, and the passing of its descriptors. */
#ifndef CC_BASE_MEMFD_H
#define CC_BASE_MEMFD_H

#include <sys/types.h>

#include "base/util.h"

#define CC_MAX_PASSED_FDS 16

/* Returns a descriptor whose size is sealed, so that no mapping of it can meet SIGBUS. */
int cc_memfd_create(const char *name, size_t size);

/* Maps part of a peer's memfd, if that is sealed and holds it. Children do not inherit it. */
int cc_memfd_map(int fd, size_t offset, size_t size, void **base);

/* These never block. The descriptors ride on @size bytes, at least 1. @flags is 0 or MSG_PEEK. */
int cc_send_fds(int socket, const void *bytes, size_t size, const int *fds, int nfds);
int cc_receive_fds(int socket, void *bytes, size_t size, int *fds, int nfds, int flags);

#endif
