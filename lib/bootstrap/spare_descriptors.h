/* SPDX-License-Identifier: MIT */
/* How a rank that has no descriptor left can still tell the others so. */
#ifndef CC_BOOTSTRAP_SPARE_DESCRIPTORS_H
#define CC_BOOTSTRAP_SPARE_DESCRIPTORS_H

#define CC_MAX_SPARES 8

/* Returns -EMFILE unless @count more descriptors, at most CC_MAX_SPARES, could be opened now. */
int cc_check_spare_descriptors(int count);

/*
 * Runs @function in a thread with a table of descriptors of its own, and returns its result and its
 * last error; or -EMFILE, with the last error unchanged, if there can be no such thread.
 * @function must not use a descriptor of the process's, and must close all that it opens.
 */
int cc_with_spare_descriptors(int (*function)(void *), void *arg);

#endif
