/* SPDX-License-Identifier: MIT */
/* Whether a thread is in its exit handlers. */
#ifndef CC_BASE_EXITING_H
#define CC_BASE_EXITING_H

#include <stdbool.h>

/* It has called exit(), or has returned from main() or from its start routine. */
extern __thread bool cc_is_exiting __attribute__((visibility("hidden")));

/* Without this, that stays false in the calling thread. */
void cc_watch_for_exit(void);

#endif
