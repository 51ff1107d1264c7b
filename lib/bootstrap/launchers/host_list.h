/* SPDX-License-Identifier: MIT */
/* Lists of hosts, as launchers write them. */
#ifndef CC_BOOTSTRAP_HOST_LIST_H
#define CC_BOOTSTRAP_HOST_LIST_H

#include <stddef.h>

/* The first host of a list such as Slurm's "n[10,20-25],m3". */
int cc_first_listed_host(const char *list, char *host, size_t size);

#endif
