/* SPDX-License-Identifier: MIT */
/* Whether a thread is running its process's exit handlers. */
#ifndef CC_BASE_EXITING_H
#define CC_BASE_EXITING_H

#include <stdbool.h>

extern __thread bool cc_is_exiting __attribute__((visibility("hidden")));

/* Other threads than the main one know it only in handlers from before the first call of this. */
void cc_watch_for_exit(void);

#endif
