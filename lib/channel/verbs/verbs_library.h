/* SPDX-License-Identifier: MIT */
/* Loads libibverbs at run time. */
#ifndef CC_CHANNEL_VERBS_LIBRARY_H
#define CC_CHANNEL_VERBS_LIBRARY_H

#include "channel/verbs/verbs_ports.h"

int cc_verbs_load(struct cc_verbs_library *ibv);
/* With the process's lock held: a descriptor that the library will close, but children must too. */
int cc_verbs_adopt_fd(struct cc_fd *owner, int *fd);
void cc_verbs_disown_fd(struct cc_fd *owner);

#endif
