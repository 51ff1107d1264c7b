/* SPDX-License-Identifier: MIT */
/* What a caller lends to the calls that run in it: its threads, and its idle time. */
#ifndef CC_EXEC_LENDING_H
#define CC_EXEC_LENDING_H

#include "base/thread.h"
#include "comm/comm.h"
#include "reduce/fpmode.h"

/* Less than this for each thread does not pay for starting it. */
#define CC_LEAST_SHARE (16 * CC_KIB)

static __always_inline bool cc_is_worth_sharing(const struct cc_comm *comm, size_t bytes)
{
	return bytes >= 2 * CC_LEAST_SHARE && !cc_in_proxy && comm->lent.nthreads > 1;
}

/* Runs @kernel on the caller's threads. Elements have 2^@shift bytes, by side. */
void cc_share_fold(struct cc_comm *comm, cc_fold_fn kernel, const struct cc_fold *fold,
		   const uint8_t shift[2]);

static __always_inline void cc_fold(struct cc_comm *comm, cc_fold_fn kernel,
				    const struct cc_fold *fold, const uint8_t shift[2])
{
	if (unlikely(cc_is_worth_sharing(comm, fold->count << shift[CC_OUT])))
		cc_share_fold(comm, kernel, fold, shift);
	else
		cc_fold_in_default_mode(kernel, fold);
}

static inline bool cc_has_idle_hook(const struct cc_comm *comm)
{
	return !cc_in_proxy && comm->lent.idle;
}

void cc_run_idle_hook(const struct cc_comm *comm);
/* Before a sleep of @ns: runs the hook, if there is one. Returns how long the sleep may be. */
uint64_t cc_use_idle_time(const struct cc_comm *comm, uint64_t ns);

#endif
